"""The gates that need no model and run no project code. They judge a candidate, and again its merge."""

from metaorch.code.index import Index
from metaorch.core.findings import Finding
from metaorch.core.plan import Task
from metaorch.gates import markers, syntax
from metaorch.host.git import Git

NAMES = ("markers", "syntax")


def check(git: Git, index: Index, before: str, after: str, task: Task | None = None) -> list[Finding]:
    changes = git.changes(before, after)
    return markers.check(git, changes) or syntax.check(git, changes)
