"""package.json and tsconfig.json, as far as they say where modules are. A broken one says nothing."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import Any

import yaml

from metaorch.code.links.layout import Layout, above, join

_SECTIONS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies", "peerDependenciesMeta")
_TSCONFIG = re.compile(r"(?:^|/)[tj]sconfig[^/]*\.json$")
_STRING = r'("(?:[^"\\\n]|\\.)*")'


@dataclass(frozen=True)
class Options:
    """A tsconfig's, with every folder given from the root of the tree."""

    base_url: str | None = None
    paths: dict[str, Any] = field(default_factory=dict)
    paths_folder: str = ""
    root_dirs: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()
    out_dirs: tuple[str, ...] = ()
    incomplete: bool = False  # it extends a file that a build makes


def table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def strings(value: object) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def best_match(patterns: dict[str, Any], name: str) -> tuple[str, str] | None:
    """The key that is the name, or else the one with the longest text before its `*`; and what `*` stands for."""
    if name in patterns:
        return name, ""
    for pattern in sorted(patterns, key=lambda each: (-each.find("*"), -len(each))):
        start, star, end = pattern.partition("*")
        if star and name.startswith(start) and name[len(start) :].endswith(end):
            return pattern, name[len(start) : len(name) - len(end)]
    return None


class Configs:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.json = cache(self._json)
        self.options = cache(self._options_for)
        self.dependencies = cache(self._dependencies)

    def package(self, folder: str) -> dict[str, Any]:
        return self.json(join(folder, "package.json"))

    def packages_above(self, folder: str) -> list[str]:
        return [each for each in (folder, *above(folder)) if join(each, "package.json") in self._layout.paths]

    @cached_property
    def packages(self) -> list[str]:
        found = (folder for folder in self._layout.files if join(folder, "package.json") in self._layout.paths)
        return [folder for folder in found if "node_modules" not in folder]

    @cached_property
    def workspaces(self) -> dict[str, str]:
        """Folders by package name."""
        globs = [join(folder, glob) for folder in self._layout.files for glob in self._workspace_globs(folder)]
        members = [folder for folder in self.packages if any(fnmatchcase(folder, glob) for glob in globs)]
        members.sort(key=lambda folder: -folder.count("/"))  # the shallowest wins
        return {name: folder for folder in members for name in strings(self.package(folder).get("name"))}

    def _workspace_globs(self, folder: str) -> Iterator[str]:
        listed = self.package(folder).get("workspaces")
        yield from strings(table(listed).get("packages", listed))
        if source := self._layout.text(join(folder, "pnpm-workspace.yaml")):
            try:
                yield from strings(table(yaml.safe_load(source)).get("packages"))
            except yaml.YAMLError:
                return

    def _dependencies(self, folder: str) -> dict[str, Any]:
        package = self.package(folder)
        return {name: version for section in _SECTIONS for name, version in table(package.get(section)).items()}

    def _json(self, path: str) -> dict[str, Any]:
        if not (source := self._layout.text(path)):
            return {}
        for extra in (r"//[^\n]*|/\*[\s\S]*?\*/", r",(?=\s*[\]}])"):
            source = re.sub(f"{_STRING}|{extra}", lambda match: match[1] or "", source)
        try:
            return table(json.loads(source))
        except ValueError:
            return {}

    def _options_for(self, folder: str) -> tuple[Options, ...]:
        """Of each tsconfig that might cover the folder, the likeliest first."""
        own = sorted(
            filter(_TSCONFIG.search, self._layout.files.get(folder, ())), key=lambda p: (len(p), "jsconfig" in p)
        )
        outer = self.options(next(above(folder))) if folder else ()
        return (*(self._apply(Options(), path, folder, ()) for path in own), *outer)

    def _apply(self, options: Options, path: str, home: str, seen: tuple[str, ...]) -> Options:
        folder, config = next(above(path)), self.json(path)
        if not config:
            return replace(options, incomplete=self._layout.text(path).strip() != "{}" or options.incomplete)
        for base in strings(config.get("extends")):
            if (found := self._extended(folder, base)) and found not in seen:
                options = self._apply(options, found, home, (*seen, path))
            elif base.startswith("."):
                options = replace(options, incomplete=True)
        given = table(config.get("compilerOptions"))

        def folders(name: str) -> tuple[str, ...]:
            return tuple(located(folder, home, each) for each in strings(given.get(name)))

        if "paths" in given:
            paths = {
                pattern: [each.replace("${configDir}", f"/{home}") for each in strings(targets)]
                for pattern, targets in table(given["paths"]).items()
            }
            options = replace(options, paths=paths, paths_folder=folder)
        return replace(
            options,
            base_url=next(iter(folders("baseUrl")), options.base_url),
            root_dirs=folders("rootDirs") or options.root_dirs,
            out_dirs=(*folders("outDir"), *folders("declarationDir")) or options.out_dirs,
            suffixes=tuple(strings(given.get("moduleSuffixes"))) or options.suffixes,
        )

    def _extended(self, folder: str, base: str) -> str | None:
        if not base.startswith("."):
            name, rest = split(base)
            if name not in self.workspaces:
                return None
            folder, base = self.workspaces[name], rest or "tsconfig.json"
        return next((path for end in ("", ".json") if (path := join(folder, base + end)) in self._layout.paths), None)


def located(folder: str, home: str, path: str) -> str:
    return join(home, path.removeprefix("${configDir}").lstrip("/")) if path.startswith("$") else join(folder, path)


def split(specifier: str) -> tuple[str, str]:
    """A package's name, and the path inside it."""
    parts = specifier.split("/")
    count = 2 if specifier.startswith("@") else 1
    return "/".join(parts[:count]), "/".join(parts[count:])
