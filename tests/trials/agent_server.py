"""A scripted model for real coding agents, in the four wire formats that they use.

It plans three tasks, approves every review, and answers a task by writing its one file. The first two tasks are only
answered once both have asked, so a run that is not parallel cannot finish.
"""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FILES = {
    "left": "LEFT = 1\n",
    "right": "RIGHT = 2\n",
    "both": "from left import LEFT\nfrom right import RIGHT\n\nSUM = LEFT + RIGHT\n",
}
NEEDS = {"both": ["left", "right"]}
PLAN = {
    "tasks": [
        {
            "id": name,
            "description": f"Write the module {name}.",
            "files": [f"{name}.py"],
            "depends_on": NEEDS.get(name, []),
        }
        for name in FILES
    ]
}
_RESULTS = ('"tool_call_id"', '"tool_result"', '"function_call_output"', '"functionResponse"')


class Script:
    def __init__(self):
        self.asked = {name: threading.Event() for name in FILES}

    def answer(self, body):
        """Text, or a tool's name and arguments."""
        text, tools = json.dumps(body), json.dumps(body.get("tools", []))
        if "You are asked a question by a program" in text:
            return "Here it is.\n" + json.dumps(PLAN if "You plan work" in text else {"approve": True, "findings": []})
        if not (found := re.search(r"<task>\\nWrite the module (\w+)", text)):
            return "Hello."
        name = found[1]
        path, content = f"{name}.py", FILES[name]
        self.asked[name].set()
        assert self.asked["left"].wait(200) and self.asked["right"].wait(200)
        results = sum(map(text.count, _RESULTS))
        line = f"printf '{content}' > {path}"
        if '"write"' in tools:  # opencode, which first asks for a protected file
            calls = [("write", {"filePath": each, "content": content}) for each in ("base.py", path)]
        elif '"Bash"' in tools:
            calls = [("Bash", {"command": line})]
        elif '"exec_command"' in tools:
            calls = [("exec_command", {"cmd": line})]
        elif '"run_shell_command"' in tools:
            calls = [("write_file", {"file_path": path, "content": content})]
        else:  # aider
            return f"{path}\n```\n{content}```\n"
        return calls[results] if results < len(calls) else f"Wrote {path}."


def _chat(answer, number):
    if isinstance(answer, str):
        delta, reason = {"role": "assistant", "content": answer}, "stop"
    else:
        function = {"name": answer[0], "arguments": json.dumps(answer[1])}
        call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
        delta, reason = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    choice = {"index": 0, "delta": delta, "message": delta, "finish_reason": reason}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return [{"id": f"r{number}", "created": 0, "model": "scripted", "choices": [choice], "usage": usage}]


def _messages(answer, number):
    if isinstance(answer, str):
        block, delta, reason = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}, "end_turn"
    else:
        block, reason = {"type": "tool_use", "id": f"toolu_{number}", "name": answer[0], "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer[1])}
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    return [
        {"type": "message_start", "message": message | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(answer, number):
    if isinstance(answer, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
    else:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": answer[0]}
        item["arguments"] = json.dumps(answer[1])
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"r{number}"}},
    ]


def _gemini(answer, number):
    part = {"text": answer} if isinstance(answer, str) else {"functionCall": {"name": answer[0], "args": answer[1]}}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


@contextmanager
def serve():
    script, numbers = Script(), iter(range(10**6))
    formats = {"/chat/completions": _chat, "/messages": _messages, "/responses": _responses, "enerateContent": _gemini}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if not (shape := next((shape for part, shape in formats.items() if part in self.path), None)):
                return self.send_error(404)
            events = shape(script.answer(body), next(numbers))
            streamed = body.get("stream") or "alt=sse" in self.path
            names = [f"event: {each['type']}\n" if "type" in each else "" for each in events]
            stream = "".join(f"{name}data: {json.dumps(each)}\n\n" for name, each in zip(names, events, strict=True))
            with suppress(OSError):
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
                self.end_headers()
                self.wfile.write((stream if streamed else json.dumps(events[0])).encode())
            return None

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
