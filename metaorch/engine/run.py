"""A run from wherever it stands to its end or its next pause. `build` and `resume` both come here."""

import asyncio
from collections.abc import Awaitable, Callable

from metaorch.agents.context import Context
from metaorch.core import events as ev
from metaorch.core import scheduler
from metaorch.core.errors import Pause, UserError
from metaorch.core.plan import Plan
from metaorch.engine import apply, landing, loop, verdicts
from metaorch.host.git import GitError
from metaorch.planning import planner

# Shown a plan, the user returns the plan to run, a comment for the planner, or None to leave it for later.
Approver = Callable[[Plan], Awaitable[Plan | str | None]]


async def execute(ctx: Context, approve: Approver) -> None:
    state = ctx.state
    try:
        await _prepare(ctx, approve)
        await landing.finish_move(ctx)
        await loop.drive(ctx)
        ending = scheduler.conclude(state)
        if isinstance(ending, ev.RunFinished) and ending.succeeded:
            await apply.at_end(ctx)
    except (Pause, GitError, OSError) as error:
        pause = loop.pause_for(error)
        ending = ev.RunPaused(pause.kind, pause.reason)
    except UserError as error:
        ctx.log.record(ev.RunFinished(False, error.message))
        raise
    ctx.log.record(ending)


async def _prepare(ctx: Context, approve: Approver) -> None:
    """Check the base beside the planning; whichever fails first ends the other."""
    steps = [] if ctx.state.base_checked else [asyncio.create_task(verdicts.check_base(ctx))]
    steps += [] if ctx.state.plan else [asyncio.create_task(_agree_on_plan(ctx, approve))]
    try:
        await asyncio.gather(*steps)
    finally:
        for step in steps:
            step.cancel()
        await asyncio.gather(*steps, return_exceptions=True)


async def _agree_on_plan(ctx: Context, approve: Approver) -> None:
    state = ctx.state
    if not state.draft:
        ctx.log.record(ev.PlanDrafted(await planner.draft(ctx), given=False))
    while state.draft and not state.plan:
        match answer := await approve(state.draft.plan):
            case None:
                raise Pause("plan", "the plan waits for your approval")
            case str():
                ctx.log.record(ev.PlanDrafted(await planner.draft(ctx, state.draft.plan, answer), given=False))
            case Plan() if answer == state.draft.plan:
                ctx.log.record(ev.PlanAccepted(answer))
            case Plan():
                ctx.log.record(ev.PlanDrafted(answer, given=True))
