"""The one write that we make to the user's checkout: a fast-forward that touches nothing uncommitted."""

import errno
import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from metaorch.core.errors import Pause
from metaorch.engine.repository import uncommitted
from metaorch.host.git import Change, Git, GitError

_IN_PROGRESS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


def move(
    git: Git, target: str | None, old: str, new: str, before_writing: Callable[[], object] = lambda: None
) -> str | None:
    """Move the branch `target` and its files from `old` to `new`, or say why not. Raises Pause if a write fails."""
    with _alone(git):
        # Making `new` took time, in which the user may have switched branches.
        if reason := obstacle(git, target) or _clash(git, old, new):
            return reason
        before_writing()
        return _fast_forward(git, old, new)


@contextmanager
def _alone(git: Git) -> Iterator[None]:
    """Of two moves at once, both would write their files before git let one of them move HEAD."""
    descriptor = os.open(_git_folder(git), os.O_RDONLY)  # the folder itself, since a full disk may take no lock file
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def obstacle(git: Git, target: str | None) -> str | None:
    """Why the checkout's HEAD must not move, given that it should be on `target`."""
    own = _git_folder(git)
    for name, operation in _IN_PROGRESS.items():
        if (own / name).exists():
            return f"a {operation} is in progress in your checkout"
    if (current := git.ask("symbolic-ref", "--quiet", "HEAD")) != target:
        return f"the run started on {_name(target)}, and you are now on {_name(current)}; switch back, or pass --here"
    return None


def _git_folder(git: Git) -> Path:
    return git.folder / git("rev-parse", "--git-dir")


def _clash(git: Git, old: str, new: str) -> str | None:
    """What of the user's stands in the way of moving from `old` to `new`."""
    if git.resolve("HEAD") != old:
        return "your branch moved again while the work was being checked"
    changes = git.changes(old, new)
    # Git itself would bring back a file that the user has deleted.
    if edited := sorted({change.path for change in changes} & set(uncommitted(git, untracked=False))):
        return f"you have uncommitted changes to {', '.join(edited[:5])}; commit them or set them aside"
    if own := [change.path for change in changes if not change.old and _is_file(git.folder / change.path)]:
        return f"your untracked or ignored {', '.join(own[:5])} would be overwritten; move or remove it"
    return None


def _fast_forward(git: Git, old: str, new: str) -> str | None:
    """Returns why git would not."""
    options = ("--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", "--no-verify-signatures")
    code, _, error = git.call("-c", "submodule.recurse=false", "merge", *options, "--quiet", new)
    if not code:
        return None
    reason = " ".join(error.removeprefix("error: ").removesuffix("Aborting").split()) or f"git ended with code {code}"
    if not _half_written(git, old, new) and os.strerror(errno.ENOSPC) not in reason:
        return reason
    with suppress(GitError, OSError):  # the disk may still be full; the next try then does it
        take_back(git, old, new)
    raise Pause("machine", f"your checkout could not be written: {reason}")


def take_back(git: Git, old: str, new: str) -> None:
    """Undo what an interrupted fast-forward of ours wrote. A file that the user has edited since is left alone."""
    ours = _half_written(git, old, new)
    for change in ours:
        if _is_file(file := git.folder / change.path):
            file.unlink()
    for command, changes in (("reset", ours), ("checkout", [change for change in ours if change.old])):
        if changes:
            names = b"".join(os.fsencode(change.path) + b"\0" for change in changes)
            git(command, "--quiet", old, "--pathspec-from-file=-", "--pathspec-file-nul", stdin=names)


def _half_written(git: Git, old: str, new: str) -> list[Change]:
    """Git removes a file and then writes it anew, so one of ours is missing, or is all or the start of the new one."""
    dirty, found = set(uncommitted(git, untracked=False)), []
    for change in git.changes(old, new):
        file = git.folder / change.path
        if not _is_file(file):
            if change.path in dirty:
                found.append(change)
        elif change.path in dirty or not change.old:
            held = os.fsencode(file.readlink()) if file.is_symlink() else file.read_bytes()
            # With the filters, as git would write it. One that fails leaves only an empty file.
            versions = [git.call("cat-file", "--filters", f"{side}:{change.path}") for side in (old, new)]
            before, after = (b"" if code else content for code, content, _ in versions)
            if _is_ours(held, before, after):
                found.append(change)
    return found


def _is_ours(held: bytes, before: bytes, after: bytes) -> bool:
    if held in (before, after):
        return True
    if before.startswith(held):
        # The user may have deleted its last lines. A write that is cut short ends anywhere, or at a disk block.
        return not held.endswith(b"\n") or len(held) % 512 == 0
    return after.startswith(held)


def _is_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _name(ref: str | None) -> str:
    return ref.removeprefix("refs/heads/") if ref else "a detached HEAD"
