"""What a toolchain is shown, and what it answers. This class is also the toolchain of a project that has none."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from metaorch.core.checks import Part
from metaorch.core.config import Commands
from metaorch.host.git import Entry, Git

# What a configured set-up is likely to read, whatever the language.
_MANIFEST = re.compile(
    r"(^|/)(package(-lock)?\.json|pnpm-lock\.yaml|[^/]*\.lock|go\.(mod|sum)|Cargo\.toml|pom\.xml"
    r"|[^/]*\.gradle(\.kts)?|Gemfile|composer\.json|Makefile)$"
)


class Tree:
    """One part's files, by their paths within it."""

    def __init__(self, git: Git, files: dict[str, Entry], path: str) -> None:
        self.path = path
        prefix = f"{path}/" if path else ""
        self.files = {name.removeprefix(prefix): entry for name, entry in files.items() if name.startswith(prefix)}
        self._git = git

    def text(self, name: str) -> str:
        blob = self.files[name].blob if name in self.files else None
        return self._git.blobs([blob]).get(blob, b"").decode("utf-8-sig", errors="replace") if blob else ""

    def stamp(self, setup: str, manifests: Iterable[str] = ()) -> str:
        """A hash of the set-up line, the files that it names, and the manifests."""
        named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", setup)}
        names = sorted({*manifests, *filter(_MANIFEST.search, self.files), *named} & self.files.keys())
        return hashlib.sha256(ascii([setup, [(name, self.files[name].blob) for name in names]]).encode()).hexdigest()


@dataclass(frozen=True)
class Site:
    """Where a part's commands run."""

    source: Path
    environment: Path  # the slot's own; writable only by set-up
    packages: Path  # a cache shared with other slots; writable only by set-up


@dataclass(frozen=True)
class Needs:
    """What commands need beyond the sandbox's defaults."""

    env: dict[str, str] = field(default_factory=dict)
    programs: tuple[Path, ...] = ()  # folders that go first on PATH
    read: tuple[Path, ...] = ()

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(self.env | other.env, self.programs + other.programs, self.read + other.read)

    def variables(self, path: str) -> dict[str, str]:
        return self.env | {"PATH": os.pathsep.join([*map(str, self.programs), path])}


class Toolchain:
    name = ""

    def detect(self, tree: Tree, given: Commands, command: str | None) -> Part | None:
        """The part, if it is this toolchain's. `command` is what a worker is about to run; None at landing."""
        setup = given.setup or ""
        return Part(tree.path, self.name, setup, given.build or "", given.test or "", tree.stamp(setup))

    def prepare(self, part: Part, site: Site) -> tuple[str, Needs]:
        """The whole set-up as a shell script, and what it needs beyond `activate`. The environment starts empty."""
        return part.setup, Needs()

    def activate(self, part: Part, site: Site) -> Needs:
        return Needs()

    def freshen(self, tree: Tree, site: Site) -> None:
        """Remove whatever could stand in for a file that a worker has since edited."""
