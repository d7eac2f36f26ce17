"""Telling a test that fails from one that fails now and then."""

from dataclasses import replace

from metaorch.core.checks import Step, Verdict, regressions


def lone_failure(before: Verdict, after: Verdict) -> str | None:
    """The part in which one test, or a command that names none, is all that newly fails."""
    findings = regressions(before, after)
    if len(findings) != 1 or findings[0].gate != "tests":
        return None
    part = findings[0].path or ""
    old, new = (next((s for s in each.steps if (s.part, s.gate) == (part, "tests")), None) for each in (before, after))
    if not new or not new.failed or new.timed_out:
        return None
    return part if not new.report or len(set(_failures(new)) - set(_failures(old))) == 1 else None


def failing_parts(verdict: Verdict) -> set[str]:
    return {step.part for step in verdict.steps if step.gate == "tests" and step.failed and not step.timed_out}


def settle(first: Verdict, second: Verdict) -> tuple[Verdict, tuple[str, ...]]:
    """Of two runs of one tree: a verdict in which only what failed twice fails, and what failed once."""
    again = {step.part: step for step in second.steps if step.gate == "tests" and not step.timed_out}
    steps, flaky = [], []
    for step in first.steps:
        other = again.get(step.part) if step.gate == "tests" and step.failed else None
        if other and other.tested and not other.failed and not _failures(other):
            flaky += _failures(step) or [step.command]
            step = other
        elif other and other.tested and other.report and step.report and step.report.complete:
            # A runner that names only failures says nothing of a test that passed.
            silent = "passed" if other.report.unnamed and not _cut_short(other) else None
            passed = [test for test in _failures(step) if other.report.outcomes.get(test, silent) == "passed"]
            flaky += passed
            report = replace(step.report, outcomes=step.report.outcomes | dict.fromkeys(passed, "passed"))
            step = replace(step, report=report, code=0 if passed and not report.failures else step.code)
        steps.append(step)
    return replace(first, steps=tuple(steps)), tuple(flaky)


def _failures(step: Step | None) -> list[str]:
    return step.report.failures if step and step.report else []


def _cut_short(step: Step) -> bool:
    return bool(step.report and "unloadable" in step.report.outcomes.values())
