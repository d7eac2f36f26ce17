"""Finding what the team lacks. A gap needs several tasks from more than one run, and is then left alone for a while."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from metaorch.core.learning_config import Kind, LearningConfig
from metaorch.learning import similarity
from metaorch.learning.experience import Experience
from metaorch.learning.items import Item
from metaorch.learning.registry import GENERALIST

_FITS = 2  # words that a role's description shares with all of the tasks
_PEERS = 20


@dataclass(frozen=True)
class Gap:
    kind: Kind
    subject: str  # the missing command or module, the role, or a template's shape
    evidence: tuple[Experience, ...]  # the first is the case to replay
    baseline: float

    @property
    def name(self) -> str:
        return f"{self.kind} gap: {self.subject}"


def around(
    case: Experience,
    recent: Sequence[Experience],
    items: Sequence[Item],
    roles: Mapping[str, str],
    config: LearningConfig,
    now: float,
) -> Iterator[Gap]:
    """The gaps that this task shows, the most specific first. `roles` holds descriptions."""
    made = [item for item in items if item.kind != "lesson"]
    answered = {key for item in made if item.status != "refused" for key in item.evidence}
    if case.key in answered:
        return
    others = [each for each in recent if each.key != case.key and each.key not in answered]
    for gap in _candidates(case, others, made, roles):
        if ripe(gap, made, config, now):
            yield gap


def ripe(gap: Gap, made: Sequence[Item], config: LearningConfig, now: float) -> bool:
    keys = {each.key for each in gap.evidence}
    cooling = any(
        now - item.made < config.cooldown_hours * 3600 and (item.origin == gap.name or keys & set(item.evidence))
        for item in made
    )
    return len(keys) >= config.evidence and len({each.run for each in gap.evidence}) > 1 and not cooling


def _candidates(
    case: Experience, others: Sequence[Experience], made: Sequence[Item], roles: Mapping[str, str]
) -> Iterator[Gap]:
    for name in case.missing:
        lacking = (case, *(each for each in others if name in each.missing))[:_PEERS]
        yield Gap("tool", name, lacking, fmean(each.score for each in lacking))
    if not case.troubled or case.task.template:
        return
    role = case.task.role
    same = [each for each in others if each.task.role == role and not each.task.template]
    peers = [case, *(each for each in same if similarity.of_texts(each.text, case.text) >= similarity.ALIKE)][:_PEERS]
    kind = tuple(each for each in peers if each.troubled)
    # Where a role has been tried for these tasks and did not do, a skill is the next thing to try.
    tried = any(item.kind == "role" and {each.key for each in kind} & set(item.evidence) for item in made)
    if len(kind) * 2 >= len(peers):
        topic = frozenset.intersection(*(similarity.words(each.text) for each in kind))
        fits = any(len(topic & similarity.words(text)) >= _FITS for name, text in roles.items() if name != GENERALIST)
        baseline = fmean(each.score for each in peers)
        if role == GENERALIST and not fits and not tried:
            yield Gap("role", " ".join(sorted(topic)[:6]), kind, baseline)
        yield Gap("skill", role, kind, baseline)
    latest = [case, *same][: _PEERS // 2]
    if len(failing := tuple(each for each in latest if each.troubled)) * 2 >= len(latest):
        yield Gap("skill", role, failing, fmean(each.score for each in latest))
