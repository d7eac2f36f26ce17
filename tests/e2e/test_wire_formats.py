"""Anthropic's and Ollama's own formats, against loopback mocks. The other tests speak OpenAI's."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.project import task

STEPS = [("write_file", {"path": "a.py", "content": "X = 1\n"}), ("finish", {"summary": "Done."})]


def anthropic(name, arguments):
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": "claude-haiku-4-5",
        "content": [{"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}],
        "stop_reason": "tool_use",
        "usage": {"input_tokens": 1000, "output_tokens": 100},
    }


def ollama(name, arguments):
    message = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]}
    return {
        "model": "m",
        "message": message,
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": 1000,
        "eval_count": 100,
    }


@pytest.mark.parametrize(
    ("model", "shape", "marker", "cost"),
    [
        ("anthropic/claude-haiku-4-5", anthropic, "cache_control", 0.003),
        ("ollama_chat/m", ollama, '"num_ctx": 32000', 0),
    ],
)
def test_a_rate_limit_and_a_tool_exchange(project, model, shape, marker, cost):
    requests = []

    class Provider(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, document = 200, {"capabilities": ["completion", "tools"], "template": "tools"}
            if "messages" in body:
                requests.append((self.headers["X-Metaorch-Task"], json.dumps(body)))
                limited = (429, {"type": "error", "error": {"type": "rate_limit_error", "message": "slow down"}})
                status, document = limited if len(requests) == 1 else (200, shape(*STEPS[len(requests) - 2]))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        url = project.env["OLLAMA_API_BASE"] = f"http://127.0.0.1:{provider.server_port}"
        project.config["models"] = {
            "default": {"name": model, "api_base": url, "api_key_env": "TEST_KEY", "context_tokens": 32000}
        }
        result = project.build(task("a"))
        provider.shutdown()

    assert result.expect(0).json["usage"] == {"calls": 2, "input_tokens": 2000, "output_tokens": 200, "cost_usd": cost}
    assert [name for name, _ in requests] == ["a"] * 3 and marker in requests[-1][1]
