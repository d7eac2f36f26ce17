import random

import networkx as nx
import pytest

from metaorch.ui.lanes import layout
from tests.ui.scripted import diamond, fan, tangle, task

UP, DOWN = "│├┤┼╰╯┴", "│├┤┼╮"


def drawn(tasks):
    return layout(tuple((each.id, each.depends_on) for each in tasks))


def trace(rows):
    """The edges that a reader finds, from the glyphs alone."""
    edges, carried, above = set(), {}, ""
    for row, following in zip(rows, [*(row.cells for row in rows[1:]), ""], strict=True):
        cells = row.cells.ljust(200)
        here = left = right = cells.index("●")
        while cells[left - 1] == "─":
            left -= 2
        while cells[right + 1] in "─▸":
            right += 2
        pours = right if cells[right - 1] == "▸" else None
        inputs = [x for x in range(left, right + 1) if cells[x] in UP and cells[x] != "│" and x != pours]
        top = above.ljust(200)[here]
        if top in DOWN or (top == "●" and not inputs and cells[here - 1] != "·"):
            inputs.append(here)
        edges |= {(source, row.task) for x in inputs for source in carried[x]}
        assert all(x in carried for x, glyph in enumerate(cells) if glyph in UP), "a line comes from nowhere"
        carried = {x: carried.get(x, set()) for x, glyph in enumerate(cells) if glyph in DOWN}
        assert all(following.ljust(200)[x] in UP + "●" for x in carried), "a line leads nowhere"
        if pours:
            carried[pours] = carried[pours] | {row.task}
        else:
            carried[here] = {row.task}
        above = cells
    return edges


def layers(rng):
    tasks, previous = [], []
    for level in range(rng.randint(2, 5)):
        names = [f"t{level}_{n}" for n in range(rng.randint(1, 6))]
        for name in names:
            tasks.append(task(name, *(previous if rng.random() < 0.7 else [o for o in previous if rng.random() < 0.5])))
        previous = names
    return tasks


def test_lanes_connect_each_task_to_exactly_its_reduced_dependencies():
    for seed in range(200):
        rng = random.Random(seed)
        tasks = layers(rng) if seed % 2 else tangle(rng, rng.randint(1, 30), rng.randint(2, 12))
        if seed % 3:
            rng.shuffle(tasks)
        rows = drawn(tasks)
        reduced = nx.transitive_reduction(nx.DiGraph((other, each.id) for each in tasks for other in each.depends_on))
        assert sorted(row.task for row in rows) == sorted(each.id for each in tasks)
        assert trace(rows) == set(reduced.edges), "\n".join([f"seed {seed}", *(f"{r.cells} {r.task}" for r in rows)])


def test_a_diamond_keeps_the_plans_order():
    assert [(row.cells.rstrip(), row.task) for row in drawn(diamond())] == [
        (" ●", "model"),
        (" ├─●", "api"),
        (" ● │", "ui"),
        (" ╰─●", "docs"),
    ]


def chains():
    first = [task(f"a{n}", "root") for n in range(50)]
    second = [task(f"b{n}", f"a{n}") for n in range(50)]
    return [task("root"), *first, *second, task("last", *(each.id for each in second))]


@pytest.mark.parametrize("tasks", [fan(1000), fan(40)[:-1], chains(), [task(f"t{n}") for n in range(50)]])
def test_wide_plans_need_few_lanes(tasks):
    assert max(len(row.cells) for row in drawn(tasks)) <= 6
