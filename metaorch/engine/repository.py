"""Getting the user's folder into a state that a run can start from, and reading how it stands."""

import os
from pathlib import Path

from metaorch.core import paths
from metaorch.core.errors import UserError
from metaorch.host import folders
from metaorch.host.folders import Folders
from metaorch.host.git import Git, GitError

_LITTER = ("__pycache__/", ".venv/", "venv/", "node_modules/", ".DS_Store", "*.pyc", ".pytest_cache/")


def has_commit(found: Folders | None) -> bool:
    return bool(found and Git(found.root).resolve("HEAD"))


def create(here: Path) -> Folders:
    """Make a repository if there is none, and a first commit of the files here, less secrets and litter."""
    if not folders.find(here):
        if here == Path.home() or here == here.parent:
            raise UserError(f"{here} is no place for a new repository.", "Make a folder for the project, and go there.")
        Git(here)("init", "--quiet")
    found = folders.require(here)
    git = Git(found.root)
    names = map(os.fsdecode, git.raw("ls-files", "--others", "--exclude-standard", "-z").split(b"\0")[:-1])
    kept = [name for name in names if not name.endswith("/") and not paths.matches(name, (*paths.NEVER_SENT, *_LITTER))]
    git("update-index", "--add", "-z", "--stdin", stdin=b"".join(os.fsencode(name) + b"\0" for name in kept))
    git.move("HEAD", git.commit(git("write-tree"), None, "Initial commit\n"), "")
    return found


def uncommitted(git: Git, *, untracked: bool) -> list[str]:
    mode = "normal" if untracked else "no"
    status = git.raw("status", "--porcelain", "-z", "--no-renames", f"--untracked-files={mode}")
    return [os.fsdecode(record[3:]) for record in status.split(b"\0")[:-1]]


def try_committing(git: Git) -> None:
    """Find out before anything is paid for whether signing works, and whether our branch can exist."""
    if git.resolve("refs/heads/metaorch"):
        raise UserError("A branch named metaorch keeps git from creating metaorch/<run>.", "Rename that branch.")
    try:
        git.commit("HEAD^{tree}", "HEAD", "test\n")
    except GitError as error:
        cause = " ".join(str(error).split())
        raise UserError(
            f"git cannot make a commit here: {cause}", "Fix commit signing, or unset commit.gpgSign."
        ) from None
