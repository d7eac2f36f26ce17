"""The code corrects the plan, before dispatch and during the run."""

import threading

from tests.support.project import task
from tests.support.server import finish, tool, until, write


def once(project, name, state, reply):
    """Hold a reply back until a task is in some state."""

    def held(call):
        until(lambda: project.status().states[name] == state)
        return reply

    return held


def test_an_edge_that_the_code_implies_is_added_and_a_mere_import_is_not(project, server):
    project.commit(
        {
            "money.py": "def price(item):\n    return 1\n",
            "shop.py": "from money import price\n",
            "ui.py": "import shop\n",
        }
    )
    server.work("money", [write("money.py", "def price(item, currency='EUR'):\n    return 1\n"), finish()])
    server.work("shop", [write("shop.py", "from money import price\n\nX = price(1, 'USD')\n"), finish()])
    server.work("ui", [write("ui.py", "import shop\n\nY = 1\n"), finish()])
    tasks = [
        task("shop", "shop.py"),
        task("ui", "ui.py"),
        task("money", "money.py", provides=["money.py: def price(item, currency)"]),
    ]

    result = project.build(*tasks).expect(0)

    assert (result.tasks["shop"]["depends_on"], result.tasks["ui"]["depends_on"]) == (["money"], [])
    assert "whose signature money changes" in project.run("show", "shop").out


def test_work_that_imports_what_is_coming_waits_at_no_cost(project, server):
    server.work("user", [write("user.py", "from helper import assist\n"), finish()])
    server.work("helper", once(project, "user", "waiting", [write("helper.py", "def assist():\n    pass\n"), finish()]))
    result = project.build(task("user", "user.py"), task("helper", "helper.py")).expect(0)
    assert (result.tasks["user"]["depends_on"], result.tasks["user"]["attempts"]) == (["helper"], 1)
    assert len(server.seen("work", "user")) == 1


def test_an_import_that_nobody_provides_and_a_broken_contract_go_back(project, server):
    server.work("a", [write("a.py", "from base import MISSING\n"), finish()], attempt=1)
    server.work("a", [write("a.py", "def other():\n    pass\n"), finish()], attempt=2)
    server.work("a", [write("a.py", "def promised():\n    pass\n"), finish()], attempt=3)
    project.build(task("a", "a.py", provides=["a.py: def promised()"])).expect(0)
    second, third = (call.text.partition("<previous_attempt>")[2] for call in server.seen("work")[1:])
    assert "MISSING" in second and "promised" in third


def test_references_are_checked_again_on_the_merged_tree(project, server):
    project.config["run"]["attempts"] = 1
    project.commit({"lib.py": "def old():\n    pass\n"})
    began = threading.Event()
    server.work("rename", lambda call: began.wait(60) and [write("lib.py", "def new():\n    pass\n"), finish()])
    late = once(project, "rename", "landed", [write("use.py", "from lib import old\n")])
    server.work("use", [tool("read_file", path="lib.py")], lambda call: began.set() or late)
    result = project.build(task("rename", "lib.py"), task("use", "use.py")).expect(1)
    assert result.states == {"rename": "landed", "use": "failed"} and "references" in result.tasks["use"]["reason"]
    assert "+def new" in server.seen("work", "use")[-1].last


def mutual(server):
    server.work("a", [write("a.py", "def fa():\n    from b import fb\n\n    return fb\n"), finish()])
    server.work("b", [write("b.py", "def fb():\n    from a import fa\n\n    return fa\n"), finish()])
    stub = "def fb():\n    raise NotImplementedError  # metaorch-stub(b)\n"
    server.work("b-interface", [write("b.py", stub), finish()])


def test_a_cycle_found_in_the_code_is_broken_with_a_stub(project, server):
    mutual(server)
    server.on("arbitrate", {"task": "b", "interface": "b.py: def fb()"})
    result = project.build(task("a", "a.py"), task("b", "b.py")).expect(0)
    assert set(result.states) == {"a", "b", "b-interface"}
    assert "return fa" in project.read("b.py") and len(server.seen("work")) == 3


def test_a_planned_cycle_is_broken_and_an_unfilled_stub_fails_the_run(project, server):
    project.config["run"]["attempts"] = 1
    mutual(server)
    server.work("b", [write("other.py", "X = 1\n"), finish()])
    server.on("plan", {"tasks": [task("a", "a.py", needs=["b"]), task("b", "b.py", needs=["a"])]})
    server.on("arbitrate", {"task": "b", "interface": "b.py: def fb()"})
    result = project.run("build", "Two modules", "--json").expect(1)
    assert result.states == {"b-interface": "landed", "a": "landed", "b": "failed"}
    assert "stub" in result.tasks["b"]["reason"]


def test_a_cycle_that_cannot_be_broken_pauses_with_its_chain(project, server):
    mutual(server)
    reason = project.build(task("a", "a.py"), task("b", "b.py")).expect(3).json["reason"]
    assert "a -> b -> a" in reason or "b -> a -> b" in reason


def test_the_planners_twin_tasks_are_merged(project, server):
    server.on("plan", {"tasks": [task("a", "x.py"), task("b", "x.py"), task("c", "y.py", needs=["b"])]})
    tasks = project.run("plan", "Do it", "--json").expect(0).tasks
    assert list(tasks) == ["a", "c"] and tasks["c"]["depends_on"] == ["a"] and "b part" in tasks["a"]["description"]
