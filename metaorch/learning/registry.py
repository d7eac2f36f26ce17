"""Each agent's record, and what follows from it for routing and planning."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from metaorch.core.plan import Task
from metaorch.learning import experience, similarity
from metaorch.learning.experience import Experience
from metaorch.learning.items import Item

GENERALIST = Task.role
ENOUGH = 5  # tasks, before a record counts
_LATEST = 20


@dataclass(frozen=True)
class Record:
    """The last three are means for a task."""

    tasks: int = 0
    success_rate: float | None = None
    attempts: float | None = None
    seconds: float | None = None
    cost_usd: float | None = None


def record(tasks: Sequence[Experience]) -> Record:
    if not tasks:
        return Record()
    costs = [each.cost_usd for each in tasks if each.cost_usd is not None]
    return Record(
        len(tasks),
        round(fmean(each.succeeded for each in tasks), 3),
        round(fmean(each.attempts for each in tasks), 2),
        round(fmean(each.seconds for each in tasks), 1),
        round(fmean(costs), 6) if len(costs) == len(tasks) else None,
    )


def of(ref: str, recent: Iterable[Experience]) -> list[Experience]:
    return [each for each in recent if ref in each.used]


def specialist(task: Task, items: Iterable[Item], recent: Sequence[Experience]) -> Item | None:
    """The learned role made for work like this, if the plan chose no specialist; of several, the best by its record."""
    fitting = [
        item
        for item in items
        if item.kind == "role" and task.role == GENERALIST and fit(item, experience.about(task)) >= similarity.ALIKE
    ]
    return max(fitting, key=lambda item: fmean([e.score for e in of(item.ref, recent)] or [0.5]), default=None)


def fit(item: Item, text: str) -> float:
    return max(similarity.of_texts(text, each) for each in (item.text, *item.about.split("\n\n")))


def outmatched(role: str, recent: Iterable[Experience]) -> str | None:
    """Why this role should start on the strong model. As that record ages, its own model gets another chance."""
    own = [each for each in of(f"role/{role}", recent)[:_LATEST] if not each.tier or each.attempts > 1]
    lost = sum(not each.succeeded or bool(each.tier) for each in own)
    if len(own) >= ENOUGH and lost * 2 > len(own):
        return f"{lost} of its last {len(own)} tasks failed or needed the strong model"
    return None


def inseparable(recent: Sequence[Experience], threshold: int) -> list[tuple[str, str]]:
    """Pairs of roles of which the second has followed the first, on the same files, nearly every time."""
    total = Counter(each.task.role for each in recent)
    pairs = Counter((role, each.task.role) for each in recent for role in each.follows if role != each.task.role)
    return sorted(pair for pair, count in pairs.items() if count >= threshold and count >= 0.8 * total[pair[0]])
