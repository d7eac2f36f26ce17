"""Runs made of scripted events, and what the views print for them."""

import io

from rich.console import Console

from metaorch.core import events as ev
from metaorch.core import fold
from metaorch.core.findings import Finding
from metaorch.core.plan import Plan, Task
from metaorch.core.state import State


def task(name, *needs, **more):
    return Task(name, f"Build {name}", depends_on=needs, **more)


def diamond():
    return [task("model"), task("api", "model"), task("ui", "model"), task("docs", "api", "ui", "model")]


def fan(size):
    middle = [task(f"part{n}", "root") for n in range(size - 2)]
    return [task("root"), *middle, task("last", *(each.id for each in middle))]


def tangle(rng, size, reach=8):
    names = [f"t{n}" for n in range(size)]
    near = [names[max(n - reach, 0) : n] for n in range(size)]
    return [task(name, *rng.sample(near[n], min(len(near[n]), rng.randint(0, 3)))) for n, name in enumerate(names)]


class Run:
    def __init__(self, tasks, request="Add comments", jobs=4):
        self.state, self.entries, self.listeners, self.now = State("r1"), [], [], 1000.0
        self.record(ev.RunStarted(request, "a" * 40, "refs/heads/main", "/repo", jobs, 3, 5.0, 9000, {}, {}))
        if tasks:
            self.record(ev.BaseChecked("tested", "3 passed"), ev.PlanAccepted(Plan(tuple(tasks))))

    def record(self, *events):
        for event in events:
            self.now += 1
            self.entries.append(entry := ev.Entry(len(self.entries) + 1, "r1", "engine", self.now, None, event))
            fold.apply(self.state, entry)
            for listener in self.listeners:
                listener(entry)
        return self

    def start(self, name, usd=0.02):
        call = ev.CallAnswered("c", "work", name, "model", 1000, 100, usd, 1.0)
        return self.record(ev.AttemptStarted(name, self.state.tasks[name].attempts + 1, self.state.tip), call)

    def land(self, name, usd=0.02):
        self.start(name, usd).record(ev.GatesPassed(name, ("scope", "syntax")), ev.TaskLanded(name, "b" * 40))
        return self.record(ev.TipMoved("b" * 40, "tested", "5 passed"))

    def reject(self, name, message="test_add fails"):
        return self.start(name).record(ev.AttemptFailed(name, (Finding("tests", message, evidence="assert 1 == 2"),)))

    def fail(self, name, message="test_add fails"):
        return self.reject(name, message).record(ev.TaskFailed(name, f"tests: {message}"))


def screen(width=80, **more):
    return Console(file=io.StringIO(), width=width, **more)


def printed(view, *args, width=80, **more):
    view(console := screen(width), *args, **more)
    return console.file.getvalue()
