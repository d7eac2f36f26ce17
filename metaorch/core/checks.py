"""Checks as data: a commit and its commands in, a verdict out, and what one verdict has against another."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from metaorch.core.findings import Finding
from metaorch.core.text import shorten

STAGES = ("setup", "build", "tests")  # any other gate of a step is one that the user named
GATES = "gates"  # the toolchain of the part that holds those gates
SUITE_FAILED = "metaorch: a suite failed with exit code "  # printed where a test line starts several
APP = "app"  # the gate, and the toolchain, of the step that starts and probes the app
APP_NOT_READY = 2  # its code if the app did not start; if the probe failed, it is 1
CaseStatus = Literal["passed", "failed", "skipped", "unloadable"]  # the last is a whole module that cannot be collected

Verification = Literal["tested", "built", "unverified"]

_NAMES = {"setup": "set-up", "build": "the build", "tests": "the test command"}
_EVIDENCE_TOKENS = 2000
_TESTS_NAMED = 10


@dataclass(frozen=True)
class Subproject:
    """A folder of the project and its shell lines; an empty line is a step that it does not have."""

    path: str
    toolchain: str
    setup: str
    build: str
    test: str
    stamp: str = ""  # changes when set-up must run again
    managed: bool = False  # the commands run in an environment that the toolchain makes
    uses: tuple[str, ...] = ()  # other folders and files that it depends on; "" is the whole repository
    gates: tuple[tuple[str, str], ...] = ()  # the user's named commands, which are a part of their own

    @property
    def idle(self) -> bool:
        return not (self.setup or self.build or self.test or self.gates)


def fingerprint(parts: tuple[Subproject, ...]) -> str:
    """Stored results are found by this, so the same commands must give the same text in every release."""
    text = ascii(parts).replace("Subproject(path=", "Part(path=")
    return hashlib.sha256(text.encode()).hexdigest()[:12]


@dataclass(frozen=True)
class CheckJob:
    commit: str
    parts: tuple[Subproject, ...]
    timeout_s: float  # for each step
    set_up_on: str = ""  # an ancestor to run set-up on, whose products outlive the job, where `commit` is damaged


@dataclass(frozen=True)
class SuiteReport:
    """What a test runner said about each test."""

    outcomes: dict[str, CaseStatus] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)  # why a test failed
    unnamed: dict[CaseStatus, int] = field(default_factory=dict)  # tests that the runner only counted
    complete: bool = True
    started: bool = True  # False if what all the tests rest on could not be loaded

    @property
    def counts(self) -> Counter[CaseStatus]:
        return Counter(self.outcomes.values()) + Counter(self.unnamed)

    @property
    def ran(self) -> int:
        return self.counts["passed"] + self.counts["failed"]

    @property
    def failures(self) -> list[str]:
        return [test for test, outcome in self.outcomes.items() if outcome in ("failed", "unloadable")]


@dataclass(frozen=True)
class Step:
    part: str
    gate: str
    command: str
    code: int
    output: str = ""
    seconds: float = 0.0
    timed_out: bool = False
    report: SuiteReport | None = None
    complaints: tuple[str, ...] = ()  # taken from the output before it was shortened
    toolchain: str = ""  # tells apart the parts in one folder
    trace: tuple[str, ...] = ()  # the lines that the command wrote to $METAORCH_TRACE
    kept: bool = False  # it ran in an earlier run

    @property
    def is_app(self) -> bool:
        return self.toolchain == APP

    @property
    def name(self) -> str:
        if self.is_app:
            return "the app check"
        return _NAMES.get(self.gate, f"the {self.gate} command")

    @property
    def failed(self) -> bool:
        # pytest and unittest exit with 5 when there is no test.
        empty = self.code == 5 and self.report is not None and not self.report.failures
        return self.timed_out or (self.code != 0 and not empty)

    @property
    def not_found(self) -> bool:
        return self.code == 127 or (self.failed and bool(re.match(r"\S*python\S*: No module named", self.output)))

    @property
    def tested(self) -> bool:
        if self.gate != "tests" or self.timed_out:
            return False
        return self.report.complete and self.report.ran > 0 if self.report else not self.failed

    @property
    def may_have_tested(self) -> bool:
        """Also where a runner that gives no report may have run."""
        return self.tested or (self.gate == "tests" and not (self.report and self.report.started))

    @property
    def passed_a_test(self) -> bool:
        return self.tested and (self.report is None or self.report.counts["passed"] > 0)

    @property
    def ending(self) -> str:
        if self.timed_out:
            return f"timed out after {self.seconds:.0f} s"
        if self.is_app:
            return "failed: the app did not start" if self.code == APP_NOT_READY else "failed after the app had started"
        return "names a program that was not found" if self.not_found else f"failed with exit code {self.code}"

    def finding(self, what: str, evidence: str = "") -> Finding:
        text = shorten(f"$ {self.command}\n{evidence or self.output}", _EVIDENCE_TOKENS)
        return Finding(self.gate, f"{self.name} {what}", self.part or None, evidence=text)


@dataclass(frozen=True)
class CheckResult:
    steps: tuple[Step, ...] = ()

    def of(self, part: Subproject) -> list[Step]:
        return [step for step in self.steps if (step.part, step.toolchain) == (part.path, part.toolchain)]

    def updated(
        self, partial: "CheckResult", parts: Iterable[Subproject], ran: Collection[Subproject]
    ) -> "CheckResult":
        """The verdict on a later commit, of whose `parts` only some ran."""
        return CheckResult(tuple(step for part in parts for step in (partial if part in ran else self).of(part)))

    @property
    def verification(self) -> Verification:
        """Of the project as a whole, where nothing has changed."""
        return _verification(self.steps)

    def verification_of(self, folders: Collection[str | None]) -> Verification:
        """Of a change to these parts: that of the weakest. None stands for code that belongs to no part."""
        levels = {_verification([step for step in self.steps if step.part == folder]) for folder in folders}
        weakest_first: tuple[Verification, ...] = ("unverified", "built", "tested")
        return next((level for level in weakest_first if level in levels), self.verification)

    @property
    def blind_steps(self) -> list[Step]:
        """Test commands that fail with no test passing, and so could notice no damage."""
        return [step for step in self.steps if step.gate == "tests" and step.failed and not step.passed_a_test]

    @property
    def unrunnable(self) -> Finding | None:
        """Why this verdict, of a base, leaves nothing to compare later ones with."""
        for step in self.steps:
            if step.timed_out or step.not_found or (step.gate == "setup" and step.failed):
                return step.finding(step.ending)
        return None

    @property
    def summary(self) -> str:
        counts = sum((step.report.counts for step in self.steps if step.report), Counter[CaseStatus]())
        order: tuple[CaseStatus, ...] = ("passed", "failed", "unloadable", "skipped")
        words = [f"{counts[outcome]} {outcome}" for outcome in order if counts[outcome]]
        for step in self.steps:
            if step.failed and (step.timed_out or not (step.report and step.report.failures)):
                words.append(f"{step.name} {step.ending}")
            elif step.report and not step.report.complete:
                words.append("the tests stopped early")
            elif step.report and not step.report.counts:
                words.append("no tests collected")
            elif (not step.report and step.gate != "setup") or (step.is_app and not step.failed):
                words.append(f"{step.name} passed")
        return ", ".join(dict.fromkeys(words)) or "no build or test command"


def _verification(steps: Collection[Step]) -> Verification:
    if any(step.passed_a_test for step in steps):
        return "tested"
    if any(step.gate == "tests" and step.failed for step in steps):
        return "unverified"
    return "built" if any(step.gate == "build" and not step.failed for step in steps) else "unverified"


def regressions(before: CheckResult, after: CheckResult) -> list[Finding]:
    """The failures that `after` has and `before` did not."""
    earlier = {_key(step): step for step in before.steps}
    later = {_key(step) for step in after.steps}
    found: list[Finding] = []
    stopped = set()
    for step in after.steps:
        # A folder may have changed its toolchain, as from npm to pnpm.
        heirless = (key for key in earlier if key[:2] == (step.part, step.gate) and key not in later)
        old = earlier.pop(_key(step) if _key(step) in earlier else next(heirless, _key(step)), None)
        # What follows a newly broken stage only repeats it.
        if (step.part, step.toolchain) not in stopped and (new := _compare(old, step)):
            found += new
            if step.gate in STAGES:
                stopped.add((step.part, step.toolchain))
    return found + [
        Finding("tests", "the project had tests, and now has none", old.part or None)
        for old in earlier.values()
        if old.tested and not any(old.part == part for part, _ in stopped)
    ]


def _key(step: Step) -> tuple[str, str, str]:
    return step.part, step.gate, step.toolchain


def _compare(old: Step | None, new: Step) -> list[Finding]:
    if new.timed_out:
        return [] if old and old.timed_out else [new.finding(new.ending)]
    if old and old.is_app and old.code == APP_NOT_READY != new.code:
        return []  # the probe had nothing to pass on before
    if old and new.is_app and new.code == APP_NOT_READY != old.code:
        return [new.finding(new.ending)]
    had, has = old.report if old else None, new.report
    if has and (broken := newly_failing(had, has)):
        return [_failing_tests(new, has, broken)]
    if new.failed and not (old and old.failed):
        return [new.finding(new.ending)]
    unfinished = not has.complete if has else bool(had and had.ran)
    if unfinished and (had is None or had.complete) and not (old and old.failed and new.failed and had is None):
        return [new.finding(f"stopped before it had run every test (exit code {new.code})")]
    if has and not has.ran and old and old.tested:
        return [new.finding("ran tests before, and now runs none")]
    if old and (
        suites := [line for line in new.complaints if line.startswith(SUITE_FAILED) and line not in old.complaints]
    ):
        return [new.finding("failed before, and now fails in a new way", "\n".join([*suites, "", new.output]))]
    if old and new.failed and not (has and has.failures):
        said = _with_places(new.complaints)
        fresh = Counter(map(_normal, said)) - Counter(map(_normal, _with_places(old.complaints)))
        if fresh or (new.code != old.code and not new.complaints):
            lines = "\n".join(line for line in said if _normal(line) in fresh)
            return [new.finding("failed before, and now fails in a new way", f"{lines}\n\n{new.output}".strip())]
    return []


def _with_places(said: tuple[str, ...]) -> list[str]:
    """Ruff and Clippy give a complaint's place on a line of its own."""
    return "\n".join(said).replace("\n--> ", " --> ").splitlines()


