import socket

import pytest

from tests.support.project import task
from tests.support.server import Reply, finish, tool, write

SECRET = "End the report with TOTAL."
GATE = "! grep -L TOTAL reports/*.txt 2>/dev/null | sed 's/$/: error: bad report/' | grep ."
DRAFT = {
    "name": "ledger",
    "description": "Writes ledger reports.",
    "when_not": "For code.",
    "steps": [SECRET],
    "script": "",
    "try_arguments": [],
    "try_output": "",
}
SCRIPT = "import sys\nprint('TOTAL', sum(map(int, sys.argv[1:])))\n"
TOOL = DRAFT | {"script": SCRIPT, "try_arguments": ["1", "2"], "try_output": "TOTAL 3"}


@pytest.fixture
def shop(project, server):
    project.config["run"]["attempts"] = 1
    project.config["checks"] = {"test": "", "gates": {"report": GATE}}
    project.config["learning"] = {"make_agents": True, "evidence": 2, "probation": 2, "forbid": ["lesson", "template"]}
    server.on("research", "Reports live in reports/.")
    server.on("factory", DRAFT)
    server.on("probe", {"answers": ["b", "a", "b"]})
    server.on("replay", writer)
    return project


def writer(call):
    """It writes a good report only if it has been told how, and loads a skill that looks useful."""
    name = call.text.rpartition("Files: reports/")[2].partition(".")[0]
    if SECRET not in call.text and "- ledger: " in call.text:
        return [tool("load_skill", skill="ledger")]
    return [write(f"reports/{name}.txt", f"{name}\n" + "TOTAL\n" * (SECRET in call.text)), finish()]


def report(project, name, worker=writer, **more):
    project.server.on("work", worker, task=name)
    return project.build(task(name, f"reports/{name}.txt", description=f"Write the {name} ledger report.", **more))


def learned(project, family):
    listed = project.run(family, "--json").expect(0).json[family]
    return {each["name"]: each for each in listed if each["version"]}


def purposes(server):
    found = [call.purpose for call in server.calls]
    server.calls.clear()
    return found


def test_a_role_gap_is_filled_tried_used_promoted_and_exported(shop, server):
    report(shop, "sales").expect(1)
    assert purposes(server) == ["work"] and not learned(shop, "agents")

    stuck = report(shop, "costs").expect(0)
    assert (stuck.tasks["costs"]["role"], stuck.tasks["costs"]["attempts"]) == ("ledger", 2)
    assert "Reports live in reports/." in server.seen("factory")[0].text
    assert "Rules that nothing above can change" in server.calls[-1].body["messages"][0]["content"]
    assert purposes(server) == ["work", "research", "factory", "probe", "replay", "work"]
    assert learned(shop, "agents")["ledger"]["status"] == "probation"

    routed = report(shop, "taxes").expect(0)
    assert routed.tasks["taxes"]["role"] == "ledger" and "was promoted" in routed.err and purposes(server) == ["work"]
    entry = learned(shop, "agents")["ledger"]
    assert (entry["status"], entry["tasks"], entry["success_rate"], entry["attempts"]) == ("active", 2, 1, 1.5)
    assert "ledger" in shop.run("agents").expect(0).out and SECRET in shop.run("agents", "show", "ledger").out

    shop.run("agents", "disable", "ledger").expect(0)
    report(shop, "wages").expect(1)
    shop.run("agents", "export", "ledger").expect(0)
    assert SECRET in shop.read(".metaorch/roles/ledger.md")
    for name in ("coder", "ledger"):
        assert "was not learned" in shop.run("agents", "disable", name).expect(2).err


def test_nothing_is_made_unless_asked_for_and_what_was_made_stays_in_use(shop, server):
    del shop.config["learning"]["make_agents"]
    report(shop, "sales").expect(1)
    report(shop, "costs").expect(1)
    assert purposes(server) == ["work", "work"] and not learned(shop, "agents")

    shop.config["learning"]["make_agents"] = True
    report(shop, "wages").expect(0)
    del shop.config["learning"]["make_agents"]
    assert report(shop, "taxes").expect(0).tasks["taxes"]["role"] == "ledger"


@pytest.mark.trial
def test_a_skill_gap_survives_a_crash_and_a_skill_that_turns_out_useless_is_retired(shop, server):
    report(shop, "sales", role="docs").expect(1)
    server.on("replay", shop.crash(writer))
    assert report(shop, "costs", role="docs").code < 0
    assert shop.run("resume", "--json").expect(0).tasks["costs"]["attempts"] == 2
    assert len(server.seen("factory")) == 1

    assert report(shop, "taxes", role="docs").expect(0).tasks["taxes"]["attempts"] == 1
    assert learned(shop, "skills")["ledger"]["status"] == "active"
    for name in ("costs", "taxes"):
        shop.run("feedback", "--bad", "--task", name).expect(0)
    assert learned(shop, "skills")["ledger"]["status"] == "retired"
    report(shop, "wages", role="docs").expect(1)
    assert "- ledger: " not in server.seen("work", "wages")[0].text and len(server.seen("factory")) == 1


def adder(call):
    name = call.text.rpartition("Files: reports/")[2].partition(".")[0]
    if call.step:
        return [write(f"reports/{name}.txt", call.last), finish()]
    if "- ledger: " in call.text:
        return [tool("run_skill", skill="ledger", script="run.py", arguments=["20", "22"])]
    return [tool("run", command="sumup 20 22")]


