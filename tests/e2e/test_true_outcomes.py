"""What is printed as succeeded, tested, passed, landed or applied is so."""

import os
import pty
import shutil
import subprocess

import pytest
import tomlkit

from metaorch.core.consent import agrees
from tests.support.project import INSTALLED, task, unit_test
from tests.support.server import Reply, finish, tool, write

NEEDS_DATABASE = unit_test("import base, os", "os.environ['DATABASE_URL'] and base.VALUE")
UNMET = {"approve": False, "findings": ["There is no README."]}


def adds(path, content="X = 1\n"):
    return [write(path, content), finish()]


def test_only_gates_that_examined_something_are_listed(project, server):
    server.work("ruby", adds("broken.rb", "def (\n"))
    server.work("python", adds("a.py"))
    project.build(task("ruby"), task("python")).expect(0)
    gates = {
        name: project.run("show", name, "--json").json["history"][0]["verdicts"][0]["gates"]
        for name in ("ruby", "python")
    }
    assert gates["ruby"] == ["scope", "secrets", "markers", "placeholders"]
    assert gates["python"] == [*gates["ruby"], "syntax", "references", "names"]


def test_a_suite_in_which_nothing_passes_tests_nothing(project, server):
    project.commit({"tests/test_base.py": NEEDS_DATABASE})
    project.env["DATABASE_URL"] = "sqlite://"
    server.work("a", adds("base.py", "VALUE = 0\n"))
    result = project.build(task("a")).expect(0)
    assert result.json["verification"] == "unverified"
    before_work = result.err.partition("a started")[0]
    assert "KeyError: 'DATABASE_URL'" in before_work and 'env = ["DATABASE_URL"]' in " ".join(before_work.split())


def test_work_that_makes_a_test_pass_is_tested(project, server):
    project.commit({"base.py": "VALUE = 0\n"})
    server.work("a", adds("base.py", "VALUE = 1\n"))
    assert project.build(task("a")).expect(0).json["verification"] == "tested"


def test_work_that_lets_a_suite_start_answers_for_its_own_tests_and_not_for_the_old_ones(project, server):
    project.config["checks"]["test"] = "python -m pytest"
    old = "import base\n\n\ndef test_one():\n    assert base.ONE\n\n\ndef test_two():\n    assert base.TWO\n"
    files = {"base.py": "raise NotImplementedError\n", "tests/conftest.py": "import base\n", "tests/test_base.py": old}
    project.commit(files)
    own = "import base\n\n\ndef test_one():\n    assert base.ONE == {}\n"
    server.work("a", [write("base.py", "ONE = 1\n"), *adds("tests/test_own.py", own.format(2))], attempt=1)
    server.work("a", adds("tests/test_own.py", f"1 / 0\n{own.format(1)}"), attempt=2)
    server.work("a", adds("tests/test_own.py", own.format(1)), attempt=3)
    server.on("reflect", {"root_cause": "A wrong test.", "change": "Mend it.", "role": "coder"})
    (project.root / "base.py").write_text("ONE = 1\n")
    (project.root / "tests/test_own.py").write_text(own.format(2))
    assert "new tests fail" in project.run("check").expect(1).out
    project.git("stash", "--include-untracked")
    result = project.build(task("a")).expect(0)
    assert result.tasks["a"]["attempts"] == 3 and "2 passed, 1 failed" in result.err
    assert "new tests fail: tests.test_own::test_one" in server.seen("work")[1].text
    assert "ZeroDivisionError" in server.seen("work")[2].text


