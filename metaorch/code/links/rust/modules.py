"""Each crate's tree of modules, grown from its root file by following `mod`."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field

from metaorch.code.links.base import Project
from metaorch.code.links.layout import above, join
from metaorch.code.links.rust import cargo
from metaorch.code.links.rust.cargo import Package
from metaorch.code.links.rust.facts import Facts, Mod, Scope

_UNREAD = Facts([Scope()], damaged=True)


@dataclass(eq=False)
class Module:
    """A scope at one place in one crate. A file that two crates share is two of these."""

    package: Package
    file: str
    facts: Facts
    scope: Scope
    parent: "Module | None"  # for a block, the scope around it
    folder: str  # where its `mod x;` looks
    base: str  # where its #[path] starts
    stray: bool = False  # no `mod` leads here, so its place is a guess
    children: dict[str, list[tuple[Mod, "Module"]]] = field(default_factory=dict)

    def lineage(self) -> Iterator["Module"]:
        module: Module | None = self
        while module:
            yield module
            module = module.parent

    @property
    def root(self) -> "Module":
        return self.parent.root if self.parent else self

    @property
    def named(self) -> "Module":
        """The module that `self` means here."""
        return next(each for each in self.lineage() if each.scope.outer is None)

    def candidates(self, mod: Mod) -> list[str]:
        usual = [join(self.folder, f"{mod.name}.rs"), join(self.folder, mod.name, "mod.rs")]
        return [each for path in mod.paths for each in ([join(self.base, path)] if path else usual)]


class Tree:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._packages = cargo.packages(project)
        self.roots: dict[str, Module] = {}
        self.places: dict[str, list[list[Module]]] = {}  # for each place that a file has, all its scopes
        for package in self._packages.values():
            for root in package.roots:
                if root in project.paths and root not in self.roots:
                    self.roots[root] = self._file(package, root, None, posixpath.dirname(root))
        sources = (path for path in project.paths if path.endswith(".rs"))
        for path in sorted(sources, key=lambda path: (_folder(path).count("/"), path)):
            if path not in self.places:
                self._stray(path)

    def _stray(self, path: str) -> None:
        folder = next((each for each in above(path) if each in self._packages), None)
        package = Package("", (), {}) if folder is None else self._packages[folder]
        up = posixpath.dirname(_folder(path))
        parents = (join(up, "mod.rs"), f"{up}.rs", join(up, "lib.rs"), join(up, "main.rs"))
        parent = next((self.places[each][0][0] for each in parents if each in self.places), None)
        self._file(package, path, parent, _folder(path), stray=True)

    def _file(self, package: Package, path: str, parent: Module | None, folder: str, *, stray: bool = False) -> Module:
        facts: Facts = self._project.facts(path) or _UNREAD
        top = Module(package, path, facts, facts.scopes[0], parent, folder, posixpath.dirname(path), stray)
        modules = {0: top}
        self.places.setdefault(path, []).append(place := [])
        for index, scope in enumerate(facts.scopes):
            if scope.outer is not None:
                outer = modules[scope.outer]
                modules[index] = Module(package, path, facts, scope, outer, outer.folder, outer.base, stray)
            place.append(module := modules[index])
            for mod in scope.mods:
                children = module.children.setdefault(mod.name, [])
                if mod.body is not None:
                    inner = join(module.base, mod.paths[0]) if mod.paths[0] else join(module.folder, mod.name)
                    modules[mod.body] = Module(
                        package, path, facts, facts.scopes[mod.body], module, inner, inner, stray
                    )
                    children.append((mod, modules[mod.body]))
                    continue
                for file in module.candidates(mod):
                    if file in self._project.paths and all(each.file != file for each in module.lineage()):
                        # A file that #[path] names behaves as a mod.rs does.
                        by_path = any(each and join(module.base, each) == file for each in mod.paths)
                        inner = posixpath.dirname(file) if by_path else _folder(file)
                        children.append((mod, self._file(package, file, module, inner, stray=stray)))
        return top


def _folder(path: str) -> str:
    return posixpath.dirname(path) if posixpath.basename(path) == "mod.rs" else path.removesuffix(".rs")
