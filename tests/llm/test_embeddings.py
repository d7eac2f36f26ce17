import json
import math
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from metaorch.llm.embeddings import embedder

KEY = "sk-scripted-0123456789"


@pytest.fixture
def provider(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("TEST_KEY", KEY)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            http.asked.append(texts)
            data = [{"object": "embedding", "index": i, "embedding": [len(t), 1.0]} for i, t in enumerate(texts)]
            good = {"object": "list", "model": "m", "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}}
            self.send_response(http.status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(good if http.status == 200 else {"error": {"message": f"no {KEY}"}}).encode())

        def log_message(self, *args):
            pass

    http = HTTPServer(("127.0.0.1", 0), Handler)
    http.asked, http.status = [], 200
    http.embedder = lambda: embedder("openai/m", f"http://127.0.0.1:{http.server_port}/v1", "TEST_KEY")
    threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
    yield http
    http.shutdown()
    http.server_close()


def test_a_text_is_bought_once(provider):
    assert provider.embedder()(["a", "bb", "a"]) == [[1, 1], [2, 1], [1, 1]]
    assert provider.embedder()(["ccc", "bb"]) == [[3, 1], [2, 1]]
    assert provider.asked == [["a", "bb"], ["ccc"]]


def test_a_failure_warns_once_without_the_key_and_is_not_tried_again(provider, caplog):
    provider.status = 401
    embed = provider.embedder()
    assert embed(["a"]) == embed(["b"]) == []
    assert provider.asked == [["a"]]
    assert caplog.text.count("Searching without vectors") == 1 and KEY not in caplog.text


@pytest.mark.trial
def test_the_local_model_knows_synonyms():
    pytest.importorskip("onnxruntime")
    query, near, far = embedder("local", None, None)(["sign in", "def login(user, password)", "def draw_circle(r)"])
    assert math.dist(query, near) < math.dist(query, far)
