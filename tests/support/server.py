"""A scripted OpenAI-compatible server on loopback."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

APPROVE = {"approve": True, "findings": []}


def tool(name, **arguments):
    return {"name": name, "arguments": json.dumps(arguments)}


def write(path, content):
    return tool("write_file", path=path, content=content)


def finish(summary="Done."):
    return tool("finish", summary=summary)


@dataclass
class Reply:
    text: str | None = None
    calls: list = field(default_factory=list)
    finish_reason: str = "stop"
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    purpose: str
    task: str | None
    attempt: int
    headers: dict
    body: dict
    started: float
    answered: bool = False

    @property
    def text(self):
        return "\n".join(str(message.get("content") or "") for message in self.body["messages"])

    @property
    def last(self):
        return self.body["messages"][-1]["content"]

    @property
    def step(self):
        return sum(message["role"] == "assistant" for message in self.body["messages"])


class Server:
    """A reply is a list of tool calls, a dict (sent as JSON), a str, a Reply, or a function from the Call to one."""

    def __init__(self):
        self.calls = []
        self.usage = {"prompt_tokens": 100, "completion_tokens": 10}
        self.closing = threading.Event()
        self._work, self._other = {}, {("review", None): [APPROVE]}
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def work(self, task, *steps, attempt=None):
        """One reply for each step of the conversation; after the last, the worker finishes."""
        self._work[task, attempt] = steps

    def on(self, purpose, *replies, task=None):
        """One reply for each request; the last is repeated."""
        self._other[purpose, task] = list(replies)

    def seen(self, purpose=None, task=None):
        return [call for call in self.calls if purpose in (None, call.purpose) and task in (None, call.task)]

    def wait_for(self, purpose, task=None, count=1):
        until(lambda: len(self.seen(purpose, task)) >= count)

    def hang(self, call):
        self.closing.wait(120)
        return Reply(status=503, text="closing")

    def answer(self, call):
        if call.purpose == "work" and ("work", call.task) not in self._other:
            steps = self._work.get((call.task, call.attempt)) or self._work.get((call.task, None), ())
            reply = steps[call.step] if call.step < len(steps) else [finish()]
        elif queue := self._other.get((call.purpose, call.task)) or self._other.get((call.purpose, None)):
            reply = queue.pop(0) if len(queue) > 1 else queue[0]
        else:
            reply = "Nothing is scripted for this."
        while callable(reply):
            reply = reply(call)
        if isinstance(reply, list):
            return Reply(calls=reply, finish_reason="tool_calls")
        if isinstance(reply, dict):
            return Reply(json.dumps(reply))
        return Reply(reply) if isinstance(reply, str) else reply


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def _handler(server):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            tags = {name.lower(): value for name, value in self.headers.items()}
            purpose, task, attempt = (tags.get(f"x-metaorch-{name}") for name in ("purpose", "task", "attempt"))
            server.calls.append(call := Call(purpose, task, int(attempt or 0), tags, body, time.monotonic()))
            reply = server.answer(call)
            message = {"role": "assistant", "content": reply.text}
            if reply.calls:
                message["tool_calls"] = [
                    {"id": f"c{call.step}_{i}", "type": "function", "function": each}
                    for i, each in enumerate(reply.calls)
                ]
            choice = {"index": 0, "finish_reason": reply.finish_reason, "message": message}
            usage = server.usage | {"total_tokens": sum(server.usage.values())}
            document = {"id": "x", "object": "chat.completion", "created": 0, "model": body["model"], "usage": usage}
            document = document | {"choices": [choice]} if reply.status == 200 else {"error": {"message": reply.text}}
            with suppress(OSError):
                self.send_response(reply.status)
                for name, value in ({"Content-Type": "application/json"} | reply.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(document).encode())
                call.answered = True

        def log_message(self, *args):
            pass

    return Handler
