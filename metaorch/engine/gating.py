"""The gates that a candidate passes before it may queue for landing, cheapest first."""

import asyncio
from functools import partial

from metaorch.agents import briefing
from metaorch.agents.context import Context
from metaorch.core import events as ev
from metaorch.core.findings import Finding
from metaorch.core.state import TaskState, Work
from metaorch.core.text import shorten
from metaorch.engine.attempt import carry
from metaorch.gates import review, static
from metaorch.llm.gateway import Request
from metaorch.llm.prompts import render, say


async def run(ctx: Context, task: TaskState) -> None:
    work, conflicted = await carry(ctx, task)
    if conflicted:
        ctx.log.record(ev.TaskConflicted(task.id, ()))
        return
    passed = ["scope", *static.NAMES]
    findings = await asyncio.to_thread(static.check, ctx.git, ctx.index, work.base, work.commit, task.task)
    if not findings and ctx.config.run.review:
        ctx.log.record(ev.StepTaken(task.id, "in review"))
        findings = await _review(ctx, task, work)
        passed.append("review")
    if work.commit == work.base and (findings or "review" not in passed):
        findings = [Finding("diff", say("empty_diff")), *findings]
    ctx.log.record(ev.AttemptFailed(task.id, tuple(findings)) if findings else ev.GatesPassed(task.id, tuple(passed)))


async def _review(ctx: Context, task: TaskState, work: Work) -> list[Finding]:
    role, state = ctx.role("reviewer"), ctx.state
    model = await ctx.gateway.model(role.model)
    room = min(model.prompt_tokens // 3, 20_000)
    prompt = partial(
        render,
        "review_small" if model.small else "review",
        request=shorten(state.request, room // 2),
        plan=state.plan,
        guide=await asyncio.to_thread(briefing.guide, ctx, work.base, task.task.files, room // 4),
        others=briefing.others(state, task),
        task=task.task,
        decisions=[f"{asked.text} {answer}" for asked, answer in state.answers],
        summary=shorten(task.summary, 1000),
        contents=await asyncio.to_thread(_contents, ctx, task, room) if work.commit == work.base else "",
    )
    system = [] if model.small else [{"role": "system", "content": "\n- ".join((role.prompt, *role.rules))}]
    key = f"review/{task.id}/{task.attempts}/{work.commit}"
    request = Request(key, "review", role.model, system, task.id, task.attempts, role.temperature)
    return await review.check(ctx.gateway, request, ctx.git, ctx.config.run, (work.base, work.commit), prompt)


def _contents(ctx: Context, task: TaskState, room: int) -> str:
    """What the reviewer needs in order to agree that nothing had to change."""
    assert task.work
    shown = [path for path in task.task.files if not ctx.config.run.hides(path)]
    texts = [f"{path}:\n{(ctx.git.read(task.work.base, path) or b'').decode(errors='replace')}" for path in shown]
    return shorten("\n".join(texts), room) or ctx.index.at(task.work.base).map(room, (), task.task.description)
