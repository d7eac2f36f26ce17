"""The links between one tree's files. A file is resolved when it is first asked about."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from metaorch.code import links
from metaorch.code.links.base import Link, Linker


class Graph:
    """Safe to share between threads. It is also the `Project` that the resolvers see."""

    def __init__(self, facts: Mapping[str, Any | None], read: Callable[[str], bytes | None]) -> None:
        """Every tracked path is a key of `facts`."""
        self._facts = facts
        self._read = read
        self.paths = dict.fromkeys(sorted(facts)).keys()  # in order, and `in` is quick
        # Resolvers keep caches of their own, so one thread resolves at a time.
        self._lock = threading.RLock()
        self._contents: dict[str, bytes | None] = {}
        self._resolvers: dict[Linker, Callable[[str], Iterable[Link]]] = {}
        self._links: dict[str, tuple[Link, ...]] = {}
        self._importers: dict[str, set[str]] | None = None

    def facts(self, path: str) -> Any | None:
        return self._facts.get(path)

    def read(self, path: str) -> bytes | None:
        with self._lock:
            if path not in self._contents:
                self._contents[path] = self._read(path) if path in self._facts else None
            return self._contents[path]

    def links(self, path: str) -> tuple[Link, ...]:
        """Empty for a file that is absent or was not read."""
        linker = links.of(path)
        if linker is None or self.facts(path) is None:
            return ()
        with self._lock:
            if path not in self._links:
                if linker not in self._resolvers:
                    self._resolvers[linker] = linker.resolver(self)
                try:
                    self._links[path] = tuple(self._resolvers[linker](path))
                except RecursionError:  # a chain of re-exports too long to follow
                    self._links[path] = ()
            return self._links[path]

    def imports(self, path: str) -> frozenset[str]:
        return frozenset(target for link in self.links(path) if link.is_import for target in link.targets) - {path}

    def importers(self, path: str) -> frozenset[str]:
        with self._lock:
            if self._importers is None:
                found: dict[str, set[str]] = {}
                for importer in self.paths:
                    for target in self.imports(importer):
                        found.setdefault(target, set()).add(importer)
                self._importers = found
            return frozenset(self._importers.get(path, ()))

    def affected(self, paths: Iterable[str]) -> set[str]:
        """Every file that imports one of these, directly or not. That can include some of them."""
        found: set[str] = set()
        pending = list(paths)
        while pending:
            new = self.importers(pending.pop()) - found
            found |= new
            pending += new
        return found
