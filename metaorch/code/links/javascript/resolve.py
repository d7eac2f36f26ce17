"""A JavaScript or TypeScript file's links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property

from metaorch.code.links.base import BROKEN, Link, Project
from metaorch.code.links.javascript.configs import split
from metaorch.code.links.javascript.exports import Exports
from metaorch.code.links.javascript.facts import Facts, Import, Name
from metaorch.code.links.javascript.locate import Asker, Found, Locator
from metaorch.code.links.layout import Layout, above

_TYPED = (".ts", ".tsx", ".mts", ".cts")
_DECLARATIONS = re.compile(r"\.d\.(?:\w+\.)?[cm]?ts$")
_SAMPLES = re.compile(r"(?:^|/)_*(?:\w*fixtures?|testdata|templates?|examples?|snapshots)_*/")
_TESTS = re.compile(r"(?:^|/)_*tests?_*/|\.(?:test|spec)\.")
_DECLARED = re.compile(r"\b(?:interface|type|class|function|enum|namespace|const|let|var)\s+(?=([\w$]+))")
_UNSPELLED = re.compile(r"""\bexport\s*(?:type\s*)?[*=]|\bmodule\.exports\b|\bas\s*["'][^"'\n]*["']\s*[,}]""")
_INHERITED = re.compile(r"__\w+|prototype|constructor|name|length|call|apply|bind|hasOwnProperty|toString|valueOf")


@dataclass(frozen=True)
class _Offer:
    """A module's names, with those that it passes on."""

    names: dict[str, str]  # and the file that exports each
    files: tuple[str, ...]
    dynamic: bool


