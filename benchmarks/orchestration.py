"""Orchestration against a scripted model: `python -m benchmarks.orchestration [NAME ...]`.

The model's replies are fixed delays, so this measures scheduling and overhead, and says nothing about code quality.
"""

import compileall
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import networkx as nx

import metaorch
from tests.support.project import INSTALLED, Project, task, unit_test
from tests.support.server import Server, finish, tool, write

REPLY_S = 5.0
Graph = dict[str, list[str]]


@contextmanager
def scratch(files: dict[str, str] | None = None) -> Iterator[tuple[Project, Server]]:
    compileall.compile_dir(metaorch.__path__[0], quiet=1)  # as an installer does, even if Python is told to write none
    server = Server()
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder), server).init(files)
        project.config["run"] |= {"budget_usd": 1000, "budget_tokens": 10**9}
        project.config["run"].pop("proof", None)  # at its default
        yield project, server
    server.close()


def after(seconds: float, *calls: object) -> Callable[[object], list[object]]:
    def reply(_: object) -> list[object]:
        time.sleep(seconds)
        return [*calls, finish()]

    return reply


def timed(project: Project, server: Server, tasks: list[dict[str, Any]], jobs: int) -> float:
    """Seconds from the first work call to the exit."""
    running = project.begin(*tasks, flags=["--jobs", str(jobs)], installed=True)
    running.process.wait()
    seconds = time.monotonic() - server.calls[0].started
    running.wait().expect(0)
    return float(seconds)


def modules(server: Server, graph: Graph, seconds: float) -> list[dict[str, Any]]:
    for name in graph:
        server.work(name, after(seconds, write(f"{name}.py", "X = 1\n")))
    return [task(name, f"{name}.py", needs=needs) for name, needs in graph.items()]


def bound() -> None:
    rng = random.Random(1)
    graphs: dict[str, Graph] = {
        "chain": {f"t{i}": [f"t{i - 1}"] * bool(i) for i in range(4)},
        "diamond": {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]},
        "wide": {f"t{i}": [] for i in range(12)},
        "random": {f"t{i}": [f"t{j}" for j in range(i) if rng.random() < 0.2] for i in range(12)},
    }
    for name, graph in graphs.items():
        least = REPLY_S * max(len(nx.dag_longest_path(nx.DiGraph(graph))), len(graph) / 4)
        with scratch() as (project, server):
            seconds = timed(project, server, modules(server, graph, REPLY_S), 4)
        print(f"{name}: {seconds:.1f} s, {seconds / least:.2f}x the lower bound")


def contracts() -> None:
    """A chain of four in which each task calls the one before, and runs its test before it finishes."""
    names = ["t0", "t1", "t2", "t3"]
    with scratch() as (project, server):
        project.config["run"] |= {"review": True, "start_early": True}
        tasks = []
        for number, name in enumerate(names):
            needs = names[number - 1 : number]
            head, inner = (f"import {needs[0]}\n\n\n", f"{needs[0]}.step(value)") if needs else ("", "value")
            files = {
                f"{name}.py": f"{head}def step(value):\n    return {inner} + 1\n",
                f"tests/test_{name}.py": unit_test(f"import {name}", f"{name}.step(2) == {number + 3}"),
            }
            test = tool("run", command=f"python -m unittest tests.test_{name}")
            server.work(name, after(REPLY_S, *(write(*each) for each in files.items()), test))
            tasks.append(task(name, *files, needs=needs, provides=[f"{name}.py: def step(value)"]))
        seconds = timed(project, server, tasks, 4)
        assert project.status().json["proof"]["level"] == "strong"
    print(f"chain with contracts: {seconds:.1f} s, {seconds / (REPLY_S * len(names)):.2f}x its critical path")


def shared() -> None:
    files = {"README.md": "# Parts\n", "registry.py": "NAMES = []\n", "needs.txt": "base\n"}
    seconds = {}
    for jobs in (1, 4):
        with scratch() as (project, server):
            project.commit(files)
            for name in (names := [f"t{i}" for i in range(8)]):
                line = "; ".join(f"echo '# {name}' >> {path}" for path in files)
                server.work(name, after(REPLY_S, write(f"{name}.py", "X = 1\n"), tool("run", command=line)))
            seconds[jobs] = timed(
                project, server, [task(name, f"{name}.py", appends=list(files)) for name in names], jobs
            )
            assert all(name in project.read(path) for name in names for path in files)
    print(f"shared files: {seconds[1] / seconds[4]:.2f}x faster than --jobs 1")


def startup() -> None:
    def median(*command: str) -> float:
        def once() -> float:
            began = time.monotonic()
            subprocess.run(command, cwd=project.root, env=project.env, check=True, capture_output=True)
            return time.monotonic() - began

        return statistics.median(once() for _ in range(7))

    with scratch() as (project, server):
        timed(project, server, modules(server, {f"t{i}": [] for i in range(12)}, 0), 4)
        floor = median(sys.executable, "-c", "import typer, rich.console")
        for command in ("--help", "status", "dag"):
            print(f"{command}: {median(INSTALLED, command) / floor:.2f}x the import of typer and rich")


def prefix() -> None:
    with scratch() as (project, server):
        for name in "abcd":
            server.work(name, *([write(f"{name}{step}.py", f"X = {step}\n" * 20)] for step in range(5)))
        timed(project, server, [task(name) for name in "abcd"], 4)
    sent = [json.dumps([call.body["tools"], call.body["messages"]]) for call in server.calls]
    common = os.path.commonprefix  # compares any strings, character by character
    repeated = sum(max((len(common([a, b])) for b in sent[:i]), default=0) for i, a in enumerate(sent))
    print(f"prompt bytes that repeat an earlier prefix: {repeated / sum(map(len, sent)):.0%}")


def peak_mb(project: Project) -> float:
    status = Path(f"/proc/{project.started[-1].pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def memory() -> None:
    together, peaks = threading.Barrier(16), []

    def reply(call: Any) -> list[object]:
        together.wait()
        peaks.append(peak_mb(project))
        return [finish()]

    with scratch() as (project, server):
        for name in (names := [f"t{i}" for i in range(16)]):
            server.work(name, [write(f"{name}.py", "X = 1\n")], reply)
        timed(project, server, [task(name) for name in names], 16)
    print(f"16 workers: {max(peaks):.0f} MB")


if __name__ == "__main__":
    measures = {each.__name__: each for each in (bound, contracts, shared, startup, prefix, memory)}
    for chosen in sys.argv[1:] or measures:
        measures[chosen]()
