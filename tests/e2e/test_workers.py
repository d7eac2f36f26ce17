import signal
import sys
import threading

from tests.support.project import task
from tests.support.server import APPROVE, Reply, finish, tool, until, write


def test_damaged_replies_are_never_applied_in_part(project, server):
    server.work(
        "a",
        Reply(calls=[write("cut.py", "X = 1\n")], finish_reason="length"),
        [write("before.py", "X = 1\n"), {"name": "write_file", "arguments": '{"path": "x.py", "content": "X'}],
        "The query cannot be answered with the provided tools.",
        [write("good.py", "X = 1\n"), finish()],
    )
    project.build(task("a")).expect(0)
    assert project.git("show", "--name-only", "--format=") == "good.py"


def test_file_tools_stay_inside_the_worktree_and_away_from_secrets(project, server):
    (outside := project.scratch / "outside.txt").write_text("private words")
    (project.root / "link").symlink_to(outside)
    project.git("add", "link")
    project.commit({".env": "TOKEN=hunter2\n", "vendor/lib.py": "X = 1\n"})
    project.config["run"]["protected"] = ["vendor/"]
    refused = [tool("read_file", path=path) for path in ("link", str(outside), ".env", ".git")]
    refused += [write(path, "x") for path in ("link", "../up.txt", ".metaorch.toml", "vendor/lib.py")]
    server.work("a", [*refused, finish()], [tool("search", query="TOKEN"), write("ok.py", "X = 1\n")])

    project.build(task("a")).expect(0)

    results = [message["content"] for message in server.calls[1].body["messages"] if message["role"] == "tool"]
    assert len(results) == 9 and all(result.startswith("Error") for result in results)
    assert "hunter2" not in server.calls[-1].text and "private words" not in server.calls[-1].text
    assert outside.read_text() == "private words"
    assert project.git("show", "--name-only", "--format=") == "ok.py"


def test_a_protected_file_changed_by_a_command_is_dropped(project, server):
    project.config["run"]["protected"] = ["base.py"]
    server.work(
        "a", [tool("run", command="echo 'VALUE = 2' > base.py"), write("ok.py", "X = 1\n"), finish()], attempt=1
    )
    result = project.build(task("a")).expect(0)
    assert result.tasks["a"]["attempts"] == 2
    assert project.git("show", "--name-only", "--format=") == "ok.py"


def test_tasks_that_claim_one_file_take_turns(project, server):
    server.work("a", [write("shared.txt", "from a\n"), finish()])
    server.work("b", [tool("edit_file", path="shared.txt", old="from a", new="from a\nfrom b"), finish()])
    project.build(task("a", "shared.txt"), task("b", "./shared.txt")).expect(0)
    assert project.read("shared.txt") == "from a\nfrom b\n"


def test_a_conflict_goes_back_with_both_intents_and_spends_no_attempt(project, server):
    began = threading.Event()

    def first(call):
        began.wait(60)
        return [write("base.py", "VALUE = 2\n"), finish()]

    def late(call):
        began.set()
        until(lambda: project.status().states["a"] == "landed")
        return [write("base.py", "VALUE = 3\n"), finish()]

    server.work("a", first)
    server.work("b", late, project.crash([write("base.py", "VALUE = 2 + 3\n"), finish()]))
    result = project.survive(task("a"), task("b")).expect(0)
    assert result.tasks["b"]["attempts"] == 1
    assert "Do the a part." in server.seen("work", "b")[-1].last
    assert project.read("base.py") == "VALUE = 2 + 3\n"


def test_review_findings_go_back_to_the_worker(project, server):
    project.config["run"]["review"] = True
    server.on("review", "Looks fine to me!", {"approve": False, "findings": ["a.py: zero divides"]}, APPROVE)
    server.work("a", [write("a.py", "X = 1\n"), finish()])
    server.work("a", [write("a.py", "X = 2\n"), finish()], attempt=2)
    project.build(task("a")).expect(0)
    assert "+X = 1" in server.seen("review")[0].text
    assert "zero divides" in server.seen("work")[1].text
    assert "zero divides" in server.seen("review", "a")[-1].text
    assert "zero divides" in project.run("show", "a").expect(0).out


def test_an_empty_diff_needs_the_reviewers_agreement(project, server):
    server.work("a", [finish("Nothing was needed.")])
    assert "changed nothing" in project.build(task("a", "base.py")).expect(1).tasks["a"]["reason"]
    project.config["run"]["review"] = True
    assert project.build(task("a", "base.py")).expect(0).tasks["a"]["commit"] is None


def test_a_stuck_worker_is_nudged_and_then_stopped(project, server):
    project.config["run"]["attempts"] = 1
    server.on("work", [tool("read_file", path="base.py")], task="a")
    assert "repeating" in project.build(task("a")).expect(1).tasks["a"]["reason"]
    assert len(server.seen("work")) == 4 and "something different" in server.seen("work")[-1].last