class Resolver:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._layout = Layout(project)
        self._locator = Locator(self._layout)
        self._offer = cache(self._gather)
        self._exports = cache(self._read_exports)

    def links(self, path: str) -> Iterator[Link]:
        facts = self._facts(path)
        if facts is None:
            return
        for each in facts.imports:
            if each.kind != "comment" or not path.endswith(_TYPED):
                for link in self._import(path, each):
                    if link.status not in BROKEN:
                        yield link
                    elif each.guarded or link.line in facts.excused or self._supplied(each, link):
                        yield Link(link.line, link.name, "unknown", link.targets, link.is_import, link.symbol)
                    else:
                        yield replace(link, doubtful=True) if _SAMPLES.search(path) else link
        for name, line in facts.exports.listed.items():
            if name in facts.exports.unbound and not _DECLARATIONS.search(path):
                message = f"`{name}` is exported but not declared"
                yield Link(line, f"export {name}", "missing_name", (), False, name, message=message)

    def _facts(self, path: str) -> Facts | None:
        facts = self._project.facts(path)
        return facts if isinstance(facts, Facts) else None

    def _read_exports(self, path: str) -> Exports | None:
        """A generated or oversized module is not parsed, but it can export only the words that it holds."""
        if facts := self._facts(path):
            return facts.exports
        source = self._layout.text(path) if re.search(r"\.[cm]?[jt]sx?$", path) else ""
        if not re.search(r"(?m)^export\b", source) or _UNSPELLED.search(source):
            return None
        return Exports(tuple(set(re.findall(r"[\w$]+", source))), (), (), {}, (), commonjs=False, dynamic=False)

    def _find(self, path: str, specifier: str, requires: bool) -> Found:
        return self._locator.find(Asker(next(above(path)), path.endswith(_TYPED), requires), specifier)

    def _import(self, path: str, each: Import) -> Iterator[Link]:
        source = f"{path}.ts" if each.kind == "comment" else path  # only the compiler reads these
        found = self._find(source, each.specifier, each.kind == "require")
        link = Link(each.line, each.specifier, found.status, wanted=found.wanted, doubtful=found.doubtful)
        if found.status == "missing_module":
            # Declarations never run, and most projects do not have them checked.
            doubtful = found.doubtful or bool(_DECLARATIONS.search(path))
            yield replace(link, message=f"`{each.specifier}` leads to no file", doubtful=doubtful)
        elif found.status == "undeclared":
            message = f"{found.wanted[0]} does not list `{split(each.specifier)[0]}`"
            yield replace(link, message=message, doubtful=each.lazy or self._hosted(path, found.wanted[0]))
        elif found.status != "resolved":
            yield link
        else:
            yield replace(link, targets=(found.path,))
            if each.names and not found.loose and self._exports(found.path):
                yield from (self._name(path, each, name, found.path) for name in each.names if name.how != "assigned")

    def _hosted(self, path: str, manifest: str) -> bool:
        """Whether it is run by tools that another package installs: a story, or a test in a package with no tools."""
        return ".stories." in path or (
            bool(_TESTS.search(path)) and "devDependencies" not in self._layout.text(manifest)
        )

    def _name(self, path: str, each: Import, name: Name, target: str) -> Link:
        offer, exports = self._offer(target), self._exports(target)
        assert exports is not None
        link = Link(name.line, f"{name.name} from {each.specifier}", "resolved", (target,), False, name.name)
        if name.name in offer.names:
            return replace(link, targets=tuple(dict.fromkeys((target, offer.names[name.name]))))
        interop = exports.commonjs or bool(_DECLARATIONS.search(target))
        if name.name == "default":
            unknown = interop or exports.dynamic or (each.kind != "import" and not offer.names)
        else:
            inherited = (interop and _INHERITED.fullmatch(name.name)) or name.name == "__esModule"
            unknown = offer.dynamic or bool(inherited)
        if unknown:
            return replace(link, status="unknown")
        typed = path.endswith(_TYPED)
        doubtful = (
            (name.how == "read" and not typed)
            or (typed and not target.endswith(_TYPED) and name.name[:1].isupper())  # JSDoc can export a type
            or (each.kind == "require" and "default" in offer.names)  # a compiler may make that the whole module
        )
        what = "has no default export" if name.name == "default" else f"does not export `{name.name}`"
        return replace(link, status="missing_name", wanted=offer.files, message=f"{target} {what}", doubtful=doubtful)

    def _gather(self, target: str) -> _Offer:
        names: dict[str, str] = {}
        files, dynamic = [target], False
        for path in files:
            if (exports := self._exports(path)) is None:
                dynamic = True
                continue
            dynamic |= exports.dynamic
            for name in (*exports.names, *(exports.private if _DECLARATIONS.search(path) else ())):
                if name != "default" or path == target:
                    names.setdefault(name, path)
            for specifier in exports.stars:
                found = self._find(path, specifier, exports.commonjs)
                if found.status != "resolved" or found.loose:
                    dynamic = True
                elif found.path not in files:
                    files.append(found.path)
        return _Offer(names, tuple(files), dynamic)

    def _supplied(self, each: Import, link: Link) -> bool:
        """Whether some file of the tree declares the module, or adds the name to it."""
        if link.status != "missing_name":
            patterns = (pattern for facts in self._everything.values() for pattern in facts.ambient)
            return any(fnmatchcase(each.specifier, pattern) for pattern in patterns if not pattern.startswith("."))
        return any((path, link.symbol) in self._added for path in link.wanted)

    @cached_property
    def _everything(self) -> dict[str, Facts]:
        return {path: facts for path in self._project.paths if (facts := self._facts(path))}

    @cached_property
    def _added(self) -> set[tuple[str, str]]:
        """Modules, and the names that other files give them by assignment or by `declare module`."""
        added = set()
        for path, facts in self._everything.items():
            for each in facts.imports:
                for name in (name for name in each.names if name.how == "assigned"):
                    added.add((self._find(path, each.specifier, each.kind == "require").path, name.name))
            for specifier in facts.ambient:
                if target := self._find(path, specifier, False).path:
                    added.update((target, name) for name in _DECLARED.findall(self._layout.text(path)))
        return added
