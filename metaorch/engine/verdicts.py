"""Running the project's checks on a commit, once for each tree."""

import asyncio
from collections.abc import Mapping

import msgspec

from metaorch.agents.context import Context
from metaorch.core import events as ev
from metaorch.core.checks import CheckJob, Verdict, regressions
from metaorch.core.errors import UserError
from metaorch.core.findings import Finding


async def verdict(ctx: Context, commit: str) -> Verdict:
    key = f"check/{await asyncio.to_thread(ctx.git.tree, commit)}"
    if recorded := ctx.log.records(key, ev.CheckFinished):
        return msgspec.convert(recorded[-1].verdict, Verdict)
    parts = await asyncio.to_thread(ctx.checker.parts, commit)
    result = await ctx.checker.run(CheckJob(commit, parts, ctx.config.checks.timeout_s))
    ctx.log.record(ev.CheckFinished(key, msgspec.to_builtins(result)))
    return result


async def compare(
    ctx: Context, before: str, after: str, commits: Mapping[str, str | None]
) -> tuple[Verdict, list[Finding]]:
    """The verdict on `after`, and the failures in it that `before` did not have. `commits` lead there, by task."""
    old, new = await verdict(ctx, before), await verdict(ctx, after)
    return new, regressions(old, new)


async def check_base(ctx: Context) -> None:
    result = await verdict(ctx, ctx.state.base)
    if problem := result.unrunnable:
        tail = "\n".join(problem.evidence.strip().splitlines()[-15:])
        raise UserError(
            f"The project's checks cannot run on the base: {problem.message}\n{tail}".strip(),
            "Set the commands under [checks], or grant what they need under [sandbox]; `metaorch doctor` tries them.",
        )
    ctx.log.record(ev.BaseChecked(result.verification, result.summary))
