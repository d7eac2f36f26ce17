"""The worker's function tools. Their descriptions and parameters are in prompts/tools.toml."""

import asyncio
import errno
import re
import shlex
import shutil
import signal
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from metaorch.agents import (
    attachments,
    calls,
    dependencies,
    explorer,
    files,
    omissions,
    reading,
    redaction,
    rewrites,
    skill_tools,
    teamwork,
)
from metaorch.agents.edits import Refusal
from metaorch.agents.job import Finished, Job, Result, Stopped
from metaorch.core import events as ev
from metaorch.core.text import shorten, tokens
from metaorch.llm.prompts import say, table

# Every role has these. A voting candidate may be thrown away, so it cannot change the graph or ask the user.
_ALWAYS = ("read_output", "give_up", "finish")
_TEAMWORK = ("propose_task", "ask_user", "request_test_change")
_READ_ONLY = ("read_file", "search")
_RUN_S = 120
_EXPLORATIONS = 3  # in one attempt


def offered(job: Job) -> calls.Offered:
    names = (*job.role.tools, *_ALWAYS, *(() if job.candidate else _TEAMWORK))
    if "run" in names:
        names += ("add_dependency",)
    if job.ctx.skills:
        names += ("load_skill", "run_skill") if "run" in names else ("load_skill",)
    if "run" in names and job.web:
        names += ("serve", "browser")
    if not (job.web and job.web.browser_tool):
        names = tuple(name for name in names if name != "browser")
    return {name: tool for name, tool in table("tools").items() if name in names}


async def schemas(job: Job) -> list[dict[str, Any]]:
    return calls.schemas(offered(job)) + await job.ctx.servers.tools(job.role.mcp)


async def use(job: Job, name: str, arguments: dict[str, Any]) -> Result:
    if job.ctx.servers.owns(name, job.role.mcp):
        job.report(name)
        done, text = await job.ctx.servers.call(name, arguments)
        text = await asyncio.to_thread(redaction.redact, job.ctx, job.work.base, text)
        return text if done else Refusal(text)
    given = calls.checked(offered(job), name, arguments)
    if isinstance(given, Refusal):
        return given
    job.report(f"{name} {next(iter(given.values()), '')}")
    try:
        return await (_recall(job, name, given) if name in _READ_ONLY else _TOOLS[name](job, **given))
    except UnicodeError as error:
        return Refusal(say("tool_error", error=error))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EIO):  # the machine's fault, not the worker's
            raise
        return Refusal(say("tool_error", error=error.strerror))


async def fitted(job: Job, text: str) -> str:
    """Shortened for the conversation, with the whole kept where `read_output` finds it."""
    room = await _output_tokens(job)
    if tokens(text) <= room:
        return text
    name = job.call
    job.ctx.log.record(ev.OutputKept(f"output/{job.key}/{name}", text))
    return f"{shorten(text, room - 50)}\n{say('output_kept', id=name)}"


async def _recall(job: Job, name: str, given: dict[str, Any]) -> Result:
    """The same look at the same files is not taken again, nor sent again while the first is in the conversation."""
    await job.snapshot()
    fingerprint = (job.work.commit, name, repr(sorted(given.items())))
    if (known := job.looked.get(fingerprint)) is None:
        result = await _TOOLS[name](job, **given)
        if isinstance(result, str):
            job.looked[fingerprint] = result
        return result
    return say("unchanged") if len(known) > 400 and any(each["content"] == known for each in job.messages) else known


async def _read_file(job: Job, path: str, start: int = 1, end: int | None = None) -> Result:
    folder = files.locate(job, path)
    if not isinstance(folder, Refusal) and folder.is_dir():
        return "\n".join(sorted(item.name + "/" * item.is_dir() for item in folder.iterdir() if item.name != ".git"))
    text = files.read(job, path)
    if isinstance(text, Refusal):
        text = attachments.text_of(job.ctx, path) or text
    return text if isinstance(text, Refusal) else reading.page(text, start, end, await _output_tokens(job))


async def _read_output(job: Job, id: str, start: int = 1) -> Result:
    if not (kept := job.ctx.log.records(f"output/{job.key}/{id}", ev.OutputKept)):
        return Refusal(say("path_missing", path=id))
    return reading.page(kept[-1].text, start, None, await _output_tokens(job))


async def _search(job: Job, query: str, path: str = ".") -> Result:
    return await asyncio.to_thread(reading.search, job.ctx, job.work.commit, query, path)


