"""A Rust file's links."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace

from metaorch.code.links.base import BROKEN, Link, Project, Status
from metaorch.code.links.layout import Layout, join
from metaorch.code.links.rust.facts import Mod, Reference
from metaorch.code.links.rust.members import Members
from metaorch.code.links.rust.modules import Module, Tree
from metaorch.code.links.rust.names import Definition, Meaning, Names, Walk, may_be_dependency


class Resolver:
    def __init__(self, project: Project) -> None:
        self._layout = Layout(project)
        self._tree = Tree(project)
        self._names = Names(self._tree)
        self._members = Members(self._tree, self._names)

    def links(self, path: str) -> list[Link]:
        """A file that several crates share is judged in the one that suits it best."""
        best: list[Link] | None = None
        for place in self._tree.places.get(path, []):
            unique: dict[tuple[str, Status, tuple[str, ...]], Link] = {}
            for link in sorted((each for module in place for each in self._scope(module)), key=lambda each: each.line):
                link = replace(link, targets=tuple(each for each in dict.fromkeys(link.targets) if each != path))
                if link.status in BROKEN and (place[0].stray or place[0].facts.damaged):
                    link = Link(link.line, link.name, "unknown", link.targets, link.is_import)
                unique.setdefault((link.name, link.status, link.targets), link)
            if best is None or _faults(unique.values()) < _faults(best):
                best = list(unique.values())
            if not _faults(best):
                break
        return best or []

    def _scope(self, module: Module) -> Iterator[Link]:
        if module.scope is module.facts.scopes[0]:
            for line, name in module.facts.includes:
                file = join(posixpath.dirname(module.file), name)
                known = file in self._layout.paths
                yield Link(line, name, "resolved", (file,)) if known else Link(line, name, "unknown")
        yield from (self._mod(module, mod) for mod in module.scope.mods if mod.body is None)
        for use in module.scope.uses:
            walk = self._names.imported(module, use)
            if use.soft and not walk.found:
                walk = self._wrapped(module, use.path) or walk
            yield self._link(module, use.line, use.path + "::*" * (use.alias == "*"), walk, soft=use.soft)
            yield from self._steps(module, Reference(use.path, (), use.line, use.soft), walk)
        for reference in module.scope.references:
            yield from self._reference(module, reference)

    def _wrapped(self, module: Module, path: str) -> Walk | None:
        """A macro may put its input inside a module, and then `super` is the module that invokes it."""
        if not (path.startswith("super::") and module.named.scope.invoked):
            return None
        walk = self._names.walk(module, path.replace("super", "self", 1), "any")
        return walk if any(not isinstance(each, str) for each in walk.found) else None

    def _mod(self, module: Module, mod: Mod) -> Link:
        name, candidates = f"mod {mod.name}", module.candidates(mod)
        if files := tuple(each for each in candidates if each in self._layout.paths):
            return Link(mod.line, name, "resolved", files)
        if any(map(self._layout.unseen, candidates)):
            return Link(mod.line, name, "unknown")
        message = f"`{name};` needs {' or '.join(candidates)}, which does not exist"
        doubtful = mod.soft or module.package.scripted or any(mod.paths)
        return Link(mod.line, name, "missing_module", wanted=tuple(candidates), message=message, doubtful=doubtful)

    def _reference(self, module: Module, reference: Reference) -> Iterator[Link]:
        path = reference.path.removesuffix("!")
        walk = self._names.walk(module, path, "any" if path == reference.path else "macro")
        if reference.soft and not walk.found:
            walk = self._wrapped(module, path) or walk
        bare = not walk.holders and not (walk.rest and walk.name[:1].islower())
        link = self._link(module, reference.line, reference.path, walk, soft=reference.soft or bare)
        if not bare:
            yield link
        elif link.status in BROKEN or any(each != module.file for each in link.targets):
            # Whatever brought the name into scope is the edge, but nothing does that for a macro_rules.
            yield replace(link, name=walk.name, is_import=link.status == "resolved" and path != reference.path)
        yield from self._steps(module, reference, walk)

    def _link(self, module: Module, line: int, name: str, walk: Walk, *, soft: bool) -> Link:
        holders = tuple(each.file for each in walk.holders)
        words = name.rstrip("!*").split("::")
        symbol = next((word for word in words if word[:1].isupper()), words[-1])
        if homes := tuple(_home(each) for each in walk.found if not isinstance(each, str)):
            is_item = any(isinstance(each, Definition) for each in walk.found)
            return Link(line, name, "resolved", (*holders, *homes) if is_item else homes, symbol=symbol)
        if walk.found:
            is_outside = not holders and "external" in walk.found
            return Link(line, name, "external" if is_outside else "unknown", holders)
        doubtful = soft or not all(map(self._names.is_sealed, walk.holders or {module, module.named}))
        status: Status = "missing_name"
        wanted: tuple[str, ...] = ()
        if walk.holders:
            status = "missing_module" if walk.rest and walk.name[:1].islower() else "missing_name"
            files = (f"{walk.name}.rs", f"{walk.name}/") if walk.name[:1].islower() else ()
            wanted = (*holders, *(posixpath.join(each.folder, file) for each in walk.holders for file in files))
            message = f"{holders[0]} does not define or re-export `{walk.name}`"
        elif not walk.name[:1].islower() or (soft and not walk.rest):
            doubtful, message = True, f"`{walk.name}` is no longer defined in any module that is in scope"
        elif may_be_dependency(module, walk.name):
            return Link(line, name, "unknown")
        else:
            status, wanted = "undeclared", (module.package.manifest,)
            message = f"`{walk.name}` is neither a module in scope nor a dependency in {module.package.manifest}"
        return Link(line, name, status, holders, True, symbol, wanted, message, doubtful)

    def _steps(self, module: Module, reference: Reference, walk: Walk) -> Iterator[Link]:
        """Follows members for as long as declared types say where each leads."""
        found, wrapped = walk.found, False
        steps = (*(f"::{name}" for name in walk.rest), *reference.steps)
        for index, step in enumerate(steps):
            owner = found[0] if len(found) == 1 else None
            if not isinstance(owner, Definition) or (wrapped != (step == "?") and step != "()"):
                return
            if step == "?":
                wrapped = False
            elif step == "()":
                if owner.kind == "value" and index == 0:
                    found, wrapped = self._type(owner.module, owner.module.scope.results.get(owner.name, ""))
            else:
                name = step.lstrip(":=") if not step.endswith("()") else step[1:-2]
                if owner.kind in ("value", "macro"):
                    return
                members, label = self._members.find(owner, name), owner.name + step.replace("=", "::")
                is_required = step[0] == "=" and owner.kind == "trait" and self._members.is_listed(owner)
                symbol, files = name.lstrip("."), tuple(each.module.file for each in members)
                if members:
                    yield Link(reference.line, label, "resolved", files, False, symbol)
                elif is_required or not self._members.may_have(owner, name, after_dot=step[0] == "."):
                    files, message = (owner.module.file,), f"`{owner.name}` in {owner.module.file} has no `{symbol}`"
                    yield Link(reference.line, label, "missing_name", files, False, symbol, files, message, True)
                if len(members) != 1:
                    return
                found, wrapped = self._type(members[0].module, members[0].type)

    def _type(self, module: Module, written: str) -> tuple[tuple[Meaning, ...], bool]:
        walk = self._names.walk(module, written.removesuffix("?"), "type") if written else None
        return (walk.found if walk and not walk.rest else ()), written.endswith("?")


def _home(meaning: Module | Definition) -> str:
    return meaning.file if isinstance(meaning, Module) else meaning.module.file


def _faults(links: Iterable[Link]) -> int:
    return sum(link.status in BROKEN for link in links)
