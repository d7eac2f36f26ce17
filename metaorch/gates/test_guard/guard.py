"""The test guard's rules: what to put back as it was on the tip, and what the results then prove."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from metaorch.core.checks import CaseStatus, CheckResult, Step, SuiteReport, regressions
from metaorch.core.findings import Finding
from metaorch.gates.test_guard.exemptions import Exemptions, declaration, family, homes
from metaorch.gates.test_guard.runner import Runner
from metaorch.gates.test_guard.suite import INLINE, Suite, declared, is_skipped
from metaorch.host.git import Git
from metaorch.llm.prompts import table

Edits = dict[str, str | None]  # new text by path; None removes the file

GATE = "test-guard"
_NAMED = 10
# What lets one test file reach into the others. Finding it only costs a run.
_MEDDLING = re.compile(
    r"^setattr\(|\bsys\.modules\b|\b(?:_pytest|load_tests|pytest_plugins|os\._exit|atexit)\b"
    r"|^\S.*\bpatch\b.*\.start\(\)|^func (?:TestMain|init)\(",
    re.M,
)
_PATCH = re.compile(r"^[ \t]*(\w+)(?:\.\w+)+ *=(?!=)", re.M)
_FAILING_PYTHON = """import unittest


class TestCanary(unittest.TestCase):
    def test_canary(self):
        self.assertEqual(1, 2)


if __name__ == "__main__":
    unittest.main()
