"""Trying what a project has written down on the base, to settle which commands judge a run."""

import asyncio
import posixpath
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace

from metaorch.checks.checker import Checker
from metaorch.checks.recipes import installs, kinds, reading
from metaorch.checks.recipes.book import Page
from metaorch.checks.recipes.command import Command
from metaorch.checks.recipes.recipe import GUESSED, PROPOSED, Proposal, Recipe, Skipped, Way, key
from metaorch.checks.reports import chains
from metaorch.checks.toolchains import registries
from metaorch.checks.toolchains.base import each_of
from metaorch.core.checks import GATES, CheckJob, CheckResult, Step, Subproject
from metaorch.core.errors import Pause
from metaorch.engine import guard
from metaorch.host.git import Git

Run = Callable[[str, tuple[Subproject, ...]], Awaitable[CheckResult]]
Propose = Callable[[Page, list[Step]], Awaitable[Proposal | None]]  # None if no answer came

# A test command's worth, where it is not the number of tests that passed.
_SUCCEEDED_SILENTLY, _ALL_FAILED, _FAILED_SILENTLY = 0.5, 0.25, 0.1
_TOO_SLOW = "it timed out"
_ABSENT = re.compile(
    r"no such command|is not installed for the toolchain|npx canceled|: (command )?not found$|Error 127$"
    r"|Command \S+ not found|^\S*python\S*: No module named|module lookup disabled by GOPROXY=off",
    re.M,
)
_TEST_FILE = re.compile(
    r"((^|/)(_*tests?_*|spec|t)/.*|(^|[/_.-])(tests?|spec)([_.-][^/]*)?|Tests?)"
    r"\.(py|[cm]?[jt]sx?|go|rs|c|cc|cpp|java|kt|rb|php|pl|t|sh|bats|lua|exs|swift|cs|tcl)$"
)


async def settle(
    checker: Checker, git: Git, base: str, run: Run, propose: Propose | None = None, *, afresh: bool = False
) -> CheckResult:
    """Gives the checker its recipe, and returns the verdict on the base. `afresh` doubts what is remembered."""
    trial = _Trial(checker, git, base, run, await asyncio.to_thread(checker.page, base))
    return await trial.settle(propose, afresh)


async def without_a_run(checker: Checker, git: Git, base: str, timeout_s: float) -> CheckResult:
    """The same where there is no journal and no model."""
    return await settle(checker, git, base, lambda commit, parts: checker.run(CheckJob(commit, parts, timeout_s)))


