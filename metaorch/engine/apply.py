"""Bringing a run's work to the user's branch, and taking it back."""

import asyncio

from metaorch.agents.context import Context
from metaorch.core import events as ev
from metaorch.core.errors import UserError
from metaorch.core.findings import Finding
from metaorch.engine import checkout, message_hook, messages, steering, verdicts, working_tree
from metaorch.gates import pipeline, stubs
from metaorch.host.git import Git
from metaorch.host.runlog import RunLog


async def at_end(ctx: Context) -> None:
    if ctx.state.flags.get("no_apply") or ctx.state.applied:
        return
    if cancelled := [task.id for task in ctx.state.in_phase("cancelled")]:
        ctx.log.record(ev.ApplyDeferred(f"the work is incomplete: {', '.join(cancelled)} was cancelled"))
    else:
        await apply(ctx)


async def final_findings(ctx: Context) -> list[Finding]:
    """What is wrong with the work as a whole, although each landing passed."""
    left = await asyncio.to_thread(stubs.check, ctx.git, ctx.state.base, ctx.state.tip)
    return left or await verdicts.check_all(ctx)


def reconcile(log: RunLog, git: Git) -> bool:
    """Record a fast-forward that was made just before the process died."""
    if (begun := log.state.applying) and git.is_ancestor(begun.after, "HEAD"):
        _applied(log, git, begun.before, begun.after)
        return True
    return False


async def apply(ctx: Context, *, here: bool = False, squash: bool = False) -> None:
    """Ends in RunApplied or ApplyDeferred."""
    state, git = ctx.state, ctx.git
    if reconcile(ctx.log, git):
        return
    target = git.ask("symbolic-ref", "--quiet", "HEAD") if here else state.target
    head = git("rev-parse", "HEAD")
    obstacle = checkout.obstacle(git, target)
    if (begun := state.applying) and begun.before == head and not obstacle:
        checkout.take_back(git, begun.before, begun.after)
    if not obstacle and not state.undone and git.is_ancestor(state.tip, head):  # the user merged it themselves
        _applied(ctx.log, git, state.origin, state.tip)
        return
    if not obstacle and (findings := await final_findings(ctx)):
        obstacle = f"the work as a whole fails: {findings[0]}"
    has_some = state.applications and git.is_ancestor(state.applications[-1].after, head)
    new, since = state.tip, (state.applied_tip if has_some else None) or state.origin
    if not obstacle and (state.undone or not (git.is_ancestor(head, new) and git.is_ancestor(since, head))):
        new, obstacle = await _replay(ctx, since, head)
    if squash and not obstacle and new != head:
        wordings = [messages.for_run(state), f"feat: {messages.for_run(state)}"]
        if isinstance(message := await message_hook.approved(ctx, wordings, git.tree(new), head), str):
            new = git.commit(git.tree(new), head, message)
        else:
            obstacle = "your commit-msg hook refuses the message of the squashed commit; apply without --squash"
    if not obstacle:
        obstacle = checkout.move(git, target, head, new, lambda: ctx.log.record(ev.ApplyStarted(head, new)))
    if obstacle and working_tree.is_snapshot(git, state.origin) and git.resolve(f"{state.origin}^") == head:
        obstacle = (
            "the work builds on your uncommitted changes; commit them and apply again, or put it into your files "
            f"with: metaorch diff {state.run} | git apply"
        )
    if obstacle:
        ctx.log.record(ev.ApplyDeferred(obstacle))
    else:
        _applied(ctx.log, git, head, new)


def _applied(log: RunLog, git: Git, before: str, after: str) -> None:
    _tell_brought_runs(log, git, ev.RunApplied(before, after, by=log.state.run))
    log.record(ev.RunApplied(before, after))


def _tell_brought_runs(log: RunLog, git: Git, event: ev.Event) -> None:
    """Their work comes and goes with this run's. One that has since gone its own way is left alone."""
    for earlier in map(log.journal.load, log.state.brings):
        if not earlier.applications and git.is_ancestor(earlier.tip, log.state.tip):
            steering.deliver(log.journal, earlier, [event])


async def _replay(ctx: Context, since: str, head: str) -> tuple[str, str | None]:
    """The run's commits made again on the user's moved branch and gated there, or why they cannot be."""
    git, new = ctx.git, head
    authors = {task.commit: task.id for task in ctx.state.in_phase("landed")}
    commits: dict[str, str | None] = {}
    for commit in git("rev-list", "--reverse", f"{since}..{ctx.state.tip}").split():
        merge = await asyncio.to_thread(git.merge, f"{commit}^", new, commit)
        if merge.conflicts:
            files = ", ".join(merge.conflicts[:5])
            return (
                head,
                f"your branch has moved, and conflicts with the work in {files}; merge {ctx.state.branch} by hand",
            )
        if merge.tree != git.tree(new):
            message = git("cat-file", "commit", commit).partition("\n\n")[2] + "\n"
            new = git.commit(merge.tree, new, message)
            commits[authors.get(commit, verdicts.INHERITED)] = new
    findings = list((await asyncio.to_thread(pipeline.run, pipeline.TREE, ctx.subject(head, new))).findings)
    if not findings:
        verdict, findings = await verdicts.compare(ctx, head, new, commits)
        findings = findings or ([verdict.unrunnable] if verdict.unrunnable else [])
    return new, f"your branch has moved, and the work fails on top of it ({findings[0]})" if findings else None


def undo(log: RunLog, git: Git) -> str | None:
    """Add one commit that reverts the run, and return it; None if nothing was left to revert."""
    state = log.state
    reconcile(log, git)
    if state.undone:
        raise UserError(f"Run {state.run} is already undone.", f"To bring it back: metaorch apply {state.run}")
    if state.applied and (later := state.applied.by):
        raise UserError(f"Run {state.run} was applied with run {later}.", f"Undo both with: metaorch undo {later}")
    if not state.applications:
        raise UserError(f"Run {state.run} was not applied, so there is nothing to undo.", "See: metaorch runs")
    head = git("rev-parse", "HEAD")
    applied = [each for each in reversed(state.applications) if git.is_ancestor(each.after, head)]
    if not applied:
        raise UserError(f"This branch does not have the commits of run {state.run}.", "Switch to the branch that has.")
    spans = " ".join(f"{each.before[:12]}..{each.after[:12]}" for each in applied)
    tree = git.tree(head)
    for each in applied:
        merge = git.merge(each.after, tree, each.before)
        if merge.conflicts:
            raise UserError(
                f"Later commits changed the same lines in {', '.join(merge.conflicts[:5])}; nothing was undone.",
                f"Revert by hand: git revert {spans}",
                exit_code=1,
            )
        tree = merge.tree
    new = None
    if tree != git.tree(head):
        message = f"Revert metaorch run {state.run}\n\nThis reverts {spans}.\n\nMetaorch-Undo: {state.run}\n"
        new = git.commit(tree, head, message)
        here = git.ask("symbolic-ref", "--quiet", "HEAD")
        if obstacle := checkout.move(git, here, head, new):
            raise UserError(f"Nothing was undone: {obstacle}", "Then run `metaorch undo` again.", exit_code=1)
    if state.has_work:
        _tell_brought_runs(log, git, ev.RunUndone(new or head))
        log.record(ev.RunUndone(new or head))
    return new