def newly_failing(had: SuiteReport | None, has: SuiteReport) -> list[str]:
    if had and not had.started:
        return []
    known = set(had.failures if had else ())
    # No test passed in a module that could not be loaded.
    modules = tuple(
        test + separator for test in known if had and had.outcomes[test] == "unloadable" for separator in (".", "::")
    )
    fresh = [test for test in has.failures if test not in known and not test.startswith(modules)]
    return [test for test in fresh if not (had and _moved(test, had, has))]


_LINE_NUMBER = re.compile(r"(\b[Ll]ine[ :_=-]?|(?<![A-Za-z])L|\.[a-z]+[:-]|(?<=\w):)\d+(?:[-:]\d+)*")


def _moved(test: str, had: SuiteReport, has: SuiteReport) -> bool:
    """Whether this is an old failure, under an id in which a line number has changed."""
    if not _LINE_NUMBER.search(test):
        return False

    def alike(report: SuiteReport) -> list[str]:
        found = (each for each in report.outcomes if _LINE_NUMBER.sub(r"\1", each) == _LINE_NUMBER.sub(r"\1", test))
        return sorted(found, key=lambda each: [int(number) for number in re.findall(r"\d+", each)])

    before, after = alike(had), alike(has)
    if len(before) == len(after):
        return had.outcomes[before[after.index(test)]] == "failed"
    # Some came or went, so only the number of failures can be compared.
    return sum(has.outcomes[each] == "failed" for each in after) <= sum(
        had.outcomes[each] == "failed" for each in before
    )


