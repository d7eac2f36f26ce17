"""Every class in the repository, and what a name means inside one."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from metaorch.code.links.base import Project
from metaorch.code.links.java import builtin
from metaorch.code.links.java.build import Build
from metaorch.code.links.java.facts import Facts, Member, Type

_UNREAD = Type(())


@dataclass(frozen=True)
class Class:
    file: str
    name: str  # Outer.Inner; "" for the file's top level

    @property
    def outer(self) -> "Class":
        return Class(self.file, self.name.rpartition(".")[0])


@dataclass(frozen=True)
class Missing:
    name: str
    package: str = ""  # where it was looked for,
    holder: Class | None = None  # or, for a nested type, in what


Meaning = Class | Missing | Literal["external", "unknown"]
Members = list[tuple[Class, Member]]


class Classes:
    def __init__(self, project: Project) -> None:
        self.build = Build(project)
        self.files: dict[str, Facts] = {}
        self.packages: dict[str, dict[str, list[str]]] = {}  # the files that declare each top-level type
        self._unread: dict[str, list[str]] = {}
        for path in sorted(path for path in project.paths if path.endswith(".java")):
            facts, stem = project.facts(path), posixpath.basename(path).removesuffix(".java")
            self.files[path] = facts or Facts(open=True)
            if facts is None:
                self._unread.setdefault(stem, []).append(path)
                continue
            names = {name for name in facts.types if "." not in name} | ({stem} if facts.open else set())
            package = self.packages.setdefault(facts.package, {})
            for name in names:
                package.setdefault(name, []).append(path)
        self._families = {_family(package) for package in self.packages}
        self.unread = [path for paths in self._unread.values() for path in paths]
        shared = posixpath.commonpath([each.replace(".", "/") for each in self.packages if each] or [""])
        self.root = shared.replace("/", ".") + "."  # what all its packages start with
        self._ancestries: dict[Class, tuple[list[Class], list[str]]] = {}
        self.simple = cache(self._simple)

    def declared(self, of: Class) -> Type:
        return self.files[of.file].types.get(of.name, _UNREAD)

    def type(self, at: Class, name: str) -> tuple[Meaning, list[Class]]:
        """What a type's name means, and the classes that were named on the way to it."""
        first, *rest = name.split(".")
        found = self.simple(at, first)
        if rest and not isinstance(found, Class) and first[:1].islower():
            return self.absolute(at.file, name)
        return self._descend(found, rest)

    def absolute(self, file: str, name: str) -> tuple[Meaning, list[Class]]:
        found, rest = self.top(file, name.split("."))
        return self._descend(found, rest)

    def top(self, file: str, words: list[str]) -> tuple[Meaning, list[str]]:
        """The top-level type that a qualified name starts with, and the words left over."""
        for index in range(1, len(words)):
            if found := self._in_package(file, ".".join(words[:index]), words[index]):
                return found, words[index + 1 :]
        index = next((i for i, word in enumerate(words) if i and word[:1].isupper()), len(words) - 1)
        return self.absent(".".join(words[:index]), words[index]), words[index + 1 :]

    def absent(self, package: str, name: str) -> Meaning:
        if package not in self.packages:
            is_near = _family(package) in self._families
            if f"{package}.".startswith(builtin.ROOTS) or (self.build.depends_on(package) and not is_near):
                return "external"
            if not is_near:
                return "unknown"
        return "unknown" if self.build.may_supply(package, name) else Missing(name, package)

    def nested(self, holder: Class, name: str) -> Class | None:
        for each in self.ancestry(holder)[0]:
            inner = self.files[each.file].types.get(f"{each.name}.{name}")
            if inner and (each == holder or not inner.private):
                return Class(each.file, f"{each.name}.{name}")
        return None

    def members(self, holder: Class, key: str) -> Members:
        classes = [holder] if key == "new(" else self.ancestry(holder)[0]
        return [(each, member) for each in classes for member in self.declared(each).members.get(key, [])]

    def may_have(self, holder: Class, key: str) -> bool:
        """Whether the member could come from a place that we cannot read."""
        classes, outside = self.ancestry(holder)
        if key in builtin.OBJECT or any(self._is_open(each) for each in classes):
            return True
        return any(name not in builtin.SUPERTYPES or key in builtin.SUPERTYPES[name] for name in outside)

    def ancestry(self, of: Class) -> tuple[list[Class], list[str]]:
        """The class and its supertypes here, nearest first; and the names of those from the JDK, or "" for others."""
        if of not in self._ancestries:
            # Stored first, so that a cycle ends.
            classes, outside = self._ancestries[of] = [of], list[str]()
            for name in self.declared(of).supers:
                found, _ = self.type(of.outer, name)
                if isinstance(found, Class):
                    above, beyond = self.ancestry(found)
                    classes += [each for each in above if each not in classes]
                    outside += beyond
                else:
                    outside.append(name.rpartition(".")[2] if found == "external" else "")
        return self._ancestries[of]

    def enclosing(self, at: Class) -> Iterator[Class]:
        while at.name:
            yield at
            at = at.outer

    def static_sources(self, file: str, name: str) -> list[Meaning]:
        """The classes whose static imports may give the name; single imports shadow wildcards."""
        imports = [each for each in self.files[file].imports if each.static]
        single = [
            each.name.rpartition(".")[0] for each in imports if not each.wildcard and each.name.endswith(f".{name}")
        ]
        return [self.absolute(file, each)[0] for each in single or (each.name for each in imports if each.wildcard)]

    def _simple(self, at: Class, name: str) -> Meaning:
        if at.name:
            return self.nested(at, name) or self.simple(at.outer, name)
        facts = self.files[at.file]
        if name in facts.types:
            return Class(at.file, name)
        for each in facts.imports:
            if not each.wildcard and each.name.endswith(f".{name}"):
                meaning = self.absolute(at.file, each.name)[0]
                # A broken import is reported where it stands, and not again at each use.
                return "unknown" if isinstance(meaning, Missing) else meaning
        if found := self._in_package(at.file, facts.package, name):
            return found
        vague: Meaning | None = None
        for each in facts.imports:
            if each.wildcard:
                source = None if each.name in self.packages else self.absolute(at.file, each.name)[0]
                if isinstance(source, Class):
                    found = self.nested(source, name)
                elif not (found := self._in_package(at.file, each.name, name)):
                    if f"{each.name}.".startswith(builtin.ROOTS):
                        vague = vague or "external"
                    elif source or self.build.may_supply(each.name, name):
                        vague = "unknown"
                if found:
                    return found
        return "external" if builtin.in_lang(name) else vague or self.absent(facts.package, name)

    def _descend(self, found: Meaning, names: list[str]) -> tuple[Meaning, list[Class]]:
        named: list[Class] = []
        for name in names:
            if not isinstance(found, Class):
                break
            named.append(found)
            inner = self.nested(found, name)
            found = inner or ("unknown" if self.may_have(found, name) else Missing(name, holder=found))
        return found, [*named, found] if isinstance(found, Class) else named

    def _in_package(self, file: str, package: str, name: str) -> Class | None:
        """Of several modules' classes of one name, the nearest, and for main code not a test's."""
        suffix = f"/{package.replace('.', '/')}/{name}.java".replace("//", "/")
        unread = [path for path in self._unread.get(name, []) if f"/{path}".endswith(suffix)]
        paths = [*self.packages.get(package, {}).get(name, []), *unread]
        if len(paths) > 1 and _is_main(file):
            paths = [path for path in paths if _is_main(path)] or paths
        nearest = max(paths, key=lambda path: len(posixpath.commonpath((path, file))), default=None)
        return Class(nearest, name) if nearest else None

    def _is_open(self, of: Class) -> bool:
        """A class that two modules declare counts too, as we may have picked the wrong one."""
        facts = self.files[of.file]
        return facts.open or len(self.packages[facts.package].get(of.name.partition(".")[0], [])) > 1


def _is_main(file: str) -> bool:
    return "/src/main/" in f"/{file}" and "/src/test/" not in f"/{file}"


def _family(package: str) -> str:
    """Its owner: com.acme for com.acme.shop, and shop for shop.cart."""
    words = package.split(".")
    return ".".join(words[:2]) if len(words[0]) <= 3 and words[0] != "app" else words[0]
