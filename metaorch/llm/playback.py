"""A loopback server that answers with recorded replies, for `metaorch demo`."""

import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@contextmanager
def serve(replies: dict[str, list[dict[str, Any]]], delay_s: float) -> Iterator[str]:
    """Yield the base URL. `replies` holds the messages for each "purpose/task", in order."""
    given: Counter[str] = Counter()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["Content-Length"]))
            key = f"{self.headers['X-Metaorch-Purpose']}/{self.headers.get('X-Metaorch-Task', '')}"
            left = replies.get(key, [])[given[key] :]
            given[key] += 1
            time.sleep(delay_s)
            body: dict[str, Any] = {"error": {"message": f"this run left the recording at {key}"}}
            if left:
                choice = {"index": 0, "finish_reason": "stop", "message": left[0]}
                body = {"id": key, "object": "chat.completion", "created": 0, "model": "recorded", "choices": [choice]}
            self.send_response(200 if left else 400)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()
