"""Running the project's checks on a commit, once for each tree, and once more where a failure may be a flake."""

import asyncio
import hashlib
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import pairwise

import msgspec

from metaorch.agents.context import Context
from metaorch.core import events as ev
from metaorch.core.checks import CheckJob, Part, Verdict, regressions
from metaorch.core.errors import UserError
from metaorch.core.findings import Finding
from metaorch.engine import guard
from metaorch.gates import flakes


async def verdict(ctx: Context, commit: str) -> Verdict:
    return await _run(ctx, commit, await asyncio.to_thread(ctx.checker.parts, commit), None)


async def compare(
    ctx: Context, before: str, after: str, commits: Mapping[str, str | None]
) -> tuple[Verdict, list[Finding]]:
    """The verdict on `after`, and the failures in it that `before` did not have. `commits` lead there, by task."""
    old = await _baseline(ctx, before)
    for commit, exempt in _stages(ctx, after, commits):
        new = await _run(ctx, commit, await asyncio.to_thread(ctx.checker.parts, commit), old)
        findings = regressions(old, new) or await guard.check(
            ctx, partial(_run, ctx), before, commit, (old, new), exempt
        )
        if findings:
            return new, findings
        before, old = commit, new
    return old, []


async def check_base(ctx: Context) -> None:
    result = await verdict(ctx, ctx.state.base)
    if problem := result.unrunnable:
        tail = "\n".join(problem.evidence.strip().splitlines()[-15:])
        raise UserError(
            f"The project's checks cannot run on the base: {problem.message}\n{tail}".strip(),
            "Set the commands under [checks], or grant what they need under [sandbox]; `metaorch doctor` tries them.",
        )
    ctx.log.record(ev.BaseChecked(result.verification, result.summary))


def _stages(ctx: Context, after: str, commits: Mapping[str, str | None]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Where to stop and check. A task with exemptions is judged alone, so that no other task can use them."""
    steps = [(commit, ctx.state.tasks[name].task.changes_tests) for name, commit in commits.items() if commit]
    for (commit, exempt), (_, following) in pairwise(steps):
        if exempt or following:
            yield commit, exempt
    yield after, steps[-1][1] if steps else ()


async def _baseline(ctx: Context, commit: str) -> Verdict:
    """A failure that the run did not cause excuses the same one later, so it has to happen twice."""
    parts = await asyncio.to_thread(ctx.checker.parts, commit)
    result = await _run(ctx, commit, parts, None)
    inherited = commit == ctx.state.tip != ctx.state.base
    return result if inherited else await _again(ctx, commit, parts, result, flakes.failing_parts(result))


async def _run(ctx: Context, commit: str, parts: tuple[Part, ...], baseline: Verdict | None) -> Verdict:
    key = await _key(ctx, commit, parts)
    if recorded := ctx.log.records(key, ev.CheckFinished):
        result = msgspec.convert(recorded[-1].verdict, Verdict)
    else:
        result = await ctx.checker.run(CheckJob(commit, parts, ctx.config.checks.timeout_s))
        ctx.log.record(ev.CheckFinished(key, msgspec.to_builtins(result)))
    part = flakes.lone_failure(baseline, result) if baseline else None
    return result if part is None else await _again(ctx, commit, parts, result, [part])


async def _again(ctx: Context, commit: str, parts: tuple[Part, ...], first: Verdict, paths: Collection[str]) -> Verdict:
    if not paths or len(ctx.log.records(key := await _key(ctx, commit, parts), ev.CheckFinished)) > 1:
        return first
    job = CheckJob(commit, tuple(part for part in parts if part.path in paths), ctx.config.checks.timeout_s)
    result, flaky = flakes.settle(first, await ctx.checker.run(job))
    ctx.log.record(
        ev.CheckFinished(key, msgspec.to_builtins(result)), *([ev.FlakeSeen(flaky, commit)] if flaky else [])
    )
    return result


async def _key(ctx: Context, commit: str, parts: tuple[Part, ...]) -> str:
    commands = hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
    return f"check/{await asyncio.to_thread(ctx.git.tree, commit)}/{commands}"
