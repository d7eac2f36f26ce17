"""Removing what finished runs leave behind."""

from dataclasses import dataclass

from metaorch.host.folders import Folders
from metaorch.host.git import Git
from metaorch.host.journal import Journal
from metaorch.host.worktrees import Pool


@dataclass(frozen=True)
class Cleaned:
    worktrees: int
    removed: list[str]  # runs
    kept: list[str]


def clean(folders: Folders, *, everything: bool) -> Cleaned:
    """Idle worktrees, and the branches of applied runs. Work that exists nowhere else goes only with `everything`."""
    git, journal = Git(folders.root), Journal(folders.state)
    removed, kept = [], []
    for run in journal.runs():
        state = journal.load(run)
        branch = f"refs/heads/{state.branch}"
        refs = git("for-each-ref", "--format=%(refname)", branch, *[f"refs/metaorch/{run}/"] * everything).split()
        if not refs:
            continue
        finished = state.status in ("succeeded", "failed")
        taken = finished and (state.applied or state.tip == state.base) and git.resolve(branch) in (None, state.tip)
        if state.status == "running" or git.checked_out(branch) or not (everything or taken):
            kept.append(run)
        else:
            git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs).encode())
            removed.append(run)
    return Cleaned(Pool(folders).remove_idle(), removed, kept)