"""
_FAILING_ANYWHERE = "exit 1\n)(\n"


class Guard:
    """One task's change, or that of several tasks that have no exemptions."""

    def __init__(
        self, git: Git, before: str, after: str, commands: Iterable[tuple[str, str]], exempt: Iterable[str]
    ) -> None:
        self._tip, self._candidate = tip, candidate = Suite(git, before), Suite(git, after)
        self._exempt = Exemptions(exempt, tip)
        self._runner = runner = Runner(tip, commands)
        self._changed = [path for path in sorted({*tip.files, *candidate.files}) if self._differs(path)]
        self.restored: Edits = {}
        self.steering: list[str] = []  # changed files that have a say in how tests run
        harmless = []
        for path in self._changed:
            if self._exempt.file(path):
                continue
            if runner.owns(path) or tip.holds(path):
                self.restored[path] = tip.text(path) if path in tip.files else None
            elif path not in tip.files and candidate.holds(path):
                if self._meddles(path):
                    self.restored[path] = None
                else:
                    harmless.append(path)
                    continue
            elif (text := runner.taken_back(path, candidate)) is not None:
                self.restored[path] = text
            elif path.endswith(".rs") and (text := self._with_inline_tests(path)):
                self.restored[path] = text
                continue
            if (path in self.restored and self._steers(path)) or runner.heeds(path):
                self.steering.append(path)
        self._touched = list(self.restored)
        exempted = [path for path in self._changed if self._exempt.file(path)]
        self.may_change_runner = any(not (tip.holds(path) or candidate.holds(path)) for path in exempted)
        # New tests may need what is taken back; but an exempt file, which stays, may need the new files.
        # So may a build that lists its tests.
        self._lists = [path for path in self._changed if path.endswith("CMakeLists.txt") and path not in self.restored]
        if self.restored and not exempted and not self._lists:
            self.restored |= dict.fromkeys(harmless)

    def lenient(self) -> Edits:
        """`restored`, but for files in which the only tests that changed are exempt.

        An exempt test can keep its whole file from loading, and some runners do not say which test failed.
        Or else with the tip's build, since the candidate's may list tests that the tip's files do not hold.
        """
        kept = []
        for path in self.restored.keys() & self._tip.cases.keys() if self._exempt else ():
            old, new = self._tip.cases[path], declared(self._candidate.text(path))
            altered = [name for name in old if old[name] != new.get(name)]
            if altered and all(self._exempt.case(path, name) for name in altered):
                kept.append(path)
        if kept:
            return {path: self.restored[path] for path in self._touched if path not in kept}
        return self.restored | {path: self._tip.text(path) for path in self._lists if path in self._tip.files}

    def canary(self) -> Edits:
        """Every test file replaced by one that fails. A runner that passes these reports nothing."""
        scripts = (path for path in self._tip.files if path.endswith(".sh") and self._tip.holds(path))
        code = sorted({*self._tip.cases, *self._candidate.cases, *scripts} - {*self.steering})
        return {path: _FAILING_PYTHON if path.endswith(".py") else _FAILING_ANYWHERE for path in code}

    def blinded(self, honest: CheckResult, suspect: CheckResult) -> list[Finding]:
        """From the canary's verdicts under the tip's runner and under the candidate's."""
        heirs = [_heir(honest, step, suspect) for step in honest.steps if step.gate == "tests" and step.failed]
        missed = any(step and not step.failed for step in heirs)
        return [_finding("blinded", self.steering[0], files=_some(self.steering))] if missed else []

    def lost(self, old: CheckResult, new: CheckResult, restored: CheckResult | None = None) -> list[Finding]:
        """Tests that passed, and that the candidate no longer runs."""
        gone: list[str] = []
        for before, after in _pairs(old, new):
            had, has = before.report, after.report
            if had and has:
                heir = _heir(old, before, restored) if restored else None
                gone += self._missing(had, has, heir.report if heir else None)
            if not had or had.unnamed.get("passed"):
                gone += self._undeclared(before)
                if had and has and not gone and (short := self._short(had, has)):
                    return [short]
        return self._about("lost", gone)

    def broken(self, old: CheckResult, restored: CheckResult) -> list[Finding]:
        """From the verdict on the candidate with the tip's tests."""
        for step in restored.steps:
            if step.gate == "setup" and step.failed:
                return [self._unnamed(step.finding(step.ending))]
        for before, after in _pairs(old, restored):
            had, has = before.report, after.report
            if has and has.failures:
                excused: dict[str, CaseStatus] = {
                    test: "passed" for test in has.failures if self._excused(test, had, has)
                }
                has = replace(has, outcomes=has.outcomes | excused)
                explained = had is None or excused.keys() - had.failures  # why a suite fails that did not before
                complaints = before.complaints if explained else after.complaints
                after = replace(after, report=has, code=after.code if has.failures else 0, complaints=complaints)
            if found := regressions(CheckResult((before,)), CheckResult((after,))):
                failing = [test for test in has.failures if not had or test not in had.failures] if has else []
                return self._about("broken", failing, found[0].evidence) or [self._unnamed(found[0])]
            if had and has and (gone := list(self._missing(had, has, None))):
                return self._about("broken", gone, after.output)
        return []

    def _differs(self, path: str) -> bool:
        return self._tip.files.get(path) != self._candidate.files.get(path)

    def _meddles(self, path: str) -> bool:
        old, new = self._tip.text(path), self._candidate.text(path)
        if path.endswith("/__init__.py"):
            return bool(new.strip())
        return path.endswith((".py", ".go")) and _meddling(new) > _meddling(old)

    def _steers(self, path: str) -> bool:
        among_tests = self._tip.holds(path) or self._candidate.holds(path)
        return not among_tests or self._meddles(path) or (self._runner.owns(path) and not self._tip.cases.get(path))

    def _with_inline_tests(self, path: str) -> str | None:
        source = self._candidate.text(path)
        old, new = INLINE.findall(self._tip.text(path)), INLINE.findall(source)
        return "\n".join([INLINE.sub("", source), *old, ""]) if old and source and old != new else None

    def _excused(self, test: str, had: SuiteReport | None, has: SuiteReport) -> bool:
        """Whether this failure is of a test that the task may change, or of one that never passed."""
        if had and test in had.failures:
            return True
        files = homes(self._tip, test)
        if has.outcomes[test] == "unloadable":
            return all(map(self._exempt.file, files)) if files else self._is_new(test)
        if self._exempt.test(test):
            return True
        if had and not had.unnamed.get("passed"):
            return had.outcomes.get(test) != "passed"
        names = ((path, declaration(self._tip, path, test)) for path in files)
        return self._is_new(test) or any(name and is_skipped(self._tip.cases[path][name]) for path, name in names)

    def _is_new(self, test: str) -> bool:
        files = homes(self._candidate, test)
        return bool(files) and not any(path in self._tip.files or path in self.restored for path in files)

    def _missing(self, had: SuiteReport, has: SuiteReport, proof: SuiteReport | None) -> Iterator[str]:
        before, after = _count(had, "passed"), _count(has, "passed")
        skipped = _count(has, "skipped") - _count(had, "skipped")
        proven = _count(proof, "passed") if proof else Counter()
        for test in before - after:
            if skipped[test] or proven[test] > after[test]:
                hidden = True
            else:  # cases that are made from the product's own data come and go with it
                hidden = not after[test] and any(declaration(self._tip, path, test) for path in homes(self._tip, test))
            if hidden and not self._exempt.test(test):
                yield test

    def _undeclared(self, step: Step) -> Iterator[str]:
        """Where the runner does not name the tests that pass, the source has to say which are gone."""
        if step.failed and not step.report:
            return
        failing = {family(test).rpartition(".")[2] for test in step.report.failures} if step.report else set()
        for path in self._changed:
            if path.startswith(step.part) and (path in self.restored or path.endswith(".rs")):
                new = declared(self._candidate.text(path))
                for name, source in self._tip.cases.get(path, {}).items():
                    runs = name in new and not is_skipped(new[name])
                    if not (runs or is_skipped(source) or name in failing or self._exempt.case(path, name)):
                        yield f"{path}::{name}"

    def _short(self, had: SuiteReport, has: SuiteReport) -> Finding | None:
        before, after = had.counts["passed"], has.counts["passed"]
        # Doctests come and go with the product, but they are not skipped by it.
        suspect = self._touched or has.counts["skipped"] > had.counts["skipped"]
        if after >= before or self._exempt or not suspect:
            return None
        return _finding("fewer", next(iter(self._touched), None), before=before, after=after)

    def _about(self, key: str, tests: list[str], evidence: str = "") -> list[Finding]:
        """One finding for each file, so that a worker can ask for all that it needs at once."""
        by_file: dict[str | None, list[str]] = {}
        for test in tests:
            by_file.setdefault(next(iter(homes(self._tip, test) or self._touched), None), []).append(test)
        return [
            _finding(key, path, "" if number else evidence, tests=_some(by_file[path]))
            for number, path in enumerate(list(by_file)[:_NAMED])
        ]

    def _unnamed(self, cause: Finding) -> Finding:
        files = _some(self._touched) or "the test command"
        return _finding("broken_unnamed", next(iter(self._touched), None), cause.evidence, files=files)


