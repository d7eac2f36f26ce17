"""Running a project's set-up, build and tests in the sandbox."""

import asyncio
import errno
import hashlib
import os
import shlex
import shutil
from dataclasses import replace

from metaorch.core import paths
from metaorch.core.checks import CheckJob, Gate, Part, Report, Step, Verdict, complaints
from metaorch.core.config import ChecksConfig, Commands
from metaorch.core.errors import Pause, UserError
from metaorch.core.text import shorten
from metaorch.host import reports, toolchains
from metaorch.host.git import Git
from metaorch.host.process import Completed
from metaorch.host.sandbox import Sandbox, portable
from metaorch.host.toolchains import TOOLCHAINS, registries
from metaorch.host.toolchains.base import Needs, Site, Tree
from metaorch.host.worktrees import Pool, Worktree, remove

_OUTPUT_TOKENS = 6000
_NEARLY_FULL = 256 * 2**20


class Checker:
    def __init__(self, git: Git, pool: Pool, sandbox: Sandbox, config: ChecksConfig) -> None:
        self._git = git
        self._pool = pool
        self._sandbox = sandbox
        self._config = config
        self._given: dict[str, Commands] = {"": config}
        for path, commands in config.paths.items():
            if (folder := paths.inside(path)) is None:
                raise UserError(f"[checks.paths] names {path!r}, which is not a folder inside the repository.")
            self._given["" if folder == "." else folder] = commands

    def parts(self, commit: str) -> tuple[Part, ...]:
        """What there is to run on this commit."""
        return tuple(part for _, part in self._detect(commit) if part.setup or part.build or part.test)

    async def run(self, job: CheckJob) -> Verdict:
        """Raises Pause where the machine, and not the commit, is at fault."""
        if not any(part.setup or part.build or part.test for part in job.parts):
            return Verdict()
        async with self._pool.lease(job.commit, "check") as worktree:
            steps = [step for part in job.parts for step in await self._check(worktree, part, job.timeout_s)]
        return Verdict(tuple(steps))

    async def shell(self, worktree: Worktree, command: str, timeout_s: float) -> Completed:
        """A worker's command, in the environment that the worktree's current files ask for."""
        needs, notes = Needs(), ""
        for tree, part in await asyncio.to_thread(self._detect, await worktree.snapshot(), command):
            done = await self._set_up(worktree, part, self._config.timeout_s)
            if done and done.code:
                ending = "timed out" if done.timed_out else "failed"
                notes += f"[set-up {ending}: {part.setup}]\n{shorten(done.output, 800).strip()}\n[end of set-up]\n"
            TOOLCHAINS[part.toolchain].freshen(tree, _site(worktree, part))
            needs |= _activate(worktree, part)
        env = needs.variables(self._sandbox.env["PATH"])
        done = await self._sandbox.run(command, worktree, timeout_s=timeout_s, env=env, read=needs.read)
        return replace(done, output=notes + done.output)

    def _detect(self, tree: str, command: str | None = None) -> list[tuple[Tree, Part]]:
        files = self._git.files(tree)
        trees = [Tree(self._git, files, path) for path in self._given]
        return [
            (tree, toolchains.detect(tree, self._given[tree.path], None if tree.path else command))
            for tree in trees
            if tree.files or not tree.path
        ]

    async def _check(self, worktree: Worktree, part: Part, timeout_s: float) -> list[Step]:
        steps = []
        if done := await self._set_up(worktree, part, timeout_s):
            if done.code and (reason := registries.unreachable(done.output)):
                raise Pause("machine", f"set-up cannot reach its package index: {reason}")
            steps.append(_step(worktree, part, "setup", part.setup, done))
            if done.code:
                return steps
        needs = _activate(worktree, part)
        env = needs.variables(self._sandbox.env["PATH"])
        if part.build:
            done = await self._sandbox.run(
                _at(part, part.build), worktree, timeout_s=timeout_s, env=env, read=needs.read
            )
            steps.append(_step(worktree, part, "build", part.build, done))
        # Also after a failed build: the tip's may fail in the same way.
        if part.test and not (steps and steps[-1].timed_out):
            remove(file := worktree.temp / "report.xml")
            env |= reports.request(file, self._sandbox.env.get("PYTEST_ADDOPTS", ""))
            done = await self._sandbox.run(
                _at(part, reports.to_the_end(part.test)), worktree, timeout_s=timeout_s, env=env, read=needs.read
            )
            report = await asyncio.to_thread(reports.read, part.test, done.output, file, worktree.path / part.path)
            steps.append(_step(worktree, part, "tests", part.test, done, report and _portable(report, worktree)))
        return steps

    async def _set_up(self, worktree: Worktree, part: Part, timeout_s: float) -> Completed | None:
        """None if there was nothing to do."""
        site = _site(worktree, part)
        if not part.setup or (part.stamp and worktree.is_set_up(part.path, part.stamp) and _intact(site)):
            return None
        async with worktree.setting_up(part.path) as stamp:
            # From nothing, so that a dependency that was dropped is really gone.
            await asyncio.to_thread(remove, site.environment)
            for folder in (site.environment, site.packages):
                folder.mkdir(parents=True, exist_ok=True)
            script, extra = TOOLCHAINS[part.toolchain].prepare(part, site)
            needs = _activate(worktree, part) | registries.access() | extra
            done = await self._sandbox.run(
                _at(part, script),
                worktree,
                timeout_s=timeout_s,
                network=True,
                env=needs.variables(self._sandbox.env["PATH"]),
                read=[path for path in needs.read if not path.is_relative_to(site.packages)],
                write=(site.environment, site.packages),
            )
            if not done.code:
                stamp(part.stamp)
        return replace(done, output=registries.redact(done.output))


def _site(worktree: Worktree, part: Part) -> Site:
    name = hashlib.sha256(os.fsencode(part.path)).hexdigest()[:8] if part.path else "root"
    return Site(worktree.path / part.path, worktree.setup / name, worktree.packages)


def _intact(site: Site) -> bool:
    """An environment's programs are links, which break when the user removes or upgrades what they point to."""
    programs = [*site.environment.glob("bin/*"), *site.environment.glob("*/bin/*")]
    return site.environment.is_dir() and all(path.exists() for path in programs)


def _activate(worktree: Worktree, part: Part) -> Needs:
    site = _site(worktree, part)
    return Needs(read=(site.environment,)) | TOOLCHAINS[part.toolchain].activate(part, site)


def _at(part: Part, line: str) -> str:
    return f"cd {shlex.quote('./' + part.path)} || exit\n{line}" if part.path else line


def _portable(report: Report, worktree: Worktree) -> Report:
    """A test's parameters, and so its name, may hold the path of the slot."""
    return replace(
        report,
        outcomes={portable(test, worktree): outcome for test, outcome in report.outcomes.items()},
        details={portable(test, worktree): portable(text, worktree) for test, text in report.details.items()},
    )


def _step(
    worktree: Worktree, part: Part, gate: Gate, command: str, done: Completed, report: Report | None = None
) -> Step:
    # Both signs, because a test may print these words and a disk may be small.
    if done.code and os.strerror(errno.ENOSPC) in done.output and shutil.disk_usage(worktree.slot).free < _NEARLY_FULL:
        raise Pause("machine", "the disk is full")
    output = shorten(done.output, _OUTPUT_TOKENS)
    lines = complaints(done.output) if done.code else ()
    return Step(part.path, gate, command, done.code, output, round(done.seconds, 3), done.timed_out, report, lines)
