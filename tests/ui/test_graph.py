import random

import pytest
from rich.cells import cell_len

from metaorch.core import events as ev
from metaorch.core import fold
from metaorch.core.plan import Plan
from metaorch.ui.graph import graph
from tests.ui.scripted import Run, diamond, fan, screen, tangle, task


def lines(state, width=80, height=None):
    # A wider console, so that rich's own cropping hides nothing.
    (console := screen(400)).print(graph(state, width, height, now=1100.0))
    return console.file.getvalue().splitlines()


def row(state, name, width=120):
    return next(line for line in lines(state, width) if name in line.split()[:4])


@pytest.mark.parametrize("width", [20, 80, 160])
@pytest.mark.parametrize("size", [4, 40, 200])
def test_one_row_a_task_within_the_width(width, size):
    wide = task("数据" * 30, title="添加评论\n" * 40, role="后端" * 9)
    run = Run([*tangle(random.Random(size), size - 1, reach=size), wide]).land("t0").start(wide.id)
    run.record(ev.StepTaken(wide.id, "运行\t测试\n" * 50))
    drawn = lines(run.state, width)
    assert max(map(cell_len, drawn)) <= width
    assert len([line for line in drawn if not line.startswith(" » more")]) == size


def test_rows_say_what_each_task_waits_on():
    tasks = [task("a", files=("x.py",)), task("b", files=("x.py",)), task("c"), task("d", "a"), task("e"), task("f")]
    run = Run(tasks, jobs=1).reject("a").start("a")
    run.record(ev.StepTaken("a", "run pytest"), ev.QuestionAsked("q1", "e", "Which port?"), ev.TaskParked("e"))
    run.record(ev.EdgeAdded("f", "a", "imports x.py"))
    assert all(part in row(run.state, "a") for part in ("working 2", "$0.04", "run pytest"))
    assert row(run.state, "b").endswith("a holds x.py")
    assert row(run.state, "c").endswith("waits for a free job")
    assert row(run.state, "d").endswith("needs a")
    assert row(run.state, "e").endswith("Which port?")
    assert row(run.state, "f*").endswith("needs a*")
    assert lines(run.state)[-1] == " * inferred: f needs a (imports x.py)"


@pytest.mark.parametrize("height", [5, 8, 20])
def test_a_short_screen_keeps_active_and_failed_tasks(height):
    run = Run(fan(1000)).land("root").start("part7").start("part500").fail("part900")
    drawn = lines(run.state, height=height)
    assert len(drawn) <= height
    assert all(any(f" {name} " in line for line in drawn) for name in ("part7", "part500", "part900"))
    counts = [int(part.split()[0]) for line in drawn if "… " in line for part in line.split("… ")[1].split(", ")]
    assert sum(counts) + sum("… " not in line for line in drawn) == 1000


def test_no_height_is_ever_exceeded():
    run = Run(fan(40)).land("root").record(ev.EdgeAdded("part1", "part0", "imports it"))
    for n in range(2, 38, 5):
        run.start(f"part{n}")
    assert all(len(lines(run.state, height=height)) <= height for height in range(1, 45))


def test_a_preview_has_titles_and_no_state():
    assert lines(fold.preview(Plan(tuple(diamond()))))[1].split() == ["├─●", "api", "coder", "Build", "api"]


def test_a_dead_run_shows_nobody_working():
    run = Run(diamond()).start("model")
    run.state.status = "interrupted"
    assert "stopped" in row(run.state, "model")
