"""Everything that can be said about a tree without a model or the project's commands."""

from metaorch.code.index import Index
from metaorch.core.findings import Finding
from metaorch.gates import references, static
from metaorch.host.git import Git


def check(git: Git, index: Index, before: str, after: str) -> list[Finding]:
    return static.check(git, index, before, after) or references.check(git, index, before, after)
