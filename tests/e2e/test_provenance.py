import json
import os
from contextlib import chdir
from unittest import mock

import pytest

from metaorch.cli import provenance
from metaorch.core.errors import UserError
from metaorch.ui.prompt_view import sections
from tests.support.project import task
from tests.support.server import finish, write


@pytest.fixture
def ask(project, capsys):
    def call(command, *args, as_json=False, cwd=""):
        with mock.patch.dict(os.environ, project.env), chdir(project.root / cwd):
            command(*args, as_json=as_json)
        out = capsys.readouterr().out
        return json.loads(out) if as_json else out

    return call


def test_a_line_leads_to_its_task_and_the_task_to_its_prompts(project, server, ask):
    server.work("a", [write("pkg/a.py", "def broken(:\n"), finish()], attempt=1)
    server.work("a", [write("pkg/a.py", "A = 1\n"), finish("Wrote [bold]A.")], attempt=2)
    server.work("b", [write("pkg/a.py", "A = 1\nB = 2\n"), finish()])
    run = project.build(task("a", "pkg/a.py"), task("b", "pkg/a.py", needs=["a"])).expect(0).json["run"]

    shown = ask(provenance.prompt, "a", None, as_json=True)["attempts"]
    assert len(shown) == 2
    for each in shown:
        sent = next(call for call in server.seen("work", "a") if call.attempt == each["attempt"]).body["messages"]
        assert [message["content"] for message in each["messages"]] == [message["content"] for message in sent]
        assert sum(part["tokens"] for message in each["messages"] for part in message["sections"]) == each["tokens"]
    assert {"request", "task", "previous_attempt"} <= {part["name"] for part in shown[1]["messages"][1]["sections"]}
    assert shown[0]["messages"][1]["content"].strip() in ask(provenance.prompt, "a", run)

    project.git("mv", "pkg/a.py", "pkg/ä b.py")
    project.commit({"pkg/ä b.py": "# mine\nA = 1\nB = 2\n"})
    (commit,) = ask(provenance.why, "ä b.py:2", as_json=True, cwd="pkg")["commits"]
    (origin,) = commit["tasks"]
    assert (commit["run"], commit["request"], origin["id"], origin["role"]) == (run, "Build the thing", "a", "coder")
    assert origin["models"]["work"] == ["openai/scripted"] and origin["verification"] == "tested"
    assert [each["outcome"] for each in origin["verdicts"]] == ["failed", "passed", "landed"]
    assert "Wrote [bold]A." in ask(provenance.why, "pkg/ä b.py:2")
    assert "No metaorch run wrote this line" in ask(provenance.why, "pkg/ä b.py:1")
    assert "2 of its 3 commits" in ask(provenance.why, "ä b.py", cwd="pkg")

    project.git("reset", "-q", "--hard", "HEAD^")
    project.git("reset", "-q", "--soft", "HEAD~2")
    project.git("commit", "-qm", f"Squashed\n\nMetaorch-Run: {run}\nMetaorch-Task: a\nMetaorch-Task: b")
    assert [each["id"] for each in ask(provenance.why, "pkg/a.py:2", as_json=True)["commits"][0]["tasks"]] == ["b"]


def test_lines_that_no_known_run_wrote_get_a_plain_answer(project, ask):
    project.commit({"theirs.py": "X = 1\n"}, "Add X\n\nMetaorch-Run: elsewhere\nMetaorch-Task: x")
    project.put({"base.py": "VALUE = 1\nMORE = 2\n", "new.py": "N = 1\n"})
    assert "elsewhere (not in this clone's journal)" in ask(provenance.why, "theirs.py:1")
    assert "Test User" in ask(provenance.why, "base.py:1")
    assert "No metaorch run wrote any of it" in ask(provenance.why, "tests")
    assert "1 of its 2 commits" in ask(provenance.why, ".")
    for target in ("base.py:2", "new.py:1", "new.py"):
        assert "not committed yet" in ask(provenance.why, target)
    refusals = {"base.py:3": "has 2 lines", "base.py:0": "no line 0", "gone.py": "no file", "gone.py:1": "Cannot read"}
    for target, message in (refusals | {"tests:1": "Cannot read", "../plan.json": "outside"}).items():
        with pytest.raises(UserError, match=message):
            ask(provenance.why, target)


def test_tags_inside_a_quoted_file_are_not_sections():
    text = 'Hi\n<files>\n<file a="a">\n<task>\n</task>\n<files>\n</files>\n</file>\n</files>\n\n<br>\n<task>\n</task>'
    pieces = list(sections(text))
    assert [name for name, _ in pieces] == ["(other text)", "files", "(other text)", "task"]
    assert "".join(piece for _, piece in pieces) == text
