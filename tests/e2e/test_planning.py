import json
import tomllib

import pytest

from tests.support.project import task
from tests.support.server import finish, write


def test_the_planner_sees_the_repository_and_gets_its_errors_back(project, server):
    project.commit(
        {"AGENTS.md": "Always use tabs.\n", "shop.py": "def total(cart):\n    return 0\n", ".env": "TOKEN=hunter2\n"}
    )
    looped = {"tasks": [task("a", needs=["b"]), task("b", "../x", needs=["a", "ghost"], role="wizard")]}
    server.on("plan", looped, {"tasks": [task("a", "one.py")]}, {"tasks": [task("a", "one.py", "two.py")]})
    output = project.scratch / "out.toml"

    project.run("plan", "Write one.py and two.py", "-o", str(output)).expect(0)

    first, second, third = server.calls
    assert "Always use tabs." in first.text and "def total(cart)" in first.text and "hunter2" not in first.text
    for problem in ("a -> b -> a", "'ghost'", "'wizard'", "unsafe path '../x'"):
        assert problem in second.last
    assert "two.py" in third.last
    assert tomllib.loads(output.read_text())["tasks"][0]["files"] == ["one.py", "two.py"]
    assert project.run("runs", "--json").json == []

    server.work("a", [write("one.py", "X = 1\n"), finish()])
    project.run("build", "--plan", str(output)).expect(0)
    assert "Write one.py and two.py" in server.seen("work")[0].text


def test_a_planner_that_never_gets_it_right_is_given_up_on(project, server):
    server.on("plan", '{"task_id": 1}\n\n{"task_id": 2}')
    assert "no valid plan" in project.run("build", "-", stdin="\ufeff做点什么\r\n".encode()).expect(2).err
    assert len(server.calls) == 3
    assert "<request>\n做点什么\n</request>" in server.calls[0].text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"tasks": [{"id": "a", "description": "x", "depends-on": []}]}', "did you mean 'depends_on'"),
        (b'{"tasks": [{"id": "a"}]}', "tasks[0].description is missing"),
        (b'{"tasks": [{"id": "a b", "description": "x"}]}', "an id must be"),
        (b'{"tasks": [{"id": "a", "description": "x"}, {"id": "a", "description": "y"}]}', "duplicate"),
        (b'{"tasks": [{"id": "a", "description": "x", "files": [".git/config"]}]}', "unsafe path"),
        (b'{"tasks": []}', "between 1 and"),
        (b'{"tasks": [', "not valid JSON"),
        ('{"tasks": []}'.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_plan_file_is_refused_before_anything_starts(project, server, content, cause):
    (path := project.scratch / "bad.json").write_bytes(content)
    assert cause in project.run("build", "--plan", str(path)).expect(2).err
    assert not server.calls and project.git("branch", "--list", "metaorch/*") == ""


def test_a_plan_file_is_drawn_in_every_format(project):
    plan = project.plan(task("one", title='say "hi" [red]'), task("two", needs=["one"]))

    def drawn(form):
        return project.run("dag", "--plan", plan, "--format", form).expect(0).out

    assert "[red]" in drawn("text")
    assert "-->" in drawn("mermaid")
    assert drawn("dot").startswith("digraph")
    assert json.loads(drawn("json"))["tasks"][1]["depends_on"] == ["one"]
