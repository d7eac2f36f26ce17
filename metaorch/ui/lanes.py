"""A graph in lanes, one row a task.

A lane runs down from a task to those that need it. On a task's row, a horizontal line joins it to the lanes of its
dependencies; a lane that the line only crosses stays `│`. Tasks with the same dependents pour into one lane, by an
arrow, so that a wide fan needs three columns:

    ●        root
    ├─●▸╮    a
    ├─●▸┤    b
    ╰─●▸┤    c
        ●    last

A task depends on the task directly above it only if nothing enters it from the side. Where there are several roots,
each is entered by a dot.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

NODE = "●"
Edges = tuple[tuple[str, tuple[str, ...]], ...]  # each task with its dependencies, in the plan's order
Graph = Mapping[str, Sequence[str]]

# By whether the glyph reaches up, down, left and right.
_JUNCTIONS = {
    (True, True, False, True): "├",
    (True, True, True, False): "┤",
    (True, True, True, True): "┼",
    (True, False, False, True): "╰",
    (True, False, True, False): "╯",
    (True, False, True, True): "┴",
    (False, True, True, False): "╮",
}
_FAN = 3  # fewer tasks than this read better in lanes of their own


@dataclass(frozen=True)
class Row:
    task: str
    cells: str  # two cells a lane: a gap, then the lane
    below: frozenset[int]  # the lanes that go on under this row


@dataclass(frozen=True)
class _Place:
    task: str
    column: int
    inputs: tuple[int, ...]
    pours: int | None
    below: frozenset[int]

    @property
    def width(self) -> int:
        return max((self.column, *self.inputs, *self.below)) + 1


@lru_cache(maxsize=4)
def layout(edges: Edges) -> tuple[Row, ...]:
    if not edges:
        return ()
    needs = reduction(dict(edges))
    feeds = _reverse(needs)
    orders = (_earliest(needs), _downwards(needs, feeds), _upwards(needs, feeds))
    places = min((list(_place(order, needs, feeds)) for order in orders), key=lambda p: max(x.width for x in p))
    several_roots = sum(not others for others in needs.values()) > 1
    aboves = (frozenset[int](), *(place.below for place in places))
    return tuple(
        Row(place.task, _draw(place, above, several_roots), place.below)
        for place, above in zip(places, aboves, strict=False)
    )


def reduction(needs: Graph) -> dict[str, list[str]]:
    """Without the edges that longer paths imply."""
    bit = {name: 1 << index for index, name in enumerate(needs)}
    ancestors: dict[str, int] = {}
    kept = {}
    for name in _earliest(needs):
        implied = 0
        for other in needs[name]:
            implied |= ancestors[other]
        kept[name] = [other for other in needs[name] if not implied & bit[other]]
        ancestors[name] = implied | sum(bit[other] for other in kept[name])
    return {name: kept[name] for name in needs}


def _reverse(needs: Graph) -> dict[str, list[str]]:
    feeds: dict[str, list[str]] = {name: [] for name in needs}
    for name, others in needs.items():
        for other in others:
            feeds[other].append(name)
    return feeds


def _earliest(needs: Graph) -> Iterator[str]:
    """The plan's order, as far as the edges allow."""
    names, feeds = list(needs), _reverse(needs)
    index = {name: position for position, name in enumerate(names)}
    missing = {name: len(others) for name, others in needs.items()}
    ready = [index[name] for name in names if not missing[name]]
    while ready:
        yield (name := names[heapq.heappop(ready)])
        for other in feeds[name]:
            missing[other] -= 1
            if not missing[other]:
                heapq.heappush(ready, index[other])


def _downwards(needs: Graph, feeds: Graph) -> Iterator[str]:
    """Follow each chain to its end before starting the next."""
    missing = {name: len(others) for name, others in needs.items()}
    ready = [name for name in needs if not missing[name]][::-1]
    while ready:
        yield (name := ready.pop())
        for other in reversed(feeds[name]):
            missing[other] -= 1
            if not missing[other]:
                ready.append(other)


def _upwards(needs: Graph, feeds: Graph) -> Iterator[str]:
    """Put off each task until just before the first that needs it."""
    return reversed(list(_downwards(dict(reversed(list(feeds.items()))), {n: o[::-1] for n, o in needs.items()})))


def _place(order: Iterable[str], needs: Graph, feeds: Graph) -> Iterator[_Place]:
    awaited: dict[int, int] = {}  # by lane, how many tasks it has yet to reach
    lane_of: dict[str, int] = {}
    targets = {name: tuple(others) for name, others in feeds.items()}
    alike = Counter(targets.values())
    shared: dict[tuple[str, ...], int] = {}
    previous = None  # the column of the task in the row above
    for name in order:
        inputs = sorted({lane_of[other] for other in needs[name]})
        for lane in inputs:
            awaited[lane] -= 1
        ending = [lane for lane in inputs if not awaited[lane]]
        own = [lane for lane in ending if lane != previous or len(inputs) == 1]
        pours = shared.get(targets[name])
        free = next(lane for lane in count() if lane not in awaited)
        # The last task of a fan stays in line with the others.
        in_line = pours is not None and free == previous and max(inputs, default=pours) < free < pours
        column = own[0] if own and not in_line else free
        reach = max((column, *inputs))
        if pours is not None and pours < reach:  # the arrow ends the line, so that all before it are inputs
            pours = None
        if pours is None and targets[name] and alike[targets[name]] >= _FAN:
            pours = shared[targets[name]] = next(lane for lane in count(reach + 1) if lane not in awaited)
        alike[targets[name]] -= 1
        for lane in ending:
            del awaited[lane]
        if targets[name]:
            lane_of[name] = column if pours is None else pours
            awaited[lane_of[name]] = len(targets[name])
        previous = column
        yield _Place(name, column, tuple(inputs), pours, frozenset(awaited))


def _draw(place: _Place, above: frozenset[int], mark_roots: bool) -> str:
    joined = {place.column, *place.inputs, *(() if place.pours is None else (place.pours,))}
    left, right = min(joined), max(joined)
    cells = []
    for lane in range(place.width):
        cells.append("─" if left < lane <= right else " ")
        if lane == place.column:
            cells.append(NODE)
        elif lane in joined:
            cells.append(_JUNCTIONS[lane in above, lane in place.below, lane > left, lane < right])
        else:
            cells.append("│" if lane in above else "─" if left < lane < right else " ")
    if place.pours == right:
        cells[2 * right] = "▸"
    if mark_roots and not place.inputs:
        cells[2 * left] = "·"
    return "".join(cells)
