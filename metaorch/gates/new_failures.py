"""The failures that a change answers for."""

from metaorch.core.checks import CheckResult, regressions
from metaorch.core.findings import Finding
from metaorch.gates import named_tests
from metaorch.gates.test_guard.suite import Suite
from metaorch.host.git import Git
from metaorch.llm.prompts import say

_NAMED = 10


def of(git: Git, before: str, after: str, old: CheckResult, new: CheckResult) -> list[Finding]:
    """Blocking. `old` and `new` are the verdicts on `before` and `after`."""
    return regressions(old, new) or _in_added_tests(git, before, after, old, new)


def _in_added_tests(git: Git, before: str, after: str, old: CheckResult, new: CheckResult) -> list[Finding]:
    """Tests that could not be loaded before the change are excused, but not those that it adds beside them."""
    reports = [step.report for step in old.steps if step.report]
    if all(report.started and not report.counts["unloadable"] for report in reports):
        return []
    had, suite = Suite(git, before).cases, Suite(git, after)
    moved = {name for path, cases in had.items() for name in cases if name not in suite.cases.get(path, {})}
    ran = named_tests.Ran(new, suite)
    known = {test for report in reports for test in report.failures}
    failing: dict[str, None] = {}
    for path, cases in suite.cases.items():
        added = [name for name in cases if name not in had.get(path, {}) and name not in moved]
        for name in added:
            failing |= {test: None for test, outcome in ran.named(f"{path}::{name}").items() if outcome == "failed"}
        if added:
            unloadable = (test for test, outcome in ran.named(path).items() if outcome == "unloadable")
            failing |= {test: None for test in unloadable if test not in known}
    message = say("new_tests_fail", names=", ".join(list(failing)[:_NAMED]))
    return [Finding("tests", message, evidence=ran.evidence(list(failing)))] if failing else []