async def _explore(job: Job, questions: list[str]) -> Result:
    used = sum(call["function"]["name"] == "explore" for each in job.messages for call in each.get("tool_calls", []))
    if used > _EXPLORATIONS or not 0 < len(questions) <= explorer.AT_ONCE:
        return Refusal(say("explore_limit", times=_EXPLORATIONS, count=explorer.AT_ONCE))
    await job.snapshot()
    key = f"{job.key}/{job.call}"
    return await explorer.explore(job.ctx, job.work.commit, questions, key, job.task)


async def _write_file(job: Job, path: str, content: str) -> Result:
    return await files.write(job, path, content) or say("done")


async def _edit_file(job: Job, path: str, old: str, new: str) -> Result:
    return await files.change(job, path, old, new) or say("done")


async def _delete_file(job: Job, path: str) -> Result:
    return await files.delete(job, path) or say("done")


async def _run(job: Job, command: str, read: Sequence[Path] = (), seconds: int = 0) -> Result:
    _may_write(job)
    # A test that hangs should not cost the whole time limit of the checks.
    usual = max(_RUN_S, 3 * job.ctx.state.handover)
    timeout = min(seconds if seconds > 0 else usual, job.ctx.config.checks.timeout_s)
    async with rewrites.noted(job, "" if read else command):  # a skill's script is told of as a skill
        done = await job.server.shell(_failing_with_its_pipes(command.replace("\0", "")), timeout, read)
    output = await asyncio.to_thread(redaction.redact, job.ctx, job.work.base, done.output)
    output = output.replace("\0", "\N{SYMBOL FOR NULL}")  # a test runner's diff may hold some
    if done.timed_out:
        return Refusal(say("run_timed_out", seconds=round(timeout), output=output))
    code = 0 if done.code == 128 + signal.SIGPIPE else done.code  # `| head` had read enough
    report = say("run_result", code=code, output=output)
    if code and not job.ctx.config.sandbox.network and dependencies.wanted_network(command, output):
        report += "\n" + say("run_no_network")
    return Refusal(report) if code else report


def _failing_with_its_pipes(command: str) -> str:
    """Otherwise `pytest | tail` succeeds whatever the tests do. But `! a | b` would succeed where it should fail."""
    if not shutil.which("bash"):
        return command
    is_negated = re.search(r"(?m)(^|[;&|(]) *! ", command)
    return f"exec bash {'+' if is_negated else '-'}o pipefail -c {shlex.quote(command)}"


async def _serve(job: Job, command: str, ready: str = "/") -> Result:
    _may_write(job)
    return await job.server.serve(command, ready)


async def _browser(job: Job, action: str, target: str = "", text: str = "", screenshot: bool = False) -> Result:
    _may_write(job)
    return await job.server.browse(action, target, text, screenshot)


def _may_write(job: Job) -> None:
    job.touched = True
    job.looked.clear()  # a command can also change ignored files, which no commit shows


async def _run_skill(job: Job, skill: str, script: str, arguments: Sequence[str] = ()) -> Result:
    found = skill_tools.command(job, skill, script, arguments)
    return found if isinstance(found, Refusal) else await _run(job, found[0], [found[1]])


async def _give_up(job: Job, reason: str) -> Result:
    return Stopped(say("gave_up", reason=reason))


async def _finish(job: Job, summary: str, unchanged: Sequence[str] = ()) -> Result:
    if reminder := await omissions.reminder(job, unchanged):
        return Refusal(reminder)
    return Finished(summary)


async def _output_tokens(job: Job) -> int:
    """The most that one tool result may add to the conversation."""
    return min(12_000, (await job.ctx.gateway.model(job.role.model)).prompt_tokens // 6)


_TOOLS: dict[str, Callable[..., Awaitable[Result]]] = {
    "read_file": _read_file,
    "read_output": _read_output,
    "search": _search,
    "explore": _explore,
    "write_file": _write_file,
    "edit_file": _edit_file,
    "delete_file": _delete_file,
    "run": _run,
    "add_dependency": dependencies.add,
    "serve": _serve,
    "browser": _browser,
    "load_skill": skill_tools.load,
    "run_skill": _run_skill,
    "propose_task": teamwork.propose_task,
    "ask_user": teamwork.ask_user,
    "request_test_change": teamwork.request_test_change,
    "give_up": _give_up,
    "finish": _finish,
}