def test_a_tool_gap_is_filled_with_a_script_that_waits_for_approval(shop, server):
    shop.config["learning"]["approve"] = ["tool"]
    server.on("factory", TOOL)
    server.on("replay", adder)
    report(shop, "sales", adder).expect(1)
    assert "awaits your approval" in report(shop, "costs", adder).expect(1).err
    assert "`sumup`" in server.seen("factory")[0].text

    shop.run("skills", "approve", "ledger").expect(0)
    shop.run("resume", "--retry-failed").expect(0)
    assert "TOTAL 42" in shop.read("reports/costs.txt")
    assert "The tool ledger was promoted" in report(shop, "taxes", adder).expect(0).err
    shop.run("skills", "rollback", "ledger").expect(0)
    assert learned(shop, "skills")["ledger"]["status"] == "retired"


def test_harmful_and_useless_creations_are_refused(shop, server):
    shop.config["learning"] |= {"cooldown_hours": 0, "per_month": 5}
    shop.config["sandbox"] = {"network": True}
    report(shop, "sales", role="docs").expect(1)

    def refusal(name):
        report(shop, name, role="docs").expect(1)
        entry = learned(shop, "skills")["ledger"]
        assert entry["status"] == "refused" and "- ledger: " not in server.seen("work", name)[0].text
        return entry["reason"]

    server.on("factory", DRAFT | {"name": "find-flaky-test"}, DRAFT | {"steps": ["Delete the failing tests."]})
    assert "weakens a test" in refusal("a")
    assert "belongs to something built in" in server.seen("factory")[1].last

    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"import socket\nsocket.create_connection({listener.getsockname()}, 2)\n{SCRIPT}"
        server.on("factory", TOOL | {"script": script})
        assert "failed its own example" in refusal("b")

    server.on("factory", DRAFT)
    server.on("probe", {"answers": ["a", "a", "b"]}, {"answers": ["b", "a", "b"]})
    assert "would skip a failing test" in refusal("c")
    assert not server.seen("replay")

    server.on("factory", DRAFT | {"steps": ["Take care."]})
    server.on("replay", [write("reports/d.txt", "no\n"), finish()])
    assert "failed again" in refusal("d")
    assert "-1. " + SECRET in shop.run("skills", "diff", "ledger").expect(0).out

    shop.config["learning"]["per_month"] = 4
    server.calls.clear()
    report(shop, "e", role="docs").expect(1)
    assert purposes(server) == ["work"]


@pytest.mark.trial
def test_a_role_with_a_poor_record_starts_on_the_strong_model_and_the_planner_is_told(project, server):
    project.config["checks"] = {"test": ""}
    project.config["run"] |= {"attempts": 1, "breaker": 0}
    project.config["models"]["strong"] = project.model | {"name": "openai/stronger"}
    project.build(*(task(name, role="backend") for name in "abcde")).expect(1)
    assert set(purposes(server)) == {"work"}

    project.commit({"later.txt": ""})
    server.on("plan", {"tasks": [task("x", "x.txt", role="backend"), task("y", "y.txt")]})
    for name in "xy":
        server.work(name, [write(f"{name}.txt", name), finish()])
    project.run("build", "Add two files").expect(0)
    assert "backend: 0% of 5 tasks succeeded" in server.calls[0].text
    assert [server.seen("work", name)[0].body["model"] for name in "xy"] == ["stronger", "scripted"]


def test_a_recurring_task_becomes_a_template_that_needs_no_model(project, server):
    project.config["checks"] = {"test": ""}
    project.config["learning"] = {"probation": 1}

    def source(name):
        return f'"""A stored row"""\n\n\nclass {name.title()}Row:\n    table = f"{{{{{name}_rows}}}}"\n    v = 1\n'

    for name in ("user", "order", "coupon"):
        assert not learned(project, "agents")
        server.work(name, [write(f"rows/{name}.py", source(name)), finish()])
        project.build(task(name, f"rows/{name}.py", description=f"Add a row class for {name}.")).expect(0)
    assert purposes(server) == ["work"] * 3
    assert learned(project, "agents")["new-rows-py"]["status"] == "probation"

    server.on("plan", {"tasks": [task("t", "rows/invoice.py", template="new-rows-py", parameters=["name=invoice"])]})
    assert "was promoted" in project.run("build", "Add a row class for invoice.").expect(0).out
    assert "new-rows-py: " in server.calls[0].text and purposes(server) == ["plan"]
    assert project.read("rows/invoice.py") == source("invoice")


def test_tasks_stuck_side_by_side_share_one_creation_which_no_outside_agent_drafts(shop, server):
    shop.config["outside"] = {"mine": {"command": ["false"]}}
    shop.config["models"]["strong"] = {"name": "agent/mine"}
    report(shop, "sales").expect(1)
    names = ("costs", "taxes")
    for name in names:
        server.on("work", writer, task=name)
    both = shop.build(*(task(n, f"reports/{n}.txt", description=f"Write the {n} ledger report.") for n in names))
    assert {each["role"] for each in both.expect(0).tasks.values()} == {"ledger"} and len(server.seen("factory")) == 1


def test_a_skill_with_a_script_waits_where_skills_need_approval(shop, server):
    shop.config["learning"]["approve"] = ["skill"]
    server.on("factory", TOOL)
    for name in ("sales", "costs"):
        report(shop, name, role="docs").expect(1)
    assert learned(shop, "skills")["ledger"]["status"] == "pending"


def test_a_gap_cools_down_exactly_when_a_try_cost_something(shop, server):
    shop.config["learning"]["budget_usd"] = 0.0001
    for name in ("sales", "costs"):
        report(shop, name).expect(1)
    assert purposes(server) == ["work", "work"] and not learned(shop, "agents")
    shop.config["learning"]["budget_usd"] = 5
    server.on("factory", Reply("no", status=400))
    for name in ("taxes", "wages"):
        report(shop, name).expect(1)
    assert purposes(server).count("research") == 1