def still_owed(git: Git, before: str, old: CheckResult, new: CheckResult, exempt: Iterable[str]) -> CheckResult:
    """`old`, without the tests of parts that run none now and had only exempt ones, as when a part is removed."""
    silenced = {step.part for step in old.steps if step.tested} - {step.part for step in new.steps if step.tested}
    if not silenced:
        return old
    tip = Suite(git, before)
    exemptions, folders = Exemptions(exempt, tip), {step.part for step in old.steps}

    def home(path: str) -> str | None:
        return max((each for each in folders if not each or path.startswith(f"{each}/")), key=len, default=None)

    def released(part: str) -> bool:
        files = [path for path in tip.files if home(path) == part]
        return all(map(exemptions.file, [path for path in files if path in tip.cases] or files))

    gone = set(filter(released, silenced))
    return CheckResult(tuple(step for step in old.steps if step.gate != "tests" or step.part not in gone))


def _meddling(source: str) -> int:
    imported = {word for line in re.findall(r"\bimport (.*)", source) for word in re.findall(r"\w+", line)}
    return len(_MEDDLING.findall(source)) + sum(name in imported for name in _PATCH.findall(source))


def _pairs(old: CheckResult, new: CheckResult) -> Iterator[tuple[Step, Step]]:
    for before in old.steps:
        if before.may_have_tested and (after := _heir(old, before, new)):
            yield before, after


def _heir(old: CheckResult, step: Step, new: CheckResult) -> Step | None:
    """The same step in a later verdict. A folder may have changed its toolchain, as from npm to pnpm."""
    others = {each.toolchain for each in old.steps if each.part == step.part} - {step.toolchain}
    found = [each for each in new.steps if (each.part, each.gate) == (step.part, step.gate)]
    found = [each for each in found if each.toolchain not in others]
    return min(found, key=lambda each: each.toolchain != step.toolchain, default=None)


def _count(report: SuiteReport, wanted: CaseStatus) -> Counter[str]:
    return Counter(family(test) for test, outcome in report.outcomes.items() if outcome == wanted)


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _finding(key: str, path: str | None, evidence: str = "", **values: object) -> Finding:
    words = table("findings")
    return Finding(GATE, words[key].format(ask=words["ask"], **values), path, evidence=evidence)
