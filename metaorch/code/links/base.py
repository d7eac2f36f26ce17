"""What a language says about the links between its files."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from tree_sitter import Node

Status = Literal[
    "resolved",
    "external",  # the standard library, or a declared dependency
    "unknown",  # cannot be told without running the code; never an error
    "missing_module",
    "missing_name",
    "undeclared",  # a third-party package that no manifest lists
    "bad_call",
]
BROKEN: tuple[Status, ...] = ("missing_module", "missing_name", "undeclared", "bad_call")


@dataclass(frozen=True)
class Link:
    """One import, or one use of another file's name, resolved against a tree."""

    line: int
    name: str  # as written and with no line number, so that it is the same link after an unrelated edit
    status: Status
    targets: tuple[str, ...] = ()  # the repository's files that this is an edge to
    is_import: bool = True  # False for a use, which is checked but is no edge of `deps`
    symbol: str = ""  # the name that is taken from the target, if one is
    wanted: tuple[str, ...] = ()  # if broken: files (or folders, ending in /) that could supply it
    message: str = ""  # if broken: what is wrong, for a worker
    # Only wrong if it resolved before: a name that might also come from somewhere that we cannot see.
    doubtful: bool = False


class Project(Protocol):
    """One tree, as a resolver sees it."""

    @property
    def paths(self) -> Collection[str]:
        """Every tracked path; `in` is quick."""

    def read(self, path: str) -> bytes | None:
        """For manifests and config files."""

    def facts(self, path: str) -> Any | None:
        """What `extract` gave. None if the file is absent, or was not read: binary, generated, oversized, hidden."""


@dataclass(frozen=True)
class Linker:
    facts: type  # what `extract` returns; msgspec stores it as JSON, by blob hash
    extract: Callable[[Node, bytes], Any]  # from a file's syntax tree and bytes alone
    resolver: Callable[[Project], Callable[[str], Iterable[Link]]]  # made once a tree, then asked file by file
    manifests: tuple[str, ...] = ()  # globs of other files whose change can alter what resolves
    # Whether a file has `name` or `Owner.member`; None if that cannot be told. Without it the file's words decide.
    offers: Callable[[Project, str, str], bool | None] | None = None
    # For a file that a generator has marked: its imports and what it offers, with nothing that could be a fault.
    of_generated: Callable[[Node, bytes], Any] | None = None
    imports_first: bool = False  # no import follows a use, so the edges are known before any use is resolved
