"""Nothing is lost, whenever the process dies and whatever the machine does."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from metaorch.core import events as ev
from metaorch.host.journal import Journal
from tests.support.project import Project, task
from tests.support.server import finish, tool, until, write

FILES = {"a.txt": "one\ntwo\n", "b.py": "B = 2\n", "c.py": "import b\n"}


def scenario(project, server):
    """A plan, a command that must not run twice, a repair, parallel work and reviews."""
    project.config["run"]["review"] = True
    server.on("plan", {"tasks": [task("a", "a.txt"), task("b", "b.py"), task("c", "c.py", needs=["a", "b"])]})
    server.work("a", [write("a.txt", "one\n")], [tool("run", command="echo two >> a.txt")])
    server.work("b", [write("b.py", "B = (\n"), finish()], attempt=1)
    server.work("b", [write("b.py", FILES["b.py"]), finish()], attempt=2)
    server.work("c", [write("c.py", FILES["c.py"]), finish()])


def go_on(project):
    journal = project.root / ".git/metaorch"
    began = journal.exists() and Journal(journal).runs()
    return project.start("resume") if began else project.start("build", "Make three files")


def assert_nothing_lost_or_doubled(project):
    assert {name: project.read(name) for name in FILES} == FILES
    assert project.git("status", "--porcelain") == ""
    assert sorted(project.git("log", "--format=%(trailers:key=Metaorch-Task,valueonly)").split()) == ["a", "b", "c"]
    journal = Journal(project.root / ".git/metaorch")
    (run,) = journal.runs()
    answered = set()
    for event in (entry.event for entry in journal.entries(run)):
        assert not (isinstance(event, ev.CallStarted) and event.call in answered)
        answered |= {event.call} if isinstance(event, ev.CallAnswered) else set()
    lessons = {call for call in answered if call.startswith("learn/")}
    assert len(lessons) <= 1  # a kill after the run's end leaves the lesson to a later run
    assert len(answered - lessons) == 11  # the plan, six steps, three reviews and the acceptance
    until(lambda: not processes_in(project.scratch), 10)


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            found += [process.name] * (process / "cwd").readlink().is_relative_to(folder)
    return found


def test_death_on_both_sides_of_every_kind_of_effect(project, server):
    scenario(project, server)
    (points := project.scratch / "points").touch()
    project.env["CRASH_POINTS"] = str(points)
    while (result := go_on(project).wait()).code == -signal.SIGKILL:
        pass
    result.expect(0)
    assert_nothing_lost_or_doubled(project)
    kinds = ("CallAnswered", "MessagesAdded", "MoveStarted", "ref heads", "ref metaorch", "command", "fast-forward")
    assert {f"{side} {kind}" for side in ("before", "after") for kind in kinds} <= set(points.read_text().splitlines())


@pytest.mark.trial
@pytest.mark.timeout(3600)
def test_a_soak_of_200_random_kills(tmp_path, server):
    rng, kills, runs = random.Random(0), 0, 0
    while kills < 200:
        (scratch := tmp_path / str(runs := runs + 1)).mkdir()
        scenario(project := Project(scratch, server).init(), server)
        longest = 1.0
        while True:
            running = go_on(project)
            time.sleep(rng.uniform(0.05, longest := longest * 1.1))
            with suppress(ProcessLookupError):
                os.kill(running.pid, signal.SIGKILL)
            if (result := running.wait()).code != -signal.SIGKILL:
                break
            kills += 1
        result.expect(0)
        assert_nothing_lost_or_doubled(project)
    print(f"{kills} kills in {runs} runs")


def test_a_worktree_deleted_under_a_worker_loses_nothing(project, server):
    def remove(call):
        if len(server.calls) == 2:
            shutil.rmtree(project.scratch / "cache")
        return [write("second.py", "X = 2\n"), finish()]

    server.work("a", [write("first.py", "X = 1\n")], remove)
    if project.build(task("a")).code:
        project.run("resume").expect(0)
    assert project.git("show", "--name-status", "--format=").split() == ["A", "first.py", "A", "second.py"]


def test_stale_git_locks_are_named_and_lose_nothing(project, server):
    def lock(call):
        project.put({f".git/refs/heads/metaorch/{call.headers['x-metaorch-run']}.lock": "", ".git/index.lock": ""})
        return [write("a.py", "X = 1\n"), finish()]

    server.work("a", lock)
    assert ".lock" in project.build(task("a")).expect(3).json["reason"]
    next((project.root / ".git/refs").rglob("*.lock")).unlink()
    assert "index.lock" in project.run("resume").expect(0).out
    (project.root / ".git/index.lock").unlink()
    project.run("apply").expect(0)
    assert project.read("a.py") == "X = 1\n" and len(server.calls) == 1


@pytest.mark.trial
@pytest.mark.parametrize("holds", ["repository", "cache", "repository and cache"])
def test_a_full_disk_is_named_and_loses_nothing(folder, server, holds):
    """Needs root, to mount a small file system."""
    (disk := folder.scratch / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=20m", "tmpfs", disk], check=True)
    try:
        if "repository" in holds:
            folder.root = disk / "repository"
            folder.root.mkdir()
        if "cache" in holds:
            folder.env["XDG_CACHE_HOME"] = str(disk / "cache")

        def fill(call):
            if len(server.calls) == 2:
                with suppress(OSError):
                    (disk / "filler").write_bytes(bytes(30_000_000))
            return [write("second.py", "X = 2\n"), finish()]

        server.work("a", [write("first.py", "X = 1\n")], fill)
        for start in (lambda: folder.init().build(task("a")), lambda: folder.run("resume")):
            result = start().expect(3)
            assert re.search("disk is full|No space left|free space", result.out + result.err), result
        (disk / "filler").unlink()
        assert folder.run("resume", "--json").expect(0).tasks["a"]["attempts"] == 1
        assert folder.read("first.py") + folder.read("second.py") == "X = 1\nX = 2\n"
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
