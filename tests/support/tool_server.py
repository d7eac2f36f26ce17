"""A small MCP server. It speaks the handshake protocol by hand, which spares each start the library's import."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

PAGES = [["sleep", "echo", "crash", "about", "refuse"], ["mixed", "dotted.name", "dotted_name", "long" * 20, "spawn"]]


def text(value):
    return {"content": [{"type": "text", "text": str(value)}]}


def call(name, arguments):
    match name:
        case "crash":
            os._exit(1)
        case "sleep":
            Path("sleeping").touch()
            while not Path(arguments["until"]).exists():
                time.sleep(0.01)
        case "about":
            return text(json.dumps({"pid": os.getpid(), "env": dict(os.environ), "cwd": os.getcwd()}))
        case "refuse":
            return text("no") | {"isError": True}
        case "spawn":
            return text(subprocess.Popen(["sleep", "60"], start_new_session=True).pid)
        case "mixed":
            image = {"type": "image", "data": "AAAA", "mimeType": "image/png"}
            file = {"type": "resource", "resource": {"uri": "file:///a", "text": "inside"}}
            return {"content": [image, file], "structuredContent": {"n": 1}}
    return text(arguments.get("text", name))


def answer(request):
    params = request.get("params") or {}
    reply = {"error": {"code": -32601, "message": "Not understood"}}
    match request["method"]:
        case "initialize":
            about = {"name": "small", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}
        case "tools/list":
            tools = [{"name": name, "inputSchema": {"type": "object"}} for name in PAGES["cursor" in params]]
            reply = {"result": {"tools": tools} | ({} if "cursor" in params else {"nextCursor": "more"})}
        case "tools/call" if "wrong" not in params["arguments"]:
            reply = {"result": call(params["name"], params["arguments"])}
    os.write(1, json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply).encode() + b"\n")


if __name__ == "__main__":
    with open("starts", "a") as starts:
        print(os.getpid(), file=starts)
    print("noise", file=sys.stderr, flush=True)
    print("a banner that is not JSON", flush=True)
    for line in sys.stdin:
        if "id" in (request := json.loads(line)) and "mute" not in sys.argv:
            threading.Thread(target=answer, args=(request,), daemon=True).start()
    if "stubborn" in sys.argv:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(60)
