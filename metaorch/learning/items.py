"""One version of one learned thing. Lessons, roles, skills, tools and templates all live the same life."""

from typing import Literal

from msgspec import Struct

from metaorch.core.learning_config import Kind

Status = Literal["pending", "probation", "active", "retired", "refused"]
LIVE: tuple[Status, ...] = ("probation", "active")
# Stored reasons that record a choice of the user's, which learning must not undo.
ROLLED_BACK, RESTORED = "you rolled it back", "you brought it back"


def ref(kind: str, name: str) -> str:
    """Tools and skills share their names."""
    return f"{'skill' if kind == 'tool' else kind}/{name}"


class Item(Struct, frozen=True):
    """A stored format: it may gain a field with a default."""

    kind: Kind
    name: str
    text: str  # a lesson's words, or another kind's description
    version: int = 0  # the store numbers it
    status: Status = "active"
    reason: str = ""  # for its status
    files: dict[str, str] = {}  # as they would lie under .metaorch/
    origin: str = ""  # "repair", "feedback", "user", or the gap that it is to fill
    run: str = ""
    made: float = 0.0
    since: float = 0.0  # tasks that ended before this say nothing about this version
    evidence: tuple[str, ...] = ()  # tasks as run/id, or feedback as run/event
    about: str = ""  # the words of the work that it came from
    paths: tuple[str, ...] = ()  # globs of the files that a lesson concerns
    trouble: str = ""  # the failure that a lesson is to prevent
    baseline: float = 0.0  # the mean score of the tasks that it is to improve on

    @property
    def ref(self) -> str:
        return ref(self.kind, self.name)

    @property
    def theirs(self) -> bool:
        """The user's own words, which only the user changes or removes."""
        return self.origin in ("feedback", "user")