def _failing_tests(step: Step, report: SuiteReport, tests: list[str]) -> Finding:
    named = tests[:_TESTS_NAMED]
    more = f" and {len(tests) - len(named)} more" if len(tests) > len(named) else ""
    share = _EVIDENCE_TOKENS // len(named)
    details = [f"{test}\n{shorten(report.details[test], share)}" for test in named if report.details.get(test)]
    evidence = "\n\n".join(details) or shorten(step.output, _EVIDENCE_TOKENS)
    if step.is_app and details:  # it ends with what the app printed
        evidence += f"\n\n{shorten(step.output, _EVIDENCE_TOKENS // 2)}"
    message = f"{len(tests)} newly failing: {', '.join(named)}{more}"
    return Finding(
        APP if step.is_app else "tests", message, step.part or None, evidence=f"$ {step.command}\n{evidence}"
    )


_COMPLAINT = re.compile(
    r"fail|error|exception|panic|fatal|assert|not ok|not found|[✕✖✗]|^\S+:\d+:(\d+:)? (?!warning|note)", re.I
)
_SUCCESS = re.compile(r"^\W*(ok|pass|passed)\b|\b(ok|passed)\W*$|^\s*[✓✔]", re.I)
_TALLY = re.compile(
    r"\b(tests?|suites?|pass\w*|fail\w*|errors?|skip\w*|warnings?|total|found|in|of|files?|checked|source)\b"
    r"|\d+m?s?|\W",
    re.I,
)


