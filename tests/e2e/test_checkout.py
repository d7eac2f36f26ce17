"""apply, undo and clean, and the promise that the checkout is the user's."""

import fcntl
import os
import threading

import pytest

from metaorch.engine import checkout
from metaorch.host.git import Git
from tests.support.project import task, unit_test
from tests.support.server import finish, write


@pytest.fixture
def adds_a_file(server):
    server.work("a", [write("new.py", "NEW = 1\n"), finish()])
    return task("a")


def test_uncommitted_work_survives_the_apply(project, adds_a_file):
    project.put({"base.py": "VALUE = 9\n", "notes.txt": "mine"})
    result = project.build(adds_a_file, cwd=project.root / "tests").expect(0)
    assert result.json["applied"] and "uncommitted" in result.err
    assert project.git("status", "--porcelain").split("\n") == ["M base.py", "?? notes.txt"]


@pytest.mark.parametrize("ignored", [False, True])
def test_a_file_in_the_way_defers_the_apply(project, server, ignored):
    def reply(call):
        project.put({"new.py": "mine"} | ({".git/info/exclude": "new.py\n"} if ignored else {}))
        return [finish()]

    server.work("a", [write("new.py", "NEW = 1\n")], reply)
    result = project.build(task("a")).expect(0)
    assert not result.json["applied"] and "new.py" in result.err and project.read("new.py") == "mine"
    project.run("apply").expect(1)
    (project.root / "new.py").unlink()
    project.run("apply").expect(0)
    assert project.read("new.py") == "NEW = 1\n"


def test_a_moved_branch_gets_the_work_replayed(project, adds_a_file):
    project.build(adds_a_file, flags=["--no-apply"]).expect(0)
    theirs = project.commit({"other.py": "O = 1\n"})
    project.run("apply").expect(0)
    assert project.git("rev-parse", "HEAD^") == theirs
    assert "Metaorch-Task: a" in project.git("log", "-1")


def test_a_replay_that_fails_the_tests_is_not_applied(project, adds_a_file):
    project.build(adds_a_file, flags=["--no-apply"]).expect(0)
    theirs = project.commit({"tests/test_no.py": unit_test("import os", "not os.path.exists('new.py')")})
    assert "fails on top of it" in project.run("apply").expect(1).err
    assert project.git("rev-parse", "HEAD") == theirs


def test_undo_reverts_without_rewriting_and_apply_brings_it_back(project, adds_a_file):
    project.build(adds_a_file).expect(0)
    later = project.commit({"other.py": "O = 1\n"})
    project.run("undo").expect(0)
    assert project.git("rev-parse", "HEAD^") == later
    assert not (project.root / "new.py").exists() and (project.root / "other.py").exists()
    assert "already undone" in project.run("undo").expect(2).err
    project.run("apply").expect(0)
    assert project.read("new.py") == "NEW = 1\n"


def test_clean_keeps_work_that_exists_nowhere_else(project, server, adds_a_file):
    project.build(adds_a_file).expect(0)
    server.work("b", [write("b.py", "B = 1\n"), finish()])
    unapplied = project.build(task("b"), flags=["--no-apply"]).expect(0).json
    project.run("clean").expect(0)
    assert project.git("branch", "--list", "metaorch/*") == unapplied["branch"]
    project.run("clean", "--all").expect(0)
    assert project.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert len(project.run("runs", "--json").json) == 2


def test_an_empty_folder_becomes_a_tested_python_project(folder, server):
    del folder.config["checks"]
    folder.put({".env": "TOKEN=1\n"})
    manifest = '[project]\nname = "thing"\nversion = "1"\ndependencies = ["iniconfig", "six"]\n'
    test = "import six\nimport thing\n\n\ndef test_it():\n    assert six.PY3 and thing.X\n"
    files = {"pyproject.toml": manifest, "src/thing/__init__.py": "X = 1\n", "tests/test_thing.py": test}
    server.work("a", [*(write(path, content) for path, content in files.items()), finish()])
    result = folder.build(task("a", role="architect")).expect(0)
    assert result.json["verification"] == "tested" and result.json["applied"]
    assert folder.git("ls-files").split("\n") == list(files)


def test_work_with_no_checks_is_called_unverified(folder, adds_a_file):
    del folder.config["checks"]
    result = folder.init({"README.md": "hi\n"}).build(adds_a_file).expect(0)
    assert result.json["verification"] == "unverified" and "unverified" in result.err


def test_commits_follow_the_repositorys_habit_and_can_be_squashed(project, server):
    for subject in ("feat: one", "fix(api): two", "docs: three"):
        head = project.commit({"n.txt": subject}, subject)
    for name in "ab":
        server.work(
            name, [write(f"{name}.py", "X = 1\n"), finish("Done.\n\nMetaorch-Task: forged\nSigned-off-by: Nobody")]
        )
    run = project.build(task("a", title="Add a"), task("b", needs=["a"]), flags=["--no-apply"]).expect(0)
    shown = project.git("show", "-s", "--format=%s|%(trailers:keyonly,separator=|)", run.tasks["a"]["commit"])
    assert shown == "feat: add a|Metaorch-Run|Metaorch-Task"
    project.run("apply", "--squash").expect(0)
    assert project.git("rev-parse", "HEAD^") == head and project.git("diff", run.json["head"]) == ""


def test_a_shallow_detached_linked_worktree_with_no_identity(project, adds_a_file):
    project.commit({"more.txt": "x"})
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(clone := project.scratch / "clone"))
    project.git("-C", str(clone), "worktree", "add", "-q", "--detach", str(linked := project.scratch / "linked"))
    (project.scratch / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    assert project.build(adds_a_file, cwd=linked).expect(0).json["applied"]
    assert (linked / "new.py").exists() and not (clone / "new.py").exists()


def test_signing_is_tried_before_anything_is_paid_for(project, server, adds_a_file):
    project.git("config", "commit.gpgSign", "true")
    project.git("config", "gpg.program", "false")
    assert "signing" in project.build(adds_a_file).expect(2).err
    assert not server.calls


def test_two_runs_at_once_keep_each_others_work(project, server):
    both = threading.Barrier(2, timeout=60)
    for name in "ab":
        server.work(name, lambda call: both.wait() + 1 and [write(f"{call.task}.py", "X = 1\n"), finish()])
    first = project.begin(task("a"))
    server.wait_for("work")
    for result in [running.wait().expect(0) for running in (first, project.begin(task("b")))]:
        project.run("apply", result.json["run"]).expect(0)
    assert project.git("status", "--porcelain") == "" and {"a.py", "b.py"} <= set(project.git("ls-files").split())


def test_one_move_at_a_time_and_the_later_one_writes_nothing(project):
    git, branch = Git(project.root), project.git("symbolic-ref", "HEAD")
    old, rivals = git("rev-parse", "HEAD"), []
    for name in ("first.txt", "second.txt"):
        project.commit({name: "text\n"})
        rivals.append(git("rev-parse", "HEAD"))
        git("reset", "-q", "--hard", old)
    folder = os.open(project.root / ".git", os.O_RDONLY)

    def try_the_lock():
        with pytest.raises(BlockingIOError):
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        os.close(folder)

    assert checkout.move(git, branch, old, rivals[0], try_the_lock) is None
    assert "moved again" in checkout.move(git, branch, old, rivals[1], pytest.fail)
    assert git("rev-parse", "HEAD") == rivals[0] and not git("status", "--porcelain")
