"""Where a module's name leads. sys.path is not in the tree, so a name can have several candidates."""

import posixpath
import re
from collections import defaultdict
from functools import cache, cached_property
from posixpath import dirname, join

from msgspec import Struct

from metaorch.code.links import layout
from metaorch.code.links.base import Project
from metaorch.code.links.layout import above

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "manage.py")
_BUILT = re.compile(r"([^.]+)\.(?:.*\.)?(?:pyx|so|pyd|pyc|c|cc|cpp|cxx|rs|f|f90|i|ui|pyw|pyi?\.\w+|in)")
_NATIVE = (".c", ".cc", ".cpp", ".rs", ".pyx", ".f90")
_ASIDE = re.compile(r"(?i)(?:^|/)_*(?:tests?|testing|docs?|examples?|samples?|fixtures?|benchmarks?|demos?)_*/")


class Module(Struct, frozen=True):
    file: str | None = None  # None for a namespace package, and for what is built
    folder: str | None = None  # None unless it is a package

    def __str__(self) -> str:
        return self.file or f"{self.folder or '.'}/"


BUILT = Module()


class Layout:
    def __init__(self, project: Project) -> None:
        self._tree = layout.Layout(project)
        self._paths = project.paths
        self.child, self.near = cache(self._child), cache(self._near)
        self._folders = {""}
        self._built: set[str] = set()
        self._homes: dict[str, set[str]] = defaultdict(set)  # by a module's name, the folders that hold one
        for path in project.paths:
            folder, name = posixpath.split(path)
            if built := _BUILT.fullmatch(name):
                self._built.add(join(folder, built[1]))
            if name.endswith((".py", ".pyi")) or built:
                self._homes[name.partition(".")[0]].add(folder)
                while folder not in self._folders:
                    self._folders.add(folder)
                    folder, name = posixpath.split(folder)
                    self._homes[name].add(folder)

    def module(self, path: str) -> Module:
        return Module(path, dirname(path) if posixpath.basename(path).startswith("__init__.") else None)

    def package(self, folder: str) -> Module:
        return Module(self._source(join(folder, "__init__")), folder)

    def _child(self, folder: str, name: str) -> Module | None:
        """In Python's order: a regular package, a module, a namespace package."""
        path = join(folder, name)
        if init := self._source(f"{path}/__init__"):
            return Module(init, path)
        if file := self._source(path):
            return Module(file)
        if path in self._built:
            return BUILT
        if path in self._folders:
            return Module(None, path)
        return BUILT if path in self._paths else None  # a symbolic link, or a submodule

    def _near(self, folder: str) -> list[str]:
        """What is likely on sys.path for a file in this folder: its own root, those above, and their `src`."""
        roots = [each for each in above(join(folder, "_")) if not self._is_package(each) or self._is_project(each)]
        return [each for root in roots for each in (root, join(root, "src")) if each in self._folders] or [""]

    def candidates(self, folder: str, name: str) -> list[tuple[Module, bool]]:
        """For a top-level name, the likeliest first; each with whether it is surely on the path."""
        near = self.near(folder)
        found = [(module, True) for root in near if (module := self.child(root, name))]
        if regular := [each for each in found if each[0].file]:
            return regular + [each for each in found if not each[0].file]
        far = []
        for root in sorted(self._homes.get(name, ()), key=lambda root: (-_shared(root, folder), len(root), root)):
            module = self.child(root, name)
            if root in near or not module:
                continue
            installed = self._is_project(root.removesuffix("/src")) and not _ASIDE.search(f"{root}/")
            # A script inside a package sees its neighbours; nothing else sees into a package.
            if root == folder or (
                not self._is_package(root) and (_shared(root, folder) or not _ASIDE.search(f"{root}/"))
            ):
                far.append((module, installed and bool(module.folder)))
        return sorted(found + far, key=lambda each: (not each[1], not each[0].file))

    def ignored(self, folder: str, name: str) -> bool:
        """Whether git would leave such a module out, as it does one that a build writes."""
        return any(self._tree.unseen(join(folder, name + ending)) for ending in (".py", "/__init__.py"))

    def may_be_built(self, folder: str, name: str) -> bool:
        if re.fullmatch(r"_+version_*|\w+_pb2(?:_grpc)?|\w+_rc|ui_\w+", name) or (name[0] == "_" and self._native):
            return True
        recipes = (join(root, file) for root in above(join(folder, name)) for file in (*_PROJECT_FILES, "Cargo.toml"))
        named = rf"{re.escape(posixpath.basename(folder))}[./]{re.escape(name)}(?:\.py)?[\"']"
        native = rf"[\"']{re.escape(name)}[\"']"
        return any(re.search(f"{named}|{native}" if self._native else named, self._tree.text(each)) for each in recipes)

    def mentions(self, files: list[str], name: str) -> bool:
        """As a string or a key, which is how a build gives a folder another name."""
        pattern = rf"(?m)(?:[\"']|^\s*){re.escape(name)}(?:[\"']|\s*=)"
        return any(re.search(pattern, self._tree.text(each)) for each in files)

    @cached_property
    def _native(self) -> bool:
        return any(path.endswith(_NATIVE) for path in self._paths)

    def _source(self, stem: str) -> str | None:
        return next((stem + suffix for suffix in (".py", ".pyi") if stem + suffix in self._paths), None)

    def _is_package(self, folder: str) -> bool:
        return bool(folder) and self._source(f"{folder}/__init__") is not None

    def _is_project(self, folder: str) -> bool:
        return any(join(folder, name) in self._paths for name in _PROJECT_FILES)


def _shared(one: str, other: str) -> int:
    return len(posixpath.commonpath([one, other]))
