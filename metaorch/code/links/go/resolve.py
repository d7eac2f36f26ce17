"""A Go file's links. A name counts as declared if it is so on any platform."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from metaorch.code.links.base import BROKEN, Link, Project
from metaorch.code.links.go.facts import Facts, Import
from metaorch.code.links.go.modules import Modules, Place
from metaorch.code.links.layout import Layout, above, join

_PREDECLARED = re.compile(
    r"any|bool|byte|comparable|complex(?:64|128)?|error|float(?:32|64)|u?int(?:8|16|32|64)?|rune|string|uintptr|true"
    r"|false|iota|nil|append|cap|clear|close|copy|delete|imag|len|make|max|min|new|panic|print|println|real|recover"
)
_NOT_BUILT = re.compile(r"(?:^|/)(?:testdata/|[._])")


@dataclass(frozen=True)
class _Package:
    name: str
    folder: str
    files: tuple[str, ...]
    declared: dict[str, list[str]]
    unread: tuple[str, ...]  # files whose declarations we do not have in full
    generated: bool  # may have files that are not tracked


class Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._layout = Layout(project)
        self._modules = Modules(self._layout)
        self._package = cache(self._gather)
        self._words = cache(self._scan)

    def links(self, path: str) -> Iterator[Link]:
        facts: Facts | None = self._project.facts(path)
        if facts is None:
            return
        judged = not (facts.ignored or facts.generated or _NOT_BUILT.search(path))
        for link in self._links(path, facts):
            if link.status in BROKEN and not judged:
                yield Link(link.line, link.name, "unknown", is_import=link.is_import)
            elif link.status == "missing_name" and facts.partial:
                yield replace(link, doubtful=True)
            else:
                yield link

    def _links(self, path: str, facts: Facts) -> Iterator[Link]:
        folder, is_test = next(above(path)), path.endswith("_test.go")
        root = self._modules.root(path)
        qualifiers = {use.partition(".")[0] for use in facts.uses if "." in use}
        named: dict[str, _Package | None] = {}
        dotted: list[_Package | None] = []
        all_named = True
        for each in facts.imports:
            place = self._place(root, folder, each.path)
            package = self._package(place.folder, None, False) if place.status == "resolved" else None
            if package and not package.files:
                place, package = (
                    Place("unknown" if package.generated or is_test else "missing_module", place.folder),
                    None,
                )
            yield _import(each, place, package)
            if package and is_test and package.folder == folder:
                package = self._package(folder, package.name, True)  # with what export_test.go adds
            name = each.alias or (package.name if package else "") or _likely_name(each.path)
            all_named &= bool(each.alias) or name in qualifiers or name == "C"
            if name == ".":
                dotted.append(package)
            else:
                named[name] = package
        own = self._package(folder, facts.package, is_test)
        for use, line in facts.uses.items():
            head, _, member = use.partition(".")
            if head in named:
                if member and (package := named[head]):
                    yield self._use(line, use, member, [package])
            elif head in own.declared or not _PREDECLARED.fullmatch(head):
                sources = [own, *dotted] if head[:1].isupper() else [own]
                link = self._use(line, head, head, [each for each in sources if each])
                # A package from outside can have any name, and a dot import of one can bring any.
                if link.status in BROKEN and (None in sources or (member and not all_named)):
                    link = Link(line, head, "unknown", is_import=False)
                yield link

    def _place(self, root: str | None, folder: str, path: str) -> Place:
        if not path.startswith("."):
            return self._modules.locate(root, path)
        return Place("resolved", target) if (target := join(folder, path)) in self._layout.files else Place("unknown")

    def _use(self, line: int, use: str, name: str, packages: list[_Package]) -> Link:
        for package in packages:
            if name in package.declared:
                return Link(line, use, "resolved", tuple(package.declared[name]), False, name)
        for path in (path for package in packages for path in package.unread):
            if name in self._words(path) or "package" not in self._words(path):
                return Link(line, use, "unknown", is_import=False)
        first = packages[0]
        message = f"package {first.name} ({first.folder or '.'}/) does not declare `{name}`"
        wanted = (f"{first.folder}/",) if first.folder else first.files
        doubtful = any(package.generated for package in packages)
        return Link(line, use, "missing_name", (), False, name, wanted, message, doubtful)

    def _scan(self, path: str) -> frozenset[str]:
        return frozenset(re.findall(r"\w+", self._layout.text(path)))

    def _gather(self, folder: str, name: str | None, tests: bool) -> _Package:
        """With no name, the package that an import of the folder gives."""
        found: dict[str, Facts | None] = {
            path: self._project.facts(path)
            for path in self._layout.files.get(folder, ())
            if path.endswith(".go") and (tests or not path.endswith("_test.go"))
            if not path.rpartition("/")[2].startswith(("_", "."))
        }
        built = {path: facts for path, facts in found.items() if not (facts and facts.ignored)}
        if name is None:
            names = [facts.package for facts in built.values() if facts and facts.package != "main"]
            name = max(names, key=names.count, default="" if None in built.values() else "main")
        members = {path: facts for path, facts in built.items() if not facts or facts.package in (name, "")}
        declared: dict[str, list[str]] = {}
        for path, facts in members.items():
            for each in facts.declared if facts else ():
                declared.setdefault(each, []).append(path)
        unread = tuple(path for path, facts in members.items() if not facts or facts.partial)
        generated = any(facts and facts.generates for facts in found.values()) or self._modules.ignores_sources(folder)
        return _Package(name, folder, tuple(members), declared, unread, generated)


def _likely_name(path: str) -> str:
    return re.sub(r"^go-|[-.]go$", "", re.sub(r"[/.]v\d+$", "", path).rpartition("/")[2])


def _import(each: Import, place: Place, package: _Package | None) -> Link:
    link = Link(each.line, each.path, place.status, package.files if package else ())
    if place.status == "missing_module":
        return replace(link, wanted=(f"{place.folder}/",), message=f"there is no package in {place.folder or '.'}/")
    if place.status == "undeclared":
        manifest = join(place.folder, "go.mod")
        return replace(link, wanted=(manifest,), message=f"{manifest} requires no module that holds `{each.path}`")
    return link
