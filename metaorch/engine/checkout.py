"""The one write that we make to the user's checkout: a fast-forward that touches nothing uncommitted."""

from metaorch.engine.repository import uncommitted
from metaorch.host.git import Git

_IN_PROGRESS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


def obstacle(git: Git, target: str | None) -> str | None:
    """Why the checkout's HEAD must not move, given that it should be on `target`."""
    own = git.folder / git("rev-parse", "--git-dir")
    for name, operation in _IN_PROGRESS.items():
        if (own / name).exists():
            return f"a {operation} is in progress in your checkout"
    if (current := git.ask("symbolic-ref", "--quiet", "HEAD")) != target:
        return f"the run started on {_name(target)}, and you are now on {_name(current)}; switch back, or pass --here"
    return None


def fast_forward(git: Git, old: str, new: str) -> str | None:
    """Move HEAD and its files from `old` to `new`, or say what stands in the way."""
    if git.resolve("HEAD") != old:
        return "your branch moved again while the work was being checked"
    # Git itself would bring back a file that the user has deleted.
    if clash := sorted({change.path for change in git.changes(old, new)} & set(uncommitted(git, untracked=False))):
        return f"you have uncommitted changes to {', '.join(clash[:5])}; commit them or set them aside"
    options = (
        "--ff-only",
        "--no-overwrite-ignore",
        "--no-autostash",
        "--no-squash",
        "--no-verify-signatures",
        "--quiet",
    )
    code, _, error = git.call("-c", "submodule.recurse=false", "merge", *options, new)
    return " ".join(error.removeprefix("error: ").removesuffix("Aborting").split()) if code else None


def _name(ref: str | None) -> str:
    return ref.removeprefix("refs/heads/") if ref else "a detached HEAD"
