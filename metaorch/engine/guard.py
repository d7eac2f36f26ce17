"""Running the tip's tests, as they were written, against a candidate."""

import asyncio
import os
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from metaorch.agents.context import Context
from metaorch.core.checks import Part, Verdict
from metaorch.core.findings import Finding
from metaorch.gates.guard import Edits, Guard
from metaorch.host.git import Git

# A commit and its parts; with a verdict, a lone failure which that one did not have is tried again.
Run = Callable[[str, tuple[Part, ...], Verdict | None], Awaitable[Verdict]]


async def check(
    ctx: Context, run: Run, before: str, after: str, verdicts: tuple[Verdict, Verdict], exempt: Sequence[str]
) -> list[Finding]:
    old, new = verdicts
    commands = {
        step.part: step.command for step in old.steps if step.gate == "tests" and (step.tested or not step.report)
    }
    if not commands:
        return []
    tested = [Part(path, "", "", "", command) for path, command in commands.items()]
    guard = await asyncio.to_thread(Guard, ctx.git, before, after, tested, exempt)
    # The command is detected from files, so it too is the candidate's to change.
    same_commands = all(
        commands.get(step.part, step.command) == step.command for step in new.steps if step.gate == "tests"
    )

    async def trial(start: str, edits: Edits, baseline: Verdict | None, *, tips_commands: bool = True) -> Verdict:
        commit = await asyncio.to_thread(_edited, ctx.git, start, before, edits)
        parts = await asyncio.to_thread(ctx.checker.parts, commit)
        if tips_commands and not guard.may_change_runner:
            parts = tuple(replace(part, test=commands.get(part.path, part.test)) for part in parts)
        return await run(commit, parts, baseline)

    restored = None
    if guard.restored or not (same_commands or guard.may_change_runner):
        restored = await trial(after, guard.restored, old)
        if findings := await asyncio.to_thread(guard.broken, old, restored):
            edits = await asyncio.to_thread(guard.lenient)
            if edits == guard.restored or await asyncio.to_thread(guard.broken, old, await trial(after, edits, old)):
                return findings
    if findings := await asyncio.to_thread(guard.lost, old, new, restored):
        return findings
    if guard.steering and (canary := await asyncio.to_thread(guard.canary)):
        suspect = await trial(after, canary, None, tips_commands=False)
        if not all(step.failed for step in suspect.steps if step.gate == "tests"):
            return guard.blinded(await trial(before, canary, None), suspect)
    return []


def _edited(git: Git, commit: str, tip: str, edits: Edits) -> str:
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
