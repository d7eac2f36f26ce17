"""A scripted Agent Client Protocol agent, written against the wire format: `acp_agent.py SCRIPT`.

SCRIPT maps a task or a purpose to a list of turns, and a turn is a list of steps. What the client answers is said back.
"""

import json
import os
import sys
import time
from pathlib import Path

script = json.loads(Path(sys.argv[1]).read_text())
purpose = os.environ["METAORCH_PURPOSE"]
turns = iter(script[os.environ["METAORCH_TASK"] if purpose == "work" else purpose])
OPTIONS = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_always", "allow_once", "reject_once")]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    send(method="session/update", params={"sessionId": "s", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def ask(method, **params):
    send(id="q", method=method, params={"sessionId": "s", **params})
    answer = next(each for each in map(json.loads, sys.stdin) if each.get("id") == "q")
    return answer.get("result") or answer.get("error", {}).get("message")


def act(prompt, verb, path="", text=""):
    full = os.path.join(os.getcwd(), path)
    match verb:
        case "say":
            say(path)
        case "repeat":
            say(f"I was told: {prompt}\n")
        case "write":
            say(f"write {path}: {ask('fs/write_text_file', path=full, content=text)}\n")
        case "read":
            say(f"read {path}: {ask('fs/read_text_file', path=full, **(text or {}))}\n")
        case "edit":
            update("tool_call", toolCallId=path, title=f"Editing {path}", kind="edit", locations=[{"path": full}])
            outcome = ask("session/request_permission", toolCall={"toolCallId": path}, options=OPTIONS)["outcome"]
            if outcome["optionId"] == "allow_once":
                Path(full).write_text(text)
        case "link":
            os.symlink(text, full)
        case "unlink":
            os.unlink(full)
        case "cost":
            update("usage_update", used=1, size=2, cost={"amount": text, "currency": "USD"})
        case "sleep":
            time.sleep(text)
        case "touch":
            Path(path).touch()
        case "wait":
            while not os.path.exists(path):
                time.sleep(0.05)
        case "noise":
            print("not JSON", flush=True)
            send(method="session/update", params={"update": 3})
        case "die":
            sys.exit("Out of cheese")


for line in sys.stdin:
    request = json.loads(line)
    if request.get("method") == "initialize":
        send(id=request["id"], result={"protocolVersion": 1})
    elif request.get("method") == "session/new" and script.get("logged out"):
        send(id=request["id"], error={"code": -32000, "message": "Authentication required"})
    elif request.get("method") == "session/new":
        send(id=request["id"], result={"sessionId": "s"})
    elif request.get("method") == "session/prompt":
        for step in next(turns):
            act(request["params"]["prompt"][0]["text"], *step)
        send(id=request["id"], result={"stopReason": "end_turn"})
