"""A stub that breaks a cycle carries a marker, which the task that owns it has to remove."""

from metaorch.core.findings import Finding
from metaorch.host.git import Git
from metaorch.llm.prompts import say

_PREFIX = "metaorch-stub("


def marker(owner: str) -> str:
    return f"{_PREFIX}{owner})"


def check(git: Git, base: str, commit: str, owner: str | None = None) -> list[Finding]:
    """The owner's stubs, or with no owner all stubs, that have come into the tree since the run's base."""
    text = marker(owner) if owner else _PREFIX
    paths = git("diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", f"-S{text}", base, commit).split("\0")
    return [
        Finding("stubs", say("stub_left"), path)
        for path in filter(None, paths)
        if (git.read(commit, path) or b"").count(text.encode()) > (git.read(base, path) or b"").count(text.encode())
    ]
