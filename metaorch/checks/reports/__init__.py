"""Asking test runners for the result of each test, and reading what they wrote. One file a family of runners."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from metaorch.checks.reports import cargo, chains, ctest, go, jvm, node, python
from metaorch.checks.reports.base import Run
from metaorch.core.checks import CaseStatus, SuiteReport
from metaorch.host.worktrees import remove

__all__ = ["Run", "clear", "past_failures", "read", "readable", "refused", "request", "to_the_end", "unnoticed_failure"]

readable, refused = go.readable, node.refused
_OPTIONS = {
    r"\bgo test\b(?!.* -json\b)": "-json",
    r"-m unittest\b( discover\b)?+(?!.* -v\b)": "-v",
    r"\b(manage\.py|django|django-admin) test\b(?!.* (-v|--verbosity))": "-v 2",
    r"\bcargo test\b(?!.* --no-fail-fast\b)": "--no-fail-fast",
    r"\bmvnw?(?= )(?!.* (-fae|--fail-at-end)\b)": "--fail-at-end",
    r"(?<![\w.-])gradlew?(?= )(?!.* --continue\b)": "--continue",
}
# Beside a runner that did start, one that could not is like a module that cannot be loaded.
_STUCK = SuiteReport({"(a suite that could not start)": "unloadable"})
_STOPS_EARLY = re.compile(r" (--?failfast|--stop-on-failure)(?![^\s;&|)])")


def request(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Variables that make runners, however they are started, report into `folder`."""
    return python.request(folder, env.get("PYTEST_ADDOPTS", "")) | node.request(folder, env.get("NODE_OPTIONS", ""))


def to_the_end(command: str) -> str:
    """The line, made to name each test and to go on after a failure, since an old one would hide those after it."""
    for pattern, option in _OPTIONS.items():
        command = re.sub(pattern, rf"\g<0> {option}", command)
    command = re.sub(r"(-m unittest\b[^;&|]*) -f\b", r"\1", command)
    # Cargo names its test programs only at its usual verbosity.
    command = re.sub(r"(\bcargo test\b(?:(?! -- )[^;&|])*?) (--verbose|-v+|--quiet|-q)\b", r"\1", command)
    return chains.unchained(_STOPS_EARLY.sub("", python.to_the_end(command)))


def past_failures(line: str) -> str:
    """For a line that has failed: one that runs what make left undone, whose exit code means nothing. Or none."""
    further = re.sub(r"(?<![\w./-])make(?= (-\S+ )*(test|tests|check)\b)", "make -i", line)
    return further if further != line else ""


def clear(folder: Path) -> None:
    """Remove what runners wrote there."""
    for path in [*folder.glob("*.json"), *folder.glob("*.xml")]:
        remove(path)


def unnoticed_failure(output: str) -> int:
    """The exit code of a suite after which the line was made to go on."""
    return next(iter(chains.failures(output).values()), 0)


def read(run: Run) -> SuiteReport | None:
    """None where the exit code is all that is known. One command may start several runners."""
    found = [report for runner in (python, node, go, cargo, jvm, ctest) if (report := runner.read(run))]
    if not found:
        return None
    if any(report.started for report in found):
        found = [report if report.started else _STUCK for report in found]
    return SuiteReport(
        {test: outcome for report in found for test, outcome in report.outcomes.items()},
        {test: detail for report in found for test, detail in report.details.items()},
        dict(sum((Counter(report.unnamed) for report in found), Counter[CaseStatus]())),
        complete=all(report.complete for report in found),
        started=any(report.started for report in found),
    )
