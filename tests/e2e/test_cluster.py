"""Checks on a real Dask cluster. The project's test command writes down where it runs, in a folder that all share."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.project import UNITTEST, task
from tests.support.server import finish, until, write


@pytest.fixture
def notes(project):
    """While notes/hold exists, the tests of a tree that has held.py do not end."""
    (notes := project.scratch / "notes").mkdir()
    (notes / "ran").touch()
    hold = f"while [ -e held.py -a -e {notes}/hold ]; do sleep 0.1; done"
    project.config["checks"]["test"] = f"echo $WHO *.py >> {notes}/ran; {hold}; {UNITTEST}"
    project.config["sandbox"] = {"write": [str(notes)], "env": ["WHO"]}
    project.env["WHO"] = "coordinator"
    return notes


def ran(notes, file="base.py"):
    """Who has begun the tests of a tree with this file."""
    return [line.split()[0] for line in (notes / "ran").read_text().splitlines() if file in line.split()]


def writers(server, *names):
    for name in names:
        server.work(name, [write(f"{name}.py", "X = 1\n"), finish()])
    return [task(name, f"{name}.py") for name in names]


def test_a_plan_is_completed_while_one_of_two_workers_is_killed(project, server, notes):
    server.work("bad", [write("base.py", "VALUE = 0\n"), finish()], attempt=1)
    server.work("bad", [write("base.py", "VALUE = 2\n"), finish()], attempt=2)
    (notes / "hold").touch()
    with Cluster(project.scratch, project.env) as cluster:
        workers = dict(zip(("one", "two"), cluster.hire({"WHO": "one"}, {"WHO": "two"}), strict=True))
        tasks = *writers(server, "held", "other"), task("bad", "base.py", needs=["held"])
        running = project.begin(*tasks, flags=["--cluster", cluster.address])
        victim = until(lambda: ran(notes, "held.py"))[0]
        workers.pop(victim).kill()
        (notes / "hold").unlink()
        done = running.wait().expect(0)

    assert {name: each["attempts"] for name, each in done.tasks.items()} == {"held": 1, "other": 1, "bad": 2}
    assert done.json["verification"] == "tested" and project.read("base.py") == "VALUE = 2\n"
    assert "test_base" in server.seen("work", "bad")[-1].text
    assert set(ran(notes)) == {"one", "two"} and ran(notes)[-1] in workers
    assert not list((project.scratch / "cache").glob("metaorch/repos/*/slots/check-*"))


def test_a_cluster_that_is_not_safe_is_refused_before_anything_starts(project):

    def refusal(address):
        return project.build(task("a"), flags=["--cluster", address]).expect(2).json["error"]

    # Should a guard fail, the undecided file still stops the run before it opens any connection.
    project.put({".worktreeinclude": ".env\n", ".env": "SECRET=1\n"})
    assert "needs TLS" in refusal("scheduler.invalid:8786")
    assert "not a scheduler's address" in refusal("tcp://127.0.0.1")
    assert "needs certificates" in refusal("tls://127.0.0.1:1")
    assert ".env" in refusal("127.0.0.1:1")
    assert project.run("runs", "--json").json == []


@pytest.mark.trial
def test_a_broken_cluster_pauses_the_run_and_blames_no_task(project, server, notes):
    project.config["cluster"] = {"wait_s": 1}
    (notes / "hold").touch()
    with Cluster(project.scratch, project.env) as cluster:
        assert (
            "had no worker"
            in project.build(*writers(server, "held"), flags=["--cluster", cluster.address]).expect(3).json["reason"]
        )
        del cluster.env["WHO"]
        (unfit,) = cluster.hire({})
        assert "lacks WHO" in project.run("resume", "--json").expect(3).json["reason"]
        unfit.kill()
        cluster.hire({"WHO": "one"})

        # With one thread, the second run can begin only if the first one's job has been stopped.
        running = project.start("resume")
        until(lambda: ran(notes, "held.py"))
        running.signal(signal.SIGKILL)
        running = project.start("resume", "--json")
        until(lambda: len(ran(notes, "held.py")) == 2)
        cluster.scheduler.kill()
        assert "was lost" in running.wait().expect(3).json["reason"]
    (notes / "hold").unlink()
    done = project.run("resume", "--json", "--cluster", "none").expect(0)
    assert done.tasks["held"]["attempts"] == 1 and ran(notes)[-1] == "coordinator"


@pytest.mark.trial
def test_a_failed_batch_is_bisected_with_checks_that_began_beside_it(project, server, notes):
    project.config["run"] |= {"attempts": 1, "jobs": 5}
    (notes / "hold").touch()

    def after(name, *calls):
        """Once the first landing is under way and `name` is queued, so that the rest make one batch, in this order."""
        return lambda _: until(lambda: ran(notes, "held.py") and (not name or queued(name))) and [*calls, finish()]

    def queued(name):
        return {"kind": "GatesPassed", "task": name} in [
            {"kind": event["kind"], "task": event["data"].get("task")}
            for event in map(json.loads, Path(running.streams[1]).read_text().split("\n")[:-1])
        ]

    server.work("a", after(None, write("a.py", "")))
    server.work("b", after("a", write("b.py", "")))
    server.work("c", after("b", write("c.py", ""), write("base.py", "VALUE = 0\n")))
    server.work("d", after("c", write("d.py", "")))
    # The tests of the whole batch do not end until those of its first three commits have begun.
    wait = f"while [ -e c.py -a -e d.py -a $(grep -c ' a.py' {notes}/ran) -lt 4 ]; do sleep 0.1; done"
    project.config["checks"]["test"] = project.config["checks"]["test"].replace("; python", f"; {wait}; python")
    with Cluster(project.scratch, project.env) as cluster:
        cluster.hire({"WHO": "one"}, threads=4)
        plan = project.plan(*writers(server, "held"), *(task(name) for name in "abcd"))
        running = project.start("build", "--plan", plan, "--events", "--cluster", cluster.address)
        until(lambda: queued("d"))
        (notes / "hold").unlink()
        running.wait().expect(1)

    assert project.status().states == dict.fromkeys(("held", "a", "b", "d"), "landed") | {"c": "failed"}
    trees = [line.removeprefix("one ") for line in (notes / "ran").read_text().splitlines()]
    assert trees.count("a.py b.py base.py held.py") == 1
    assert trees.count("a.py b.py base.py c.py held.py") == 2  # the second time in case it was a flake


@pytest.mark.trial
def test_parts_run_side_by_side_over_tls_with_submodules_and_borrowed_files(project, server, notes):
    pem = str(notes / "dask.pem")  # in a folder that commands may read
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=dask -keyout - -out -"
    Path(pem).write_bytes(subprocess.run(make.split(), capture_output=True, check=True).stdout)
    project.git("clone", "-q", ".", str(project.scratch / "library"))
    project.git(
        "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(project.scratch / "library"), "vendor"
    )
    project.commit({"api/a.txt": "", "web/w.txt": "", ".worktreeinclude": ".env\n", ".gitignore": ".env\n"})
    project.put({".env": "borrowed\n"})
    # Each part waits for the other to begin.
    meet = f"touch {notes}/{{}}; until [ -e {notes}/{{}} ]; do sleep 0.1; done"
    sees = f"grep borrowed ../.env && test -f ../vendor/base.py && ! grep PRIVATE {pem} && git log -1 HEAD^"
    parts = {name: {"test": f"{meet.format(name, other)}; {sees}"} for name, other in (("api", "web"), ("web", "api"))}
    project.config["checks"] = {"test": "", "timeout_s": 60, "paths": parts}
    server.work("a", [write("api/b.txt", "b\n"), finish()])
    with Cluster(project.scratch, project.env, pem) as cluster:
        cluster.hire({"WHO": "one"}, threads=2)
        project.config["cluster"] = {"address": cluster.address, "tls_ca": pem, "tls_cert": pem, "send_included": True}
        done = project.build(task("a")).expect(0)
    assert cluster.address.startswith("tls://") and done.json["verification"] == "tested"
    assert "failed" not in project.run("report").out
