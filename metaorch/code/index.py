"""Snapshots and graphs of commits. A file is parsed once, however many commits, paths and runs hold it."""

import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from metaorch import __version__
from metaorch.code import generated, languages, links
from metaorch.code.graph import Graph
from metaorch.code.outline import Definition
from metaorch.code.snapshot import Snapshot
from metaorch.host.cache import Cache
from metaorch.host.git import Entry, Git

__all__ = ["Graph", "Index", "Snapshot"]

_FORMAT = 2  # raise it when a parse of the same bytes gives something else
_BATCH = 500  # blobs in memory at once
_TREES_KEPT = 8


@dataclass(frozen=True)
class _Parsed:
    definitions: tuple[Definition, ...] = ()
    facts: Any | None = None


_UNREAD = _Parsed()


@dataclass(frozen=True)
class _Tree:
    files: Mapping[str, _Parsed]
    snapshot: Snapshot
    graph: Graph


class Index:
    def __init__(self, git: Git, cache_folder: Path, hidden: Callable[[str], bool]) -> None:
        self._git = git
        self._cache = Cache(cache_folder)
        self._hidden = hidden
        self._lock = threading.Lock()
        self._parsed: dict[str, _Parsed] = {}
        self._trees: dict[str, _Tree] = {}  # the last used comes last

    def at(self, commit: str) -> Snapshot:
        return self._tree(commit).snapshot

    def graph(self, commit: str) -> Graph:
        return self._tree(commit).graph

    def _tree(self, commit: str) -> _Tree:
        tree = self._git.tree(commit)
        with self._lock:
            self._trees[tree] = self._trees.pop(tree) if tree in self._trees else self._build(tree)
            if len(self._trees) > _TREES_KEPT:
                del self._trees[next(iter(self._trees))]
            return self._trees[tree]

    def _build(self, tree: str) -> _Tree:
        files: dict[str, _Parsed] = {}
        if previous := next(reversed(self._trees), None):
            files |= self._trees[previous].files
            changes = self._git.changes(previous, tree)
            for change in changes:
                files.pop(change.path, None)
            sizes = self._sizes([change.new for change in changes if change.new])
            entries = {each.path: Entry(each.mode, each.new, sizes.get(each.new, 0)) for each in changes if each.new}
        else:
            entries = self._git.files(tree)
        keys = {path: key for path, entry in entries.items() if (key := self._key(path, entry))}
        self._load({key: (path, entries[path].blob) for path, key in keys.items() if key not in self._parsed})
        files |= {path: self._parsed.get(keys.get(path, ""), _UNREAD) for path in entries}
        snapshot = Snapshot({path: each.definitions for path, each in files.items()})
        graph = Graph({path: each.facts for path, each in files.items()}, lambda path: self._git.read(tree, path))
        return _Tree(files, snapshot, graph)

    def _sizes(self, blobs: list[str]) -> dict[str, int]:
        lines = self._git("cat-file", "--batch-check=%(objectname) %(objectsize)", stdin="\n".join(blobs).encode())
        return {blob: int(size) for blob, size in map(str.split, lines.splitlines()) if size.isdigit()}

    def _key(self, path: str, entry: Entry) -> str | None:
        """None for a file that is not to be read."""
        language = languages.of(path)
        if not language or not entry.regular or entry.size > generated.MAX_BYTES:
            return None
        if generated.by_path(path) or self._hidden(path):
            return None
        return f"{__version__}/{_FORMAT}/{language.name}/{entry.blob}"

    def _load(self, wanted: Mapping[str, tuple[str, str]]) -> None:
        """`wanted` has a path and a blob for each key."""
        for key, stored in self._cache.get_many(wanted).items():
            with suppress(msgspec.ValidationError):
                self._parsed[key] = _restore(wanted[key][0], stored)
        missing = [(key, *wanted[key]) for key in wanted if key not in self._parsed]
        # Only the parse releases the GIL, so further threads would wait for it.
        with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
            for start in range(0, len(missing), _BATCH):
                batch = missing[start : start + _BATCH]
                blobs = self._git.blobs(blob for _, _, blob in batch)
                jobs = {key: pool.submit(_parse, path, blobs[blob]) for key, path, blob in batch if blob in blobs}
                parsed = {key: job.result() for key, job in jobs.items()}
                self._parsed |= parsed
                self._cache.set_many(msgspec.to_builtins(parsed))


def _restore(path: str, stored: object) -> _Parsed:
    loose, linker = msgspec.convert(stored, _Parsed), links.of(path)
    return _Parsed(loose.definitions, msgspec.convert(loose.facts, linker.facts | None) if linker else None)


def _parse(path: str, source: bytes) -> _Parsed:
    language, linker = languages.of(path), links.of(path)
    if not language or generated.by_content(source):
        return _UNREAD
    root = language.parse(source)
    definitions: tuple[Definition, ...] = ()
    with suppress(RecursionError):
        definitions = tuple(each for each in language.definitions(root) if each.name)
        return _Parsed(definitions, linker.extract(root, source) if linker else None)
    return _Parsed(definitions)