def test_a_test_added_to_an_old_file_has_to_load_once_its_suite_starts(project):
    project.config["checks"]["test"] = "python -m pytest"
    old = "def test_one():\n    pass\n"
    project.commit(
        {"base.py": "raise NotImplementedError\n", "conftest.py": "import base\n", "tests/test_base.py": old}
    )
    project.put({"base.py": "", "tests/test_base.py": f"{old}1 / 0\ndef test_new():\n    pass\n"})
    assert "new tests fail: tests.test_base" in project.run("check").expect(1).out


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_a_suite_that_cannot_start_leaves_the_one_beside_it_guarded(project, server):
    project.config["checks"]["test"] = "sh test.sh"
    project.config["run"]["attempts"] = 1
    case = "require('node:test')('one', () => require('assert').equal(require('./m.js').one, {}));\n"
    stuck = {"test.sh": "python -m pytest\nnode --test\n", "conftest.py": "import absent\n"}
    project.commit(stuck | {"m.js": "exports.one = 1;\n", "m.test.js": case.format(1)})
    server.work("a", [write("m.js", "exports.one = 7;\n"), *adds("m.test.js", case.format(7))])
    assert "test-guard" in project.build(task("a")).expect(1).tasks["a"]["reason"]


def test_each_changed_part_needs_a_passing_test(folder, server):
    folder.init({"good/x.txt": "1\n", "bad/x.txt": "1\n"})
    folder.config["checks"] = {"paths": {"good": {"test": "true"}, "bad": {"test": "false"}}}
    server.work("good", adds("good/x.txt", "2\n"))
    server.work("bad", adds("bad/x.txt", "2\n"))
    assert folder.build(task("good")).expect(0).json["verification"] == "tested"
    assert folder.build(task("bad")).expect(0).json["verification"] == "unverified"


def at_a_terminal(project, *args):
    (project.scratch / "config.toml").write_text(tomlkit.dumps(project.config))
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(
        ["setsid", "--ctty", "--wait", INSTALLED, *args], cwd=project.root, env=project.env, **streams
    )
    os.close(theirs)
    project.started.append(process)
    return process, ours


def read_until(terminal, words):
    seen = b""
    while words.encode() not in seen:
        seen += os.read(terminal, 65536)


def test_at_a_terminal_a_blind_suite_is_asked_about(project, server):
    project.commit({"tests/test_base.py": NEEDS_DATABASE})
    process, terminal = at_a_terminal(project, "build", "--plan", project.plan(task("a")))
    read_until(terminal, "Enter runs it")
    os.write(terminal, b"\n")
    read_until(terminal, "Go on all the same?")
    os.write(terminal, b"no\n")
    read_until(terminal, "metaorch resume")
    assert process.wait(60) == 3 and not server.calls


def test_a_closed_terminal_is_an_interruption(project, server):
    server.work("a", server.hang)
    process, terminal = at_a_terminal(project, "build", "--yes", "--plan", project.plan(task("a")))
    read_until(terminal, "thinking")
    os.close(terminal)
    assert process.wait(60) == 130
    assert project.status().json["state"] == "interrupted"


def test_unmet_demands_fail_the_run_and_hold_its_work(project, server):
    project.config["run"] |= {"review": True, "acceptance_rounds": 0}
    server.work("a", adds("a.py"))
    server.work("b", adds("b.py"))
    server.work("complete", adds("README.md", "Hello\n"))
    done = {"approve": True, "findings": []}
    server.on("review", lambda call: UNMET if not call.task and "README.md" not in call.text else done)
    result = project.build(task("a"), task("b")).expect(1)
    assert (result.json["state"], result.json["applied"]) == ("failed", False)
    assert result.json["unmet"] == UNMET["findings"] and not (project.root / "a.py").exists()
    assert "--retry-failed" in result.err and "metaorch apply" in result.err
    assert project.run("resume", "--retry-failed", "--json").expect(0).json["applied"]
    assert project.read("README.md") == "Hello\n"


def test_a_run_in_which_all_was_cancelled_has_not_succeeded(project, server):
    server.work("a", server.hang)
    running = project.begin(task("a"))
    server.wait_for("work")
    project.run("cancel", "a").expect(0)
    assert running.wait().expect(1).json["reason"] == "every task was cancelled"


