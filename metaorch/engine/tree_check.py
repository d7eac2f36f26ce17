"""The gates and the project's checks on the user's working tree, with no run and no model."""

import asyncio
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from metaorch.checks.checker import Checker
from metaorch.core.checks import CheckResult, ends
from metaorch.core.config import Config
from metaorch.core.errors import UserError
from metaorch.core.proof import Proof
from metaorch.core.results import Check
from metaorch.engine import working_tree
from metaorch.gates import new_failures, pipeline
from metaorch.gates.proof import answers, measure, purpose
from metaorch.gates.proof.changes import Change
from metaorch.host import sandbox, settings
from metaorch.host.folders import Folders
from metaorch.host.git import Git
from metaorch.host.worktrees import Pool

_EVIDENCE_LINES = 30


def run(found: Folders, base: str, *, static: bool, flags: Mapping[str, Any], proof: bool = False) -> Check:
    if static and proof:
        raise UserError("--proof runs the tests, which --static forbids.", "Pass only one of them.")
    with working_tree.opened(found) as (git, index, tree):
        before = git.resolve(base)
        if before is None and base != "HEAD":
            raise UserError(f"--base: {base!r} is not a commit here.", "Name a branch, tag or commit that is fetched.")
        before = before or working_tree.commit(git, git("mktree"))  # before the first commit, everything is new
        gated = pipeline.run(pipeline.TREE, pipeline.Subject(git, index, before, tree), keep_going=True)
        findings, summary = list(gated.findings), "The project's checks were not run."
        measured = Proof("not_needed")
        if not static and git.tree(before) != tree:
            config, after = settings.load(found, flags), working_tree.commit(git, tree)
            old, new = working_tree.verdicts(found, config, before, after)
            findings += new_failures.of(git, before, after, old, new)
            summary = f"Checks: {new.summary}."
            if old.unrunnable and (problem := new.unrunnable):
                summary = f"The project's checks cannot run, on {base} either: {problem.message}"
                if not findings:
                    evidence = ends(problem.evidence, tail=_EVIDENCE_LINES)
                    raise UserError(f"{summary}\n{evidence}".strip(), "Set them under [checks], or pass --static.")
            if proof:
                measured = _proof(found, config, (before, after), old, new)
                findings += measured.findings
    document = {"ok": not findings, "findings": [asdict(each) for each in findings]}
    return Check(document | ({"proof": measured.document()} if proof else {}), list(gated.passed), summary)


def _proof(found: Folders, config: Config, span: tuple[str, str], old: CheckResult, new: CheckResult) -> Proof:
    git = Git(found.root)
    if not measure.is_needed(change := Change(git, *span)):
        return Proof("not_needed")
    checker = Checker(git, Pool(found), sandbox.choose(config.sandbox, found), config.checks)
    checker.book.recipe = checker.book.in_force(checker.page(span[0]))
    subject = measure.Subject(git, *span, change, checker.reached(*span)[1], old, new, _purpose(git, *span))
    measured = asyncio.run(measure.measure(subject, checker.run, config.run.proof_seconds))
    return answers.applied(measured.proof, git, span[1])


def _purpose(git: Git, before: str, after: str) -> purpose.Purpose:
    """`after` holds the working tree. Uncommitted work has no subject line."""
    head = git.resolve("HEAD")
    subjects = git("log", "--no-merges", "--format=%s", f"{before}..{head}").splitlines() if head else []
    return purpose.of(subjects if head and git.tree(head) == git.tree(after) else [*subjects, ""])