def test_a_model_that_refuses_tools_writes_whole_files_within_its_context(project, server):
    project.model |= {"context_tokens": 2048, "max_output_tokens": 512}
    project.commit({f"pkg/module{i}.py": f"def function_{i}(argument):\n    pass\n" for i in range(300)})
    texts = ["```python\ndef cut(", "Sure:\n\n```python\nONE = 1\n```\n\nSave it as `a.py` and", "```\nTWO = 2\n```"]
    server.on("work", Reply("smol does not support tools", status=400), *texts, task="a")
    project.build(task("a", "one.py", "two.py")).expect(0)
    assert (project.read("one.py"), project.read("two.py")) == ("ONE = 1\n", "TWO = 2\n")
    assert all("tools" not in call.body and len(call.text) < 1536 * 3 for call in server.calls[1:])


def test_users_override_and_add_roles(project, server):
    project.config["models"]["fast"] = project.model | {"name": "openai/quick"}
    project.config["agents"] = {"backend": {"model": "fast", "rules": ["Never use floats."]}}
    project.put(
        {".metaorch/roles/poet.md": "\ufeff---\r\ntemperature: 0.9\r\ntools: [write_file]\r\n---\r\nRhyme.\r\n"}
    )
    for name in "ab":
        server.work(name, [write(f"{name}.txt", "x\n"), finish()])
    project.build(task("a", role="backend"), task("b", role="poet")).expect(0)
    backend, poet = server.seen("work", "a")[0], server.seen("work", "b")[0]
    assert backend.body["model"] == "quick" and "Never use floats." in backend.text
    assert poet.body["temperature"] == 0.9 and "Rhyme." in poet.text
    offered = {each["function"]["name"] for each in poet.body["tools"]}
    assert "write_file" in offered and "run" not in offered


def test_a_template_needs_no_model_and_passes_the_gates(folder):
    del folder.config["models"], folder.config["checks"]
    running = folder.begin(task("new", template="python-package", parameters=["name=my-tool"]))
    until(lambda: (folder.root / ".git/refs/metaorch").exists())
    assert running.signal(signal.SIGKILL).code == -signal.SIGKILL
    result = folder.run("resume", "--json").expect(0)
    assert (result.json["verification"], result.json["usage"]["calls"]) == ("tested", 0)
    assert (folder.root / "src/my_tool/__init__.py").exists()


def test_formatter_hook_gate_and_scope_are_part_of_a_run(project, server):
    project.commit({"app/x.txt": "x\n"})
    project.put({".git/hooks/pre-commit": "#!/bin/sh\n! grep -r FORBIDDEN app\n"})
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    project.config["checks"] |= {
        "format": "sed -i 's/colour/color/' app/*.txt",
        "gates": {"lint": "! grep -rn TODO app"},
    }
    for attempt, word in enumerate(("FORBIDDEN", "TODO", "fine"), 1):
        server.work("a", [write("outside.txt", "x"), write("app/a.txt", f"colour {word}\n")], attempt=attempt)
    assert project.build(task("a"), flags=["--scope", "app"]).expect(0).tasks["a"]["attempts"] == 3
    assert project.read("app/a.txt") == "color fine\n" and not (project.root / "outside.txt").exists()
    assert "Do the a part." in project.run("why", "app/a.txt:1").expect(0).out
    assert "tokens" in project.run("show", "a", "--prompt").expect(0).out


def test_additions_to_a_shared_file_all_land_unless_they_clash(project, server):
    project.config["run"]["attempts"] = 1
    project.commit({"registry.py": "NAMES = []\r\n"})
    together = threading.Barrier(4, timeout=60)
    lines = {"a": "NAMES.append('a')", "b": "NAMES.append('b')", "c": "LIMIT = 1", "d": "LIMIT = 2"}

    def append(call):
        together.wait()
        return [write("registry.py", f"NAMES = []\n{lines[call.task]}\n"), finish()]

    for name in lines:
        server.work(name, append)
    result = project.build(*(task(name, appends=["registry.py"]) for name in lines)).expect(1)
    merged = project.git("show", f"{result.json['branch']}:registry.py")
    assert merged.count("NAMES.append") == 2 and merged.count("LIMIT") == 1
    stats = project.run("stats", "--json").expect(0).json
    assert stats["roles"]["coder"]["calls"] == len(server.calls) and stats["tasks"][0]["spans"][0]["phase"] == "working"
    assert "critical path" in project.run("stats").expect(0).out


def test_a_role_uses_the_tool_servers_that_it_is_allowed(project, server):
    source = "from mcp.server import MCPServer\ns = MCPServer('x')\n"
    source += "@s.tool()\ndef double(n: int) -> int:\n    return n * 2\ns.run()"
    project.config["mcp"] = {"sums": {"command": [sys.executable, "-c", source]}}
    project.config["agents"] = {"backend": {"mcp": ["sums"]}}
    for name in "ab":
        reply = [write(f"{name}.py", ""), finish()]
        server.work(name, [tool("sums__double", n=21)], project.crash(reply) if name == "a" else reply)
    project.survive(task("a", role="backend"), task("b", needs=["a"])).expect(0)
    assert "42" in server.seen("work", "a")[-1].last and "no tool" in server.seen("work", "b")[-1].last


def test_a_worker_sets_the_time_limit_of_its_command(project, server):
    server.work("a", [tool("run", command="sleep 200", seconds=1)], [write("a.py", ""), finish()])
    project.build(task("a")).expect(0)
    assert "Stopped after 1 seconds" in server.calls[-1].last
