"""Standing agents."""

import signal

import pytest

from tests.support.project import task
from tests.support.server import finish, until, write


@pytest.fixture
def news(project, server):
    """The trigger prints this file, with the time, and fails if there is one."""
    file = project.scratch / "news"
    project.config["watch"] = {"nightly": {"command": f'! sed "s/$/ at $(date) in 0.$$s/" {file}', "budget_usd": 1}}
    server.on("plan", {"tasks": [task("mend", "a.py")]})
    server.work("mend", [write("a.py", "A = 1\n"), finish()])
    return file


def runs(project):
    return project.run("runs", "--json").json[::-1]


def test_a_failure_gets_one_run_through_a_crash_and_a_second_watcher(project, server, news):
    head = project.git("rev-parse", "HEAD")
    assert "nothing to do" in project.run("watch", "--once").expect(0).out

    def first_reply(call):
        server.work("mend", [write("a.py", "A = 1\n"), finish()])
        return server.hang(call)

    server.work("mend", first_reply)
    news.write_text(f"FAILED test_a with {project.env['TEST_KEY']}\n")
    watcher = project.start("watch")
    server.wait_for("work")
    assert "Another watcher" in project.run("watch", "--once").expect(3).err
    watcher.signal(signal.SIGKILL)
    again = project.run("watch", "--once").expect(0)

    (run,) = runs(project)
    assert f"going on with run {run['run']}" in again.out and f"nothing new; see run {run['run']}" in again.out
    assert (run["state"], run["applied"], project.git("rev-parse", "HEAD")) == ("succeeded", False, head)
    assert project.git("show", f"{run['branch']}:a.py") == "A = 1"
    (planning,) = server.seen("plan")
    assert "FAILED test_a with [key]" in planning.text


def test_a_standing_watcher_starts_only_what_is_new(project, server, news):
    project.config["watch"]["nightly"]["every_minutes"] = 0.005
    news.write_text("FAILED test_a\nFAILED test_b\n")
    watcher = project.start("watch")
    until(lambda: "nothing new" in watcher.streams[1].read_text())
    news.write_text("FAILED test_c\nFAILED test_b\n")
    until(lambda: "nothing new" in "".join(watcher.streams[1].read_text().split("something new")[2:]))
    watcher.signal(signal.SIGINT).expect(130)

    assert [run["state"] for run in runs(project)] == ["succeeded"] * 2
    yours = server.seen("plan")[1].text.partition("Only these are yours:")[2].partition("<output>")[0]
    assert "test_c" in yours and "test_b" not in yours


def test_each_line_is_a_run_until_the_total_is_used(project, server, news):
    project.config["watch"] = {"queue": {"command": "echo warning >&2; echo one; echo two; echo one", "on": "line"}}
    project.model["usd_per_mtok"] = {"input": 0, "output": 1000}  # each call reserves $1, and costs $0.50
    server.usage["completion_tokens"] = 500
    for _ in range(2):
        assert "$1.50 of their total of $2.00" in project.run("watch", "--once", "--budget", "2").expect(3).err
        assert [run["state"] for run in runs(project)] == ["succeeded", "paused"]
    project.run("watch", "--once", "--budget", "3").expect(0)
    done = runs(project)
    assert [(run["state"], run["usage"]["cost_usd"]) for run in done] == [("succeeded", 1.0)] * 2
    assert ["one" in run["request"] for run in done] == [True, False]


def test_a_broken_trigger_starts_nothing(project, server):
    assert "No trigger" in project.run("watch").expect(2).err
    project.config["watch"] = {
        "typo": {"command": "no-such-program"},
        "slow": {"command": "sleep 60", "timeout_s": 0.1},
        "list": {"command": "echo half; echo no login >&2; exit 1", "on": "line"},
    }
    assert "did you mean 'slow'" in project.run("watch", "slwo").expect(2).err
    said = project.run("watch", "--once").expect(2).out
    assert "not found" in said and "timed out" in said and "no login" in said and not runs(project)
