"""The worker's function tools. Their descriptions and parameters are in prompts/tools.toml."""

import asyncio
import errno
from collections.abc import Awaitable, Callable
from typing import Any

from metaorch.agents import files
from metaorch.agents.edits import Refusal
from metaorch.agents.job import Finished, Job, Outcome, Stopped
from metaorch.core.text import BYTES_PER_TOKEN
from metaorch.llm.prompts import say, table

Result = str | Refusal | Outcome
_TYPES: dict[str, type] = {"string": str, "integer": int, "boolean": bool, "array": list}
_ALWAYS = ("give_up", "finish")
_MAX_MATCHES = 100


def offered(job: Job) -> dict[str, dict[str, Any]]:
    return {name: tool for name, tool in table("tools").items() if name in (*job.role.tools, *_ALWAYS)}


def schemas(job: Job) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {
                "name": name,
                "description": tool["description"].strip(),
                "parameters": {"type": "object", "properties": tool["parameters"], "required": tool["required"]},
            },
        }
        for name, tool in offered(job).items()
    ]


async def use(job: Job, name: str, arguments: dict[str, Any]) -> Result:
    if not (tool := offered(job).get(name)):
        return Refusal(say("tool_unknown", name=name, tools=", ".join(offered(job))))
    given = {key: value for key, value in arguments.items() if key in tool["parameters"] and value is not None}
    for key, spec in tool["parameters"].items():
        if (key in given or key in tool["required"]) and not isinstance(given.get(key), _TYPES[spec["type"]]):
            return Refusal(say("tool_argument", name=name, key=key, type=spec["type"]))
    job.report(f"{name} {given[tool['required'][0]]}")
    try:
        return await _TOOLS[name](job, **given)
    except UnicodeError as error:
        return Refusal(say("tool_error", error=error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):  # the machine's fault, not the worker's
            raise
        return Refusal(say("tool_error", error=error.strerror))


async def _read_file(job: Job, path: str, start: int = 1, end: int | None = None) -> Result:
    folder = files.locate(job, path)
    if not isinstance(folder, Refusal) and folder.is_dir():
        return "\n".join(sorted(item.name + "/" * item.is_dir() for item in folder.iterdir() if item.name != ".git"))
    if isinstance(text := files.read(job, path), Refusal):
        return text
    lines, start = text.split("\n"), max(start, 1)
    room, shown = await output_tokens(job) * BYTES_PER_TOKEN - 300, list[str]()
    for line in lines[start - 1 : end]:
        room -= len(line.encode()) + 1
        if room < 0 and shown:
            return "\n".join([*shown, say("read_more", next=start + len(shown), total=len(lines))])
        shown.append(line)
    return "\n".join(shown) or say("read_empty")


async def _search(job: Job, query: str, path: str = ".") -> Result:
    await job.snapshot()
    tree = job.work.commit
    for syntax in ("--fixed-strings", "--extended-regexp"):
        command = ("grep", "-I", "-n", "-z", "--no-color", "--no-column", syntax, "-e", query.replace("\0", ""))
        found = await asyncio.to_thread(job.ctx.git.ask, *command, tree, "--", path.replace("\0", "") or ".")
        rows = [line.removeprefix(f"{tree}:").split("\0", 2) for line in (found or "").split("\n")]
        hits = [":".join(row)[:300] for row in rows if len(row) == 3 and not job.ctx.config.run.hides(row[0])]
        if hits:
            more = [say("search_more", count=len(hits) - _MAX_MATCHES)] if len(hits) > _MAX_MATCHES else []
            return "\n".join(hits[:_MAX_MATCHES] + more)
    return say("search_none")


async def _write_file(job: Job, path: str, content: str) -> Result:
    return await files.write(job, path, content) or say("done")


async def _edit_file(job: Job, path: str, old: str, new: str) -> Result:
    return files.change(job, path, old, new) or say("done")


async def _delete_file(job: Job, path: str) -> Result:
    return files.delete(job, path) or say("done")


async def _run(job: Job, command: str) -> Result:
    job.touched = True
    timeout = job.ctx.config.checks.timeout_s
    done = await job.ctx.checker.shell(job.worktree, command.replace("\0", ""), timeout)
    output = say("run_binary") if "\0" in done.output else done.output
    if done.timed_out:
        return Refusal(say("run_timed_out", seconds=round(timeout), output=output))
    report = say("run_result", code=done.code, output=output)
    return Refusal(report) if done.code else report


async def _give_up(job: Job, reason: str) -> Result:
    return Stopped(say("gave_up", reason=reason))


async def _finish(job: Job, summary: str) -> Result:
    return Finished(summary)


async def output_tokens(job: Job) -> int:
    """The most that one tool result may add to the conversation."""
    return min(12_000, (await job.ctx.gateway.model(job.role.model)).prompt_tokens // 6)


_TOOLS: dict[str, Callable[..., Awaitable[Result]]] = {
    "read_file": _read_file,
    "search": _search,
    "write_file": _write_file,
    "edit_file": _edit_file,
    "delete_file": _delete_file,
    "run": _run,
    "give_up": _give_up,
    "finish": _finish,
}