@pytest.mark.parametrize("prose", ["", "I cannot finish this", "<tool_call>finish it"])
def test_a_worker_that_stops_calling_tools_has_not_finished(project, server, prose):
    project.config["run"]["attempts"] = 1
    server.work("a", [write("a.py", "X = 1\n")], Reply(prose), Reply(prose))
    result = project.build(task("a", "a.py", "b.py")).expect(1)
    assert "called no tool" in result.tasks["a"]["reason"] and not (project.root / "a.py").exists()
    assert [call.body.get("tool_choice") for call in server.seen("work")] == [None, None, "required"]


def test_an_untouched_file_is_pointed_out_once(project, server):
    server.work("a", adds("a.py"))
    server.work("c", [write("c.py", "X = 1\n"), tool("finish", summary="Done.", unchanged=["d.py"])])
    project.build(task("a", "a.py", "b.py"), task("c", "c.py", "d.py")).expect(0)
    _, second = server.seen("work", "a")
    assert "b.py: your task lists this file" in second.last
    assert len(server.seen("work", "c")) == 1


@pytest.fixture
def with_password(project):
    project.env["POSTGRES_PASSWORD"] = "postgres123"
    project.commit({"db.py": 'PASSWORD = "postgres123"\nPORT = 1\n'})
    project.config["run"]["attempts"] = 1
    return lambda call: next(line for line in call.text.split("\n") if line.startswith("PASSWORD ="))


def test_a_masked_line_that_is_written_back_keeps_its_value(project, server, with_password):
    server.work("a", lambda call: adds("db.py", f"{with_password(call)}\nPORT = 2\n"))
    project.build(task("a", "db.py")).expect(0)
    assert project.read("db.py") == 'PASSWORD = "postgres123"\nPORT = 2\n'
    assert all("postgres123" not in call.text for call in server.calls)


def test_a_mask_reaches_no_other_file(project, server, with_password):
    def by_command(call):
        return [tool("run", command=f"echo '{with_password(call)}' > copy.py"), finish()]

    server.work("a", lambda call: [write("copy.py", with_password(call))], by_command)
    result = project.build(task("a", "db.py")).expect(1)
    assert "is a mask" in server.calls[1].last and "is a mask" in result.tasks["a"]["reason"]


def test_a_change_inside_a_submodule_is_refused(project, server):
    library = project.scratch / "library"
    project.git("init", "-q", str(library))
    (library / "lib.py").write_text("N = 1\n")
    project.git("-C", str(library), "add", ".")
    project.git("-C", str(library), "commit", "-qm", "Start")
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library), "library")
    project.git("commit", "-qm", "Add the library")
    project.config["run"]["attempts"] = 1
    edit = tool("edit_file", path="library/lib.py", old="N = 1", new="N = 2")
    server.work("a", [edit], [tool("run", command="echo N = 2 > library/lib.py"), *adds("a.py")])
    result = project.build(task("a")).expect(1)
    assert all("inside a submodule" in call.last for call in server.calls[1:3])
    assert "library/lib.py" in result.tasks["a"]["reason"]


def test_a_declared_file_that_git_ignores_is_pointed_out(project, server):
    project.commit({".gitignore": "out/\n"})
    make = tool("run", command="mkdir out && echo 1 > out/data.txt")
    server.work("a", [make, *adds("a.py")], adds(".gitignore", ""))
    project.build(task("a", "a.py", "out/data.txt")).expect(0)
    assert "out/data.txt: git ignores this file" in server.calls[1].last and project.read("out/data.txt") == "1\n"


@pytest.fixture
def held(project, server):
    server.work("a", adds("a.py"))
    server.work("b", adds("b.py"))
    server.on("plan", {"tasks": [task("b")]})
    return project.build(task("a"), flags=["--no-apply"]).expect(0).json["run"]


def test_a_guessed_follow_up_inherits_the_hold(project, held):
    result = project.run("build", "Also add b", "--json").expect(0)
    assert not result.json["applied"] and project.git("rev-list", "--count", "HEAD") == "1"


