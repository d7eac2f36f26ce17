"""Running the tip's tests, as they were written, against a candidate."""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from metaorch.agents.context import Context
from metaorch.core.checks import CheckResult, Subproject
from metaorch.core.findings import Finding
from metaorch.engine import app_guard
from metaorch.gates import named_tests, new_failures
from metaorch.gates.test_guard.exemptions import Exemptions
from metaorch.gates.test_guard.guard import Edits, Guard, still_owed
from metaorch.gates.test_guard.suite import Suite
from metaorch.host.git import Git
from metaorch.llm.prompts import say

# A commit and its parts; with a verdict, a failure which that one did not have is tried again.
Run = Callable[[str, tuple[Subproject, ...], CheckResult | None], Awaitable[CheckResult]]


@dataclass(frozen=True)
class Change:
    before: str
    after: str
    old: CheckResult
    new: CheckResult
    parts: tuple[Subproject, ...]  # those that it can break
    exempt: tuple[str, ...]


async def judge(ctx: Context, run: Run, change: Change) -> list[Finding]:
    """The failures that the change brings, in its own tests or else in the tip's."""
    if change.exempt:
        owed = await asyncio.to_thread(still_owed, ctx.git, change.before, change.old, change.new, change.exempt)
        change = replace(change, old=owed)
    return (
        await asyncio.to_thread(new_failures.of, ctx.git, change.before, change.after, change.old, change.new)
        or await check(ctx, run, change)
        or await app_guard.check(ctx, run, (change.before, change.after), (change.old, change.new), change.exempt)
    )


async def check(ctx: Context, run: Run, change: Change) -> list[Finding]:
    before, after, old, new = change.before, change.after, change.old, change.new
    tested = [step for step in old.steps if step.may_have_tested]
    if not tested:
        return []
    commands = {(step.part, step.toolchain): step.command for step in tested}
    lines = [(step.part, step.command) for step in tested]
    guard = await asyncio.to_thread(Guard, ctx.git, before, after, lines, change.exempt)
    folders = {part.path for part in change.parts}

    def as_on_tip(part: Subproject) -> Subproject:
        """The command is detected from files, so it too is the candidate's to change."""
        return (
            part
            if guard.may_change_runner
            else replace(part, test=commands.get((part.path, part.toolchain), part.test))
        )

    async def trial(start: str, edits: Edits, baseline: CheckResult | None) -> CheckResult:
        commit = await asyncio.to_thread(edited, ctx.git, start, before, edits)
        parts = [part for part in await asyncio.to_thread(ctx.checker.parts, commit) if part.path in folders]
        return await run(commit, tuple(as_on_tip(part) for part in parts if not part.gates), baseline)

    restored = None
    if guard.restored or any(as_on_tip(part) != part for part in change.parts):
        restored = await trial(after, guard.restored, old)
        if findings := await asyncio.to_thread(guard.broken, old, restored):
            edits = await asyncio.to_thread(guard.lenient)
            if edits == guard.restored:
                return findings
            still = await asyncio.to_thread(guard.broken, old, await trial(after, edits, old))
            if still:
                return findings
        if findings := await asyncio.to_thread(_bent, ctx, change, restored):
            return findings
    if findings := await asyncio.to_thread(guard.lost, old, new, restored):
        return findings
    if guard.steering and (canary := await asyncio.to_thread(guard.canary)):
        suspect = await trial(after, canary, None)
        if not all(step.failed for step in suspect.steps if step.gate == "tests"):
            return guard.blinded(await trial(before, canary, None), suspect)
    return []


def _bent(ctx: Context, change: Change, restored: CheckResult) -> list[Finding]:
    """Tests that were asked to pass, and that now do only because they were changed."""
    tasks, suite = list(ctx.state.tasks.values()), Suite(ctx.git, change.before)
    names = [*(test for task in tasks for test in task.task.must_pass), *named_tests.in_prose(ctx.state.request)]
    as_written, as_changed = named_tests.Ran(restored, suite), named_tests.Ran(change.new, suite)
    allowed = Exemptions(change.exempt, suite)
    bent = [
        test
        for name in dict.fromkeys(names)
        for test in as_written.failing(name)
        if as_changed.outcomes.get(test) != "failed"
        and as_written.outcomes[test] == "failed"
        and not allowed.test(test)
    ]
    return [
        Finding(named_tests.GATE, say("must_pass_bent", name=test), evidence=as_written.evidence([test]))
        for test in bent
    ]


def edited(git: Git, commit: str, tip: str, edits: Edits) -> str:
    """A scratch commit with these edits. A file that `tip` has keeps its mode there, so a link stays a link."""
    if not edits:
        return commit
    known, records, stored = git.files(tip), [], dict[str, str]()
    originals = git.blobs(known[path].blob for path in edits if path in known)
    for path, text in edits.items():
        entry = known.get(path)
        if text is None:
            records.append(f"0 {'0' * len(commit)}\t{path}")
        elif entry and text == originals.get(entry.blob, b"").decode("utf-8-sig", errors="surrogateescape"):
            records.append(f"{entry.mode} {entry.blob}\t{path}")
        else:
            if text not in stored:
                stored[text] = git("hash-object", "-w", "--stdin", stdin=text.encode(errors="surrogateescape"))
            records.append(f"{entry.mode if entry and entry.regular else '100644'} {stored[text]}\t{path}")
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        git("-c", "core.sparseCheckout=false", "read-tree", commit, env=env)
        lines = b"".join(os.fsencode(record) + b"\0" for record in records)
        git("update-index", "--replace", "-z", "--index-info", stdin=lines, env=env)
        return git.scratch_commit(git("write-tree", env=env), commit)
