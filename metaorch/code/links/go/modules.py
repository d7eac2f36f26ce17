"""Where an import path leads, by go.mod and go.work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from metaorch.code.links.base import Status
from metaorch.code.links.layout import Layout, above, join


@dataclass(frozen=True)
class Place:
    status: Status
    folder: str = ""  # the package's, or for an undeclared one the importing module's


@dataclass(frozen=True)
class _Manifest:
    name: str | None
    required: tuple[str, ...]
    replaced: dict[str, str]  # modules, and the folders that stand in for them
    used: tuple[str, ...]


class Modules:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._manifest = cache(self._read)
        self._visible = cache(self._modules)
        self.locate = cache(self._locate)

    def root(self, path: str, manifest: str = "go.mod") -> str | None:
        return next((folder for folder in above(path) if join(folder, manifest) in self._layout.paths), None)

    def _locate(self, root: str | None, path: str) -> Place:
        """For a file of the module whose go.mod is in `root`."""
        standard = "." not in path.partition("/")[0]
        if root is None or self._manifest(root, "go.mod").name is None:
            return Place("external" if standard else "unknown")
        local, required = self._visible(root)
        absent = None
        for module in (path, *above(path)):
            if module in local:
                folder = join(local[module], path[len(module) :].lstrip("/"))
                if self._is_package(folder) and self.root(join(folder, "_")) == local[module]:
                    return Place("resolved", folder)
                if absent is None and module:
                    absent = folder
            elif module in required:
                return Place("external")
        if standard and absent is None:
            return Place("external")
        if self._elsewhere(root, path) or (absent is not None and self._may_be_generated(absent)):
            return Place("unknown")
        return Place("undeclared", root) if absent is None else Place("missing_module", absent)

    def ignores_sources(self, folder: str) -> bool:
        """Whether a .gitignore suggests that a build puts Go files here."""
        rules = (rule for outer in above(join(folder, "_")) for rule in self._layout.ignore_rules(outer).patterns)
        return any(rule.include and re.search(r"\.go$|gen", str(getattr(rule, "pattern", ""))) for rule in rules)

    def _may_be_generated(self, folder: str) -> bool:
        return self._layout.unseen(join(folder, "_.go")) or (
            folder in self._layout.files and self.ignores_sources(folder)
        )

    def _is_package(self, folder: str) -> bool:
        return any(path.endswith(".go") for path in self._layout.files.get(folder, ()))

    def _elsewhere(self, root: str, path: str) -> bool:
        """An untracked go.work can bring in any module of the tree, and before 1.17 go.mod left out indirect ones."""
        others = {
            self._manifest(folder, "go.mod").name
            for folder in self._layout.files
            if join(folder, "go.mod") in self._layout.paths and folder not in self._visible(root)[0].values()
        }
        others -= set(above(self._manifest(root, "go.mod").name or ""))
        if not re.search(r"(?m)^go\s+(?:1\.(?:1[7-9]|[2-9]\d)|2)", self._layout.text(join(root, "go.mod"))):
            others.update(re.findall(r"(?m)^\S+", self._layout.text(join(root, "go.sum"))))
        return any(module in others for module in (path, *above(path)))

    def _modules(self, root: str) -> tuple[dict[str, str], set[str]]:
        """Those in the tree, with their folders, and those that are fetched."""
        members, local, required = [root], dict[str, str](), set[str]()
        work = self.root(join(root, "go.mod"), "go.work")
        workspace = self._manifest(work, "go.work") if work is not None else None
        if workspace and root in workspace.used:
            members = list(workspace.used)
        for manifest in (self._manifest(folder, "go.mod") for folder in members):
            required.update(manifest.required)
            local |= manifest.replaced
        if workspace and root in workspace.used:
            local |= workspace.replaced
        for folder in members:
            if name := self._manifest(folder, "go.mod").name:
                local["" if name == "std" else name] = folder  # the standard library's paths have no prefix
        return local, required

    def _read(self, folder: str, file: str) -> _Manifest:
        name, required, replaced, used = None, [], {}, []
        for directive in _directives(self._layout.text(join(folder, file))):
            match directive:
                case ["module", module]:
                    name = module
                case ["require", module, *_]:
                    required.append(module)
                case ["replace", module, *_, "=>", target] if target.startswith("."):
                    replaced[module] = join(folder, target)
                case ["use", target]:
                    used.append(join(folder, target))
        return _Manifest(name, tuple(required), replaced, tuple(used))


def _directives(source: str) -> Iterator[list[str]]:
    block: list[str] = []
    for line in source.splitlines():
        words = [word.strip('"') for word in re.findall(r'"[^"]*"|[()]|[^\s()]+', line.partition("//")[0])]
        if words[-1:] == ["("]:
            block = words[:1]
        elif words[-1:] == [")"]:
            block = []
        else:
            yield block + words