def test_an_explicit_continue_lists_and_applies_both_runs(project, held):
    said = project.run("build", "--continue", "Add b").expect(0).out
    assert f"run {held}: Build the thing" in said and "a.py" in said.partition("Changes")[2]
    assert project.run("status", held, "--json").json["applied"]
    assert "was applied with" in project.run("undo", held).expect(2).err
    project.run("undo").expect(0)
    assert not project.run("status", held, "--json").json["applied"] and not (project.root / "a.py").exists()


@pytest.mark.parametrize(
    ("answers", "meaning"),
    [
        (["yes, go ahead", "Yes.", "OK, thanks!", "sure", "yes please delete them", "同意"], True),
        (["no", "No, keep them.", "don't", "nope!", "不要"], False),
        (["yes, but keep the tests", "maybe", "which files?", "not sure", "no idea", "no wait, yes"], None),
    ],
)
def test_only_a_clear_answer_counts(answers, meaning):
    assert [agrees(answer) for answer in answers] == [meaning] * len(answers)


def test_an_unclear_approval_is_asked_again(project, server):
    project.commit({f"old/{i}.txt": f"{i}\n" for i in range(12)})
    server.work("a", [tool("run", command="rm -r old"), finish()])
    (question,) = project.build(task("a")).expect(3).json["questions"]
    project.run("answer", question["id"], "perhaps some").expect(0)
    (again,) = project.run("resume", "--json").expect(3).json["questions"]
    project.run("answer", again["id"], "yes, go ahead").expect(0)
    assert project.run("resume", "--json").expect(0).tasks["a"]["attempts"] == 1


def test_our_own_half_written_checkout_is_finished(project, server):
    project.commit({"z.txt": "old\n", "keep.txt": "kept\n"})
    full = project.scratch / "full"
    full.touch()
    # A filter that fails in the user's checkout stops git in mid-write, as a full disk does.
    project.git("config", "filter.disk.smudge", f'if [ -e "{full}" ] && [ -d .git ]; then exit 1; else cat; fi')
    project.git("config", "filter.disk.clean", "cat")
    project.git("config", "filter.disk.required", "true")
    project.put({".git/info/attributes": "z.txt filter=disk\n"})
    server.work("a", [write("a.py", "X = 1\nY = 2\n"), write("base.py", "VALUE = 2\n"), *adds("z.txt", "new\n")])
    assert "could not be written" in project.build(task("a")).expect(3).json["reason"]
    project.put({"a.py": "X = 1\nY", "base.py": "VALUE = 2\n", "keep.txt": "mine\n"})
    full.unlink()
    assert project.run("resume", "--json").expect(0).json["applied"]
    assert project.git("status", "--porcelain") == "M keep.txt" and project.read("z.txt") == "new\n"


def test_a_models_task_is_not_merged_into_a_templates():
    from metaorch.core.plan import Task
    from metaorch.planning.refine import _merged

    tasks = (Task("a", "Render it", files=("x",), template="dockerfile"), Task("b", "Adapt it", files=("x",)))
    assert _merged(tasks) == tasks


def test_show_has_a_voted_tasks_transcripts(project, server):
    server.work("a", adds("a.py"))
    project.build(task("a", candidates=2)).expect(0)
    shown = project.run("show", "a").out
    assert "Candidate 2" in shown and shown.count("write_file a.py") == 2


def test_a_conflict_names_its_file(project, server):
    project.config["run"]["attempts"] = 1
    server.on("work", [tool("give_up", reason="No idea.")], task="b")
    server.work("a", adds("base.py", "VALUE = 2\n"))
    project.build(task("a"), task("b")).expect(1)
    project.git("switch", "-qc", "fix")
    project.commit({"base.py": "VALUE = 3\n"})
    project.git("switch", "-q", "main")
    project.run("retry", "b", "--from", "fix").expect(0)
    assert "b has a conflict in base.py" in project.run("resume").out


def test_a_run_that_changed_nothing_is_neither_applied_nor_reverted(project, server):
    project.config["run"]["review"] = True
    said = project.build(task("a")).expect(0).err
    assert "nothing has changed" in said and "applied" not in said
    assert "nothing to revert" in project.run("undo").expect(0).out