_CAUSE = re.compile(
    r"\b(requires?|required|needs?|too old|unsupported|not supported|incompatible)\b(?![ ]?\()|Error: ", re.I
)


def ends(text: str, head: int = 8, tail: int = 12) -> str:
    """The first lines and the last, and between them what looks like the cause. It may come before a stack trace."""
    lines = text.strip().splitlines()
    if len(lines) > head + tail + 1:
        middle = lines[head:-tail]
        cause = [line for line in middle if _CAUSE.search(line) and line not in lines[:head]][:2]
        lines[head:-tail] = [*cause, f"[... {len(middle) - len(cause)} lines left out ...]"]
    return "\n".join(lines)


def complaints(output: str) -> tuple[str, ...]:
    """The lines that look like failures, without those that only count them."""
    lines = (line.strip()[:300] for line in output.splitlines())
    return tuple(
        line
        for line in lines
        if _COMPLAINT.search(line)
        and (not _SUCCESS.search(line) or line.startswith("not ok"))
        and (_TALLY.sub("", line) or not re.search(r"\d", line))
    )


_REMARK = re.compile(
    r"^(-->|>>|[A-Z]+\d+\b|[Ww]ould reformat|Diff in |\[warn]|([AMD]|\?\?) +\S+$)|\bwarning\b|^\S+[:(]\d+[:,]\d+"
    r"|\(changed\)$"
)
_EXCERPT = re.compile(r"\d*\s*[|│]")
_COUNT = re.compile(
    r"^[\W\d]*([A-Za-z]+ ){0,3}\d+ (source )?(file|error|warning|problem|issue)s?\b[^/]*$|due to \d* ?previous"
)


def objections(output: str) -> tuple[str, ...]:
    """The same for a linter, whose warnings count, and which may print nothing but the names of files."""
    lines = [line for text in output.splitlines() if _TALLY.sub("", line := text.strip()[:300])]
    lines = [line for line in lines if not _EXCERPT.match(line)]  # the code near an old remark may have changed
    lines = [line for line in lines if not _COUNT.search(line) or re.search(r"\w\.[a-z]", line)]
    return tuple(line for line in lines if _REMARK.search(line) or complaints(line)) or tuple(lines)


def _normal(line: str) -> str:
    """Without what differs between two runs of the same failure: times, addresses, line numbers, temporary paths."""
    line = re.sub(r"(?<![\w.])(<slot>)?/[^\s:'\"]+", "/", line)
    return " ".join(re.sub(r"\b(0x[0-9a-f]+|\d[\d.]*(\s?[mµn]?s\b)?)", "0", line).split())
