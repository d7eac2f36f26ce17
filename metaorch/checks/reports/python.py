"""pytest's JUnit file, and what unittest prints."""

import re
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from metaorch.checks.reports import chains
from metaorch.checks.reports.base import DETAIL_TOKENS, Results, Run, own
from metaorch.core.checks import CaseStatus, SuiteReport
from metaorch.core.text import shorten

_FILE = f"pytest-${chains.NUMBER}.xml"  # pytest fills it in
_OWN_REPORT = re.compile(r"--junit-?xml[= ]['\"]?([^\s'\"]+)")
_STOP_EARLY = re.compile(r"\bpytest\s([^;&|\n]*\s)?(-[qvsl]*x[qvsl]*|--exitfirst|--maxfail[= ]\d+)(?![^\s;&|])")
_PYTEST_ENDED = re.compile(r"\b(passed|failed|skipped|errors?|deselected|no tests ran)\b.* in [\d.]+s")
_PYTEST_CUT_SHORT = re.compile(r"^!+ (_pytest\.outcomes\.Exit|KeyboardInterrupt|stopping after)|^INTERNALERROR>", re.M)
_UNITTEST_END = re.compile(r"^Ran (\d+) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(.*)", re.M)
_UNITTEST_FAILURE = re.compile(
    r"^={70}\n(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \((\S+)\)([^\n]*)\n(.*?)(?=^={70}$|^-{70}\nRan |\Z)", re.M | re.S
)
# What a test prints comes between its name and its "ok", so one that began has passed unless it is said otherwise.
_UNITTEST_BEGAN = re.compile(
    r"^(?!setUp|tearDown)(\w+) \(([\w.]+)\)(?:\n.*?)?? \.\.\. (skipped |expected failure)?", re.M
)


def request(folder: Path, options: str) -> dict[str, str]:
    ours = f"--junitxml={shlex.quote(str(folder / _FILE))} --continue-on-collection-errors --maxfail=0"
    return {"PYTEST_ADDOPTS": f"{options} {ours}".strip(), chains.NUMBER: ""}


def to_the_end(command: str) -> str:
    """The line with pytest's -x undone, since an old failure would hide every test after it."""
    return _STOP_EARLY.sub(r"\g<0> --maxfail=0", command)


def read(run: Run) -> SuiteReport | None:
    command, output = run.command, run.output
    named = [run.source / name for name in _OWN_REPORT.findall(command)]
    files = own(run.reports.glob("pytest-*.xml"), run.reports) + own(named, run.source)
    found = [_junit(file, complete=not _PYTEST_CUT_SHORT.search(output[-4000:])) for file in files]
    # What pytest's own tests print may look like unittest's.
    if _UNITTEST_END.search(output) and (not files or re.search(r"unittest|(django|manage\.py) test", command)):
        found.append(_unittest(output))
    if found:
        return _together(found)
    if "ImportError while loading conftest" in output:
        return SuiteReport(complete=False, started=False)
    if re.search(r"(^|[\s/])pytest(\s|$)|-m unittest\b", command) and not _PYTEST_ENDED.search(output):
        return SuiteReport(complete=False)
    return None


def _together(reports: list[SuiteReport]) -> SuiteReport:
    results = Results()
    for report in reports:
        for test, outcome in report.outcomes.items():
            results.add(test, outcome, report.details.get(test, ""))
    results.complete = all(report.complete for report in reports)
    return replace(results.report(), unnamed=reports[-1].unnamed)


def _junit(path: Path, complete: bool) -> SuiteReport:
    try:
        cases = ElementTree.parse(path).iter("testcase")
    except ElementTree.ParseError:
        return SuiteReport(complete=False)
    outcomes: dict[str, CaseStatus] = {}
    details = {}
    for case in cases:
        test = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        problem = next((child for child in case if child.tag in ("failure", "error")), None)
        if problem is not None:
            outcomes[test] = "unloadable" if problem.get("message") == "collection failure" else "failed"
            details[test] = shorten(problem.text or problem.get("message", ""), DETAIL_TOKENS)
        elif test:
            outcomes.setdefault(test, "passed" if case.find("skipped") is None else "skipped")
    return SuiteReport(outcomes, details, complete=complete)


def _unittest(output: str) -> SuiteReport:
    def name(method: str, place: str) -> str:
        return place if place.endswith(f".{method}") else f"{place}.{method}"

    outcomes: dict[str, CaseStatus] = {
        name(method, place): "skipped" if skip else "passed"
        for method, place, skip in _UNITTEST_BEGAN.findall(output)
        if "_FailedTest" not in place
    }
    counted = set(outcomes)
    details = {}
    for method, place, subtest, trace in _UNITTEST_FAILURE.findall(output):
        unloadable = "_FailedTest" in place
        test = method if unloadable else name(method, place) + subtest
        outcomes[test] = "unloadable" if unloadable else "failed"
        if subtest:
            outcomes.pop(name(method, place), None)
        details[test] = shorten(trace.strip("-\n"), DETAIL_TOKENS)
        if not method.startswith(("setUp", "tearDown")):
            counted.add(name(method, place))
    ends = _UNITTEST_END.findall(output)
    skipped = sum(int(count) for _, rest in ends for count in re.findall(r"(?:skipped|expected failures)=(\d+)", rest))
    skipped -= sum(outcome == "skipped" for outcome in outcomes.values())
    passed = sum(int(count) for count, _ in ends) - skipped - len(counted)
    return SuiteReport(outcomes, details, dict(+Counter[CaseStatus]({"passed": passed, "skipped": skipped})))
