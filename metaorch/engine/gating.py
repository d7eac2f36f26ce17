"""The gates that a candidate passes before it may queue for landing, cheapest first."""

import asyncio

from metaorch.agents import reviewer
from metaorch.agents.context import Context
from metaorch.core import events as ev
from metaorch.core.consent import agrees
from metaorch.core.findings import Finding
from metaorch.core.proof import Proof
from metaorch.core.state import TaskState, Work
from metaorch.engine import proof, turns, verdicts, waiting
from metaorch.engine.attempt import rebase_work, run_hooks_on_supplied
from metaorch.gates import approvals, pipeline
from metaorch.llm.prompts import say


async def run(ctx: Context, task: TaskState) -> None:
    work, conflicts = await rebase_work(ctx, task)
    if conflicts:
        ctx.log.record(ev.TaskConflicted(task.id, conflicts))
        return
    if task.finished_early and task.notes:
        ctx.log.record(ev.TaskParked(task.id))  # there is news for its worker
        return
    needs_hooks = task.supplied or task.finished_early
    work, findings = await run_hooks_on_supplied(ctx, task, work) if needs_hooks else (work, [])
    passed: tuple[str, ...] = ()
    if not findings:
        result = await asyncio.to_thread(pipeline.run, pipeline.TASK, ctx.subject(work.base, work.commit, task))
        if await waiting.parks(ctx, task, work, result):
            return
        passed, findings = result.passed, list(result.findings)
    findings = findings or await _likeliest_failures(ctx, task, work)
    if not findings:
        findings, measured = await _review_and_prove(ctx, task, work)
        findings += proof.objections(ctx, measured, refused=bool(findings))
        if not findings and (back := proof.sending_back(ctx, task, work, measured)):
            ctx.log.record(*back)
            return
        passed += ("review",) if ctx.config.run.review else ()
        passed += ("proof",) if measured and measured.level == "strong" else ()
    # Only a reviewer can agree that nothing had to change.
    if work.commit == work.base and (findings or "review" not in passed):
        findings = [Finding("diff", say("empty_diff")), *findings]
    if not findings and (verdict := await _approval(ctx, task, work)):
        if isinstance(verdict, ev.QuestionAsked):
            ctx.log.record(verdict, ev.TaskParked(task.id, finished=True))
            return
        findings = [verdict]
    ctx.log.record(ev.AttemptFailed(task.id, tuple(findings)) if findings else ev.GatesPassed(task.id, passed))


async def _likeliest_failures(ctx: Context, task: TaskState, work: Work) -> list[Finding]:
    """A migration's many small tasks are cheaper to test together, as they land."""
    if ctx.state.is_migration or not await verdicts.slow_span(ctx, work.base, work.commit):
        return []
    async with turns.at_the_tests(ctx):  # a quick suite must not wait here, so it has been ruled out above
        failed = await verdicts.of_likeliest(ctx, work.base, work.commit, [task.id])
    return failed[1] if failed else []


async def _review_and_prove(ctx: Context, task: TaskState, work: Work) -> tuple[list[Finding], Proof | None]:
    """Side by side: one waits for a model, the other for the tests."""
    proving = asyncio.create_task(proof.of(ctx, task, work))
    try:
        findings = []
        if ctx.config.run.review:
            ctx.log.record(ev.StepTaken(task.id, "in review"))
            findings = await reviewer.review(ctx, task, work, proof.answered(task))
        if measured := await proving:
            ctx.log.record(ev.ProofMeasured(task.id, measured))
        return findings, measured
    finally:
        proving.cancel()
        await asyncio.gather(proving, return_exceptions=True)


async def _approval(ctx: Context, task: TaskState, work: Work) -> ev.QuestionAsked | Finding | None:
    changes = await asyncio.to_thread(ctx.git.changes, work.base, work.commit)
    if not (needed := approvals.needed(changes, ctx.config.run.approve)):
        return None
    what = " and ".join(needed)
    text = f"This task {what}. Allow it?"
    answers = [answer for asked, answer in ctx.state.answers if asked.task == task.id and asked.text.startswith(text)]
    agreed = agrees(answers[-1]) if answers else None
    if agreed is None:
        again = f" Please answer yes or no; {answers[-1]!r} is neither." if answers else ""
        return ev.QuestionAsked(ctx.state.question_id(), task.id, text + again, ("yes", "no"), "approval")
    return None if agreed else Finding("approval", say("not_approved", what=what, answer=answers[-1]))