class _Trial:
    def __init__(self, checker: Checker, git: Git, base: str, run: Run, page: Page) -> None:
        self._checker, self._git, self._base, self._run, self._page = checker, git, base, run, page
        self._book = checker.book
        self._outage: Pause | None = None
        self._test_files = [name for name in page.root.files if _TEST_FILE.search(name) and "__init__" not in name]

    @property
    def _recipe(self) -> Recipe:
        assert self._book.recipe
        return self._book.recipe

    def _change(self, **values: object) -> None:
        self._book.recipe = replace(self._recipe, **values)  # type: ignore[arg-type]

    def _skip(self, line: str, source: str, reason: str) -> None:
        self._change(skipped=(*self._recipe.skipped, Skipped(line, source, reason)))

    async def settle(self, propose: Propose | None, afresh: bool) -> CheckResult:
        draft, known = self._book.draft(self._page), self._book.remembered(self._page)
        self._book.recipe = replace(draft, proposal=known.proposal if known else None)
        trusted = bool(known and not afresh)
        if known and trusted:
            # A tool that was missing may be there now, and it costs little to see.
            slow = {each.line for each in known.skipped if each.reason == _TOO_SLOW}
            gates = tuple(gate for gate in draft.gates if gate.line not in slow)
            skipped = tuple(each for each in known.skipped if each.line not in {gate.line for gate in gates})
            self._book.recipe = replace(known, gates=gates, skipped=skipped, tried=False)
        result = await self._with_working_setups()
        parts = await self._parts()
        if not any(step.gate == "setup" and step.failed for step in result.steps):
            open_parts = self._open_parts(parts)
            worths = [await self._choose(part, result, trusted) for part in open_parts]
            configured = any(self._book.given(part).test is not None for part in self._page.parts)
            if worths and max(worths) < _ALL_FAILED and not configured:
                await self._try_proposal(open_parts[0], propose, result)
            if await self._parts() != parts:
                result = await self._run(self._base, await self._parts())
            result = self._without_unfit_gates(result)
        self._change(tried=True)
        worth_keeping = self._recipe.proposal or (result.verification == "tested" and not self._outage)
        if worth_keeping and not result.unrunnable:
            self._book.remember(self._page, self._recipe)
        return result

    async def _parts(self) -> tuple[Subproject, ...]:
        return await asyncio.to_thread(self._checker.parts, self._base)

    def _open_parts(self, running: tuple[Subproject, ...]) -> list[Subproject]:
        """Those whose test command is ours to choose, without any that the scope leaves out."""
        folders = {part.path for part in running if not part.gates} or {""}
        return [part for part in self._page.parts if part.path in folders and self._book.given(part).test is None]

    async def _with_working_setups(self) -> CheckResult:
        """The first verdict, after leaving out what cannot be installed here."""
        try:
            result = await self._run(self._base, await self._parts())
        except Pause as pause:
            if not any(self._recipe.installs.values()):
                raise
            self._outage, result = pause, None
        failed = (
            {(step.part, step.toolchain) for step in result.steps if step.gate == "setup" and step.failed}
            if result
            else None
        )
        before = self._recipe
        for part in self._page.parts:
            if self._book.given(part).setup is None and (failed is None or (part.path, part.toolchain) in failed):
                await self._mend_setup(part)
        return result if result and self._recipe == before else await self._run(self._base, await self._parts())

    async def _mend_setup(self, part: Subproject) -> None:
        lines, start = self._page.offers.installs(part), self._recipe

        async def works(kept: list[str], setup: str) -> bool:
            left_out = (Skipped(line, lines[line], "it fails here") for line in lines if line not in kept)
            self._book.recipe = replace(
                start,
                installs=start.installs | {key(part): tuple(kept)},
                setups=start.setups | ({key(part): setup} if setup else {}),
                skipped=(
                    *start.skipped,
                    *left_out,
                    *([Skipped(part.setup, GUESSED, "it fails here")] if setup else []),
                ),
            )
            alone = [replace(each, build="", test="") for each in await self._parts() if key(each) == key(part)]
            try:
                return not any(step.failed for step in (await self._run(self._base, tuple(alone))).steps)
            except Pause as pause:
                self._outage = pause
                return False

        own = self._page.offers.own_setup(part)
        for setup in [""] * bool(lines) + [own] * bool(own and own != part.setup):
            if await works([], setup):
                kept: list[str] = []
                for line in lines:
                    kept += [line] if await works([*kept, line], setup) else []
                await works(kept, setup)
                return
        self._book.recipe = start

    async def _choose(self, part: Subproject, first: CheckResult, trusted: bool) -> float:
        """Take the first way whose tests all pass, or else the one with which most do. Returns its worth."""
        ways, current = self._page.offers.ways(part), self._recipe.ways.get(key(part), Way(()))
        step = _tests(first, part)
        if step and step.passed_a_test and (trusted or ways == [current] == [Way(())]):
            return _worth(step)
        tried: dict[Way, tuple[float, Step | None]] = {}
        for way in dict.fromkeys([current, *ways]):
            if tried:
                step = await self._try(part, way)
            way, step = await self._without_absent_suites(part, way, step)
            tried[way] = (await self._proven_worth(part, way, step), step)
            if step and step.report and step.passed_a_test and not step.failed:
                break
        # Of two that fail alike, the one that starts its suites one by one can hide less.
        failing = [way for way, (_, step) in tried.items() if step and step.failed]
        best = max(tried, key=lambda way: (tried[way][0], way in failing and len(way.tests) > 1))
        worth = tried[best][0]
        silent = [way for way in tried if way.tests and tried[way][0] == _SUCCEEDED_SILENTLY]
        if not worth:
            best = Way(())
        elif worth >= 1 and silent:  # it runs something, and nothing says that the others run the same
            lines = (*silent[0].tests, *(best.tests or [part.test]))
            best = Way(
                tuple(dict.fromkeys(lines)), f"{silent[0].source}, {best.source}", best.prepare or silent[0].prepare
            )
        for way, (_, step) in tried.items():
            if not set(way.tests) <= {*best.tests, *([] if best.tests else [part.test])}:
                self._skip(each_of(way.tests), way.source, _why_not(step, tried[way][0]))
        self._change(ways=self._recipe.ways | {key(part): best})
        return worth

    async def _try(self, part: Subproject, way: Way, commit: str = "") -> Step | None:
        self._change(ways=self._recipe.ways | {key(part): way})
        parts = [each for each in await self._parts() if not each.gates]
        needed = self._checker.affected(parts, [posixpath.join(part.path, ".")])
        chosen = tuple(each if each.path == part.path else replace(each, test="") for each in needed)
        return _tests(await self._run(commit or self._base, chosen), part)

    async def _without_absent_suites(self, part: Subproject, way: Way, step: Step | None) -> tuple[Way, Step | None]:
        codes = chains.failures("\n".join(step.complaints)) if step else {}
        absent = [line for line in way.tests if codes.get(" ".join(line.split())) in (126, 127)]
        if not absent or len(absent) == len(way.tests):
            return way, step
        for line in absent:
            self._skip(line, way.source, "its program is not installed")
        way = replace(way, tests=tuple(line for line in way.tests if line not in absent))
        return way, await self._try(part, way)

    async def _proven_worth(self, part: Subproject, way: Way, step: Step | None) -> float:
        """A command that only exits with 0 has run tests if it fails once they are ruined."""
        worth = _worth(step)
        if worth != _SUCCEEDED_SILENTLY or each_of(way.tests) in ("", part.test) or not self._test_files:
            return worth
        edits: dict[str, str | None] = dict.fromkeys(self._test_files, "exit 1\n)(\n")
        ruined = await asyncio.to_thread(guard.edited, self._git, self._base, self._base, edits)
        again = await self._try(part, way, ruined)
        return worth if not again or again.failed else 0

    async def _try_proposal(self, part: Subproject, propose: Propose | None, result: CheckResult) -> None:
        if not self._test_files or not (self._recipe.proposal or propose):
            return
        if propose and not self._recipe.proposal:
            self._change(proposal=await propose(self._page, [step for step in result.steps if step.gate == "tests"]))
        proposal, before = self._recipe.proposal, self._recipe
        if not proposal or not proposal.test:
            return
        root, way = self._page.root, Way((Command(proposal.test).at(part.path),), PROPOSED)
        commands = reading.follow(root, [Command(proposal.setup), Command(proposal.test)])
        reason = next((each.refusal for each in commands if each.refusal and each.kind != "install"), "")
        if not (reason := reason or kinds.classified(Command(proposal.test)).refusal):
            wanted = [each for each in commands if each.kind == "install" and each.family == part.toolchain]
            lines = (*before.installs.get(key(part), ()), *installs.added(root.at(part.path), part, wanted))
            self._change(installs=before.installs | {key(part): lines})
            step = await self._try(part, way)
            if (worth := await self._proven_worth(part, way, step)) >= _SUCCEEDED_SILENTLY:
                return
            reason = _why_not(step, worth)
        self._book.recipe = before
        if not any(each.source == PROPOSED for each in before.skipped):
            self._skip(proposal.test, PROPOSED, reason)

    def _without_unfit_gates(self, result: CheckResult) -> CheckResult:
        ours = {gate.name: gate for gate in self._book.gates(self._page) if gate in self._recipe.gates}
        unfit = []
        for step in result.steps:
            if step.toolchain == GATES and step.gate in ours and (reason := _cannot_run(step)):
                unfit.append(step)
                self._skip(step.command, ours[step.gate].source, reason)
                self._change(gates=tuple(gate for gate in self._recipe.gates if gate.name != step.gate))
        return CheckResult(tuple(step for step in result.steps if step not in unfit))


def _tests(result: CheckResult, part: Subproject) -> Step | None:
    return next((step for step in result.steps if (step.part, step.gate) == (part.path, "tests")), None)


def _worth(step: Step | None) -> float:
    if not step or step.timed_out or (_cannot_run(step) and not step.passed_a_test):
        return 0
    if step.report and step.report.ran:
        return step.report.counts["passed"] or _ALL_FAILED
    if step.report:
        could_not_load = step.report.failures or not step.report.started
        return _FAILED_SILENTLY if could_not_load else 0
    return _FAILED_SILENTLY if step.failed else _SUCCEEDED_SILENTLY


def _cannot_run(step: Step) -> str:
    if step.timed_out:
        return _TOO_SLOW
    if step.failed and (step.not_found or step.code == 126 or _ABSENT.search(step.output)):
        return "its program is not installed"
    return "it needs the network" if step.failed and registries.unreachable(step.output) else ""


def _why_not(step: Step | None, worth: float) -> str:
    if worth >= 1:
        return "more tests pass on the base with another command"
    return (step and _cannot_run(step)) or "it passed no test on the base"
