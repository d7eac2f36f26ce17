"""A tree's folders, and the places where a build may add what the tree does not show."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from pathspec import GitIgnoreSpec

from metaorch.code.links.base import Project


def join(folder: str, *parts: str) -> str:
    """The root is the empty string."""
    path = posixpath.normpath("/".join(filter(None, (folder, *parts))))
    return "" if path == "." else path


def above(path: str) -> Iterator[str]:
    """The folders that hold a path, nearest first."""
    while path:
        path = path.rpartition("/")[0]
        yield path


class Layout:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.paths = project.paths
        files = defaultdict(list)
        for path in sorted(self.paths):
            files[path.rpartition("/")[0]].append(path)
        self.files: dict[str, list[str]] = dict(files)  # by folder
        self.folders = {*files, *(outer for folder in files for outer in above(folder))}
        self.ignore_rules = cache(self._ignore_rules)

    def text(self, path: str) -> str:
        source = self._project.read(path) if path in self.paths else None
        return (source or b"").decode("utf-8-sig", errors="replace")

    def unseen(self, path: str) -> bool:
        """Outside the tree, behind a submodule or a symbolic link, or ignored by git."""
        return path.partition("/")[0] == ".." or any(
            folder in self.paths or self.ignore_rules(folder).match_file(path[len(folder) :].lstrip("/"))
            for folder in above(path.rstrip("/"))
        )

    def _ignore_rules(self, folder: str) -> GitIgnoreSpec:
        rules = GitIgnoreSpec([])
        for line in self.text(join(folder, ".gitignore")).splitlines():
            with suppress(ValueError, re.error):  # git passes over a line that it cannot read
                rules += GitIgnoreSpec.from_lines([line])
        return rules
