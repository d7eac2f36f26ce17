"""What a command may touch, apart from how a level enforces it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from metaorch.host.process import Launch

Access = Literal["hidden", "read", "write"]


@dataclass(frozen=True)
class Policy:
    paths: dict[Path, Access]  # real paths, outermost first; the innermost rule wins, and the default is hidden
    links: dict[Path, str]  # the symbolic links through which those paths were named
    network: bool

    def access(self, path: Path) -> Access:
        return next((self.paths[place] for place in (path, *path.parents) if place in self.paths), "hidden")

    def grant(self, access: Access, paths: Iterable[Path]) -> "Policy":
        """With these rules added, each replacing any for the same path. Paths that do not exist are left out."""
        rules, links = dict(self.paths), dict(self.links)
        for path in paths:
            if os.path.exists(path):
                rules[path.resolve()] = access
                links.update(_links(path) if access != "hidden" else ())
        return Policy(dict(sorted(rules.items(), key=lambda rule: len(rule[0].parts))), links, self.network)

    def changes(self) -> Iterator[tuple[Path, Access]]:
        """The rules that differ from what is around them."""
        for path, access in self.paths.items():
            if path == path.parent or self.access(path.parent) != access:
                yield path, access


def _links(path: Path) -> Iterator[tuple[Path, str]]:
    for place in (path, *path.parents):
        if place.is_symlink():
            folder, target = place.parent.resolve(), os.readlink(place)
            yield folder / place.name, target
            yield from _links(folder / target)


class Level(Protocol):
    name: str
    limits: str
    private_tmp: bool  # whether /tmp itself is the command's own

    def confine(self, argv: tuple[str, ...], folder: Path, policy: Policy) -> AbstractContextManager[Launch]: ...
