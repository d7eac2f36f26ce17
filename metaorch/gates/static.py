"""The gates that need no model and run no project code. They judge a candidate, and again its merge."""

from metaorch.code.index import Index
from metaorch.core.findings import Finding
from metaorch.core.plan import Task
from metaorch.gates import dropped, markers, placeholders, secrets, syntax
from metaorch.host.git import Git

NAMES = ("secrets", "markers", "syntax", "placeholders", "definitions")


def check(git: Git, index: Index, before: str, after: str, task: Task | None = None) -> list[Finding]:
    """Without a task, only the rules that are never wrong."""
    changes = git.changes(before, after)
    if task is None:
        return markers.check(git, changes) or syntax.check(git, changes)
    return (
        secrets.check(git, changes, task)  # first, because other findings quote lines
        or markers.check(git, changes)
        or placeholders.check(git, changes)
        or syntax.check(git, changes)
        or dropped.check(git, changes, task)
    )
