"""From a specifier to a file, as tsc, Node and the bundlers do. What any of them accepts is accepted."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from metaorch.code.links.base import Status
from metaorch.code.links.javascript.configs import Configs, Options, best_match, split, strings, table
from metaorch.code.links.javascript.outside import BUILTIN, Outside
from metaorch.code.links.layout import Layout, above, join

_TYPED = (".ts", ".tsx", ".d.ts")
_PLAIN = (".js", ".jsx")
_OTHERS = (".json", ".mjs", ".cjs", ".mts", ".cts", ".vue", ".svelte", ".coffee", ".node")
_PLATFORMS = (".native", ".ios", ".android", ".web")
_SOURCES = {".js": _TYPED, ".jsx": _TYPED, ".mjs": (".mts", ".d.mts"), ".cjs": (".cts", ".d.cts")}
_BUILT = re.compile(r"dist.*|build|out|lib|esm?|cjs|umd|target|pkg|types|.*generated.*|gen|[.+].*")
_BUILT_FILE = re.compile(r"\.(?:css|gen)$|generated[^/]*$")
_GENERATED = re.compile(r"(?:^|/)(?:node_modules/|\$types)|\.(?:node|wasm)$")


@dataclass(frozen=True)
class Asker:
    folder: str
    typed: bool  # TypeScript, which prefers sources and declarations to JavaScript
    requires: bool


@dataclass(frozen=True)
class Found:
    status: Status
    path: str = ""
    wanted: tuple[str, ...] = ()
    doubtful: bool = False
    loose: bool = False  # one of several files that it may be, so a name that it lacks proves nothing


_UNKNOWN = Found("unknown")


class Locator:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._configs = Configs(layout)
        self._outside = Outside(layout, self._configs)
        self.find = cache(self._find)

    def _find(self, asker: Asker, specifier: str) -> Found:
        if BUILTIN.fullmatch(specifier) and not self._mapped(asker, specifier, self._configs.options(asker.folder)[:1]):
            return Found("external")
        plain = specifier[:1] + re.split(r"[?#]", specifier[1:])[0]
        if re.search(r"[!:*\\]|^/", plain):
            return _UNKNOWN
        found = self._relative(asker, plain) if re.match(r"\.\.?(?:/|$)", plain) else self._bare(asker, plain)
        return found if plain == specifier else replace(found, loose=True)

    def _relative(self, asker: Asker, specifier: str) -> Found:
        target = join(asker.folder, specifier)
        targets = [f"{target}/" if re.search(r"(?:^|/)\.{0,2}$", specifier) else target]
        for options in self._configs.options(asker.folder):
            for root in options.root_dirs:
                if not root or target.startswith(f"{root}/"):
                    targets += (join(other, target[len(root) :].lstrip("/")) for other in options.root_dirs)
        return self._first(asker, targets) or self._absent(asker, targets)

    def _bare(self, asker: Asker, specifier: str) -> Found:
        options = self._configs.options(asker.folder)
        name, rest = split(specifier)
        if found := self._mapped(asker, specifier, options[:1]) or self._package(asker, specifier, name, rest):
            return found
        if found := self._mapped(asker, specifier, options[1:]):
            return found
        for each in options:
            if (match := best_match(each.paths, specifier)) and match[0] != "*" and each.paths[match[0]]:
                return self._absent(asker, _substituted(each, specifier))
        if any(each.incomplete for each in options):
            return _UNKNOWN
        for each in options:
            if each.base_url is not None and join(each.base_url, name) in self._layout.folders:
                return replace(self._absent(asker, [join(each.base_url, specifier)]), doubtful=True)
        if self._outside.may_supply(asker.folder, name):
            return _UNKNOWN
        return Found("undeclared", wanted=(join(self._configs.packages_above(asker.folder)[0], "package.json"),))

    def _mapped(self, asker: Asker, specifier: str, options: tuple[Options, ...]) -> Found | None:
        for each in options:
            based = [] if each.base_url is None or BUILTIN.fullmatch(specifier) else [join(each.base_url, specifier)]
            # A folder that merely has a dependency's name does not stand in for it.
            if (found := self._first(asker, [*_substituted(each, specifier), *based])) and found.path:
                return found
        return None

    def _package(self, asker: Asker, specifier: str, name: str, rest: str) -> Found | None:
        configs = self._configs
        packages = configs.packages_above(asker.folder)
        if specifier.startswith("#"):
            imports = table(configs.package(packages[0]).get("imports")) if packages else {}
            return self._entry(asker, packages[0], imports, specifier) if best_match(imports, specifier) else None
        if packages and configs.package(packages[0]).get("name") == name and "exports" in configs.package(packages[0]):
            return self._inside(asker, packages[0], rest)
        for folder in packages:
            version = str(configs.dependencies(folder).get(name, ""))
            if linked := re.match(r"(?:file|link|portal):(.*)", version):
                target = join(folder, linked[1])
                return self._inside(asker, target, rest) if target in self._layout.folders else Found("external")
            if version.startswith("npm:"):
                return Found("external")
        if name in configs.workspaces:
            return self._inside(asker, configs.workspaces[name], rest)
        names = (name, "@types/" + name.lstrip("@").replace("/", "__"))
        declared = any(each in configs.dependencies(folder) for folder in packages for each in names)
        return Found("external") if declared else None

    def _inside(self, asker: Asker, folder: str, rest: str) -> Found:
        exports = self._configs.package(folder).get("exports")
        if exports is None:
            targets = [join(folder, rest) if rest else f"{folder}/"]
            return self._first(asker, targets) or replace(self._absent(asker, targets), doubtful=True)
        entries = exports if any(key.startswith(".") for key in table(exports)) else {".": exports}
        return self._entry(asker, folder, entries, f"./{rest}" if rest else ".")

    def _entry(self, asker: Asker, folder: str, entries: dict[str, object], subpath: str) -> Found:
        """Through a package's `exports` or `imports`."""
        if not (match := best_match(entries, subpath)):
            return Found("missing_module", wanted=(join(folder, "package.json"),), doubtful=True)
        active = {"require" if asker.requires else "import", "node", "default", "types" if asker.typed else ""}
        for conditions in (active, None):
            choices = [each.replace("*", match[1]) for each in _targets(entries[match[0]], conditions)]
            if choices and not choices[0].startswith("."):
                return Found("external")
            targets = [join(folder, each) for each in choices]
            if found := self._first(asker, targets):
                return found
        return self._absent(asker, targets) if targets else _UNKNOWN

    def _first(self, asker: Asker, targets: list[str]) -> Found | None:
        """A target that ends in a slash can only be a folder."""
        for target in targets:
            if found := (not target.endswith("/") and self._file(asker, target)) or self._folder(
                asker, target.strip("/")
            ):
                return found
        return None

    def _file(self, asker: Asker, target: str) -> Found | None:
        options = self._configs.options(asker.folder)[:1]
        for path in _spellings(target, asker.typed):
            if path in self._layout.paths:
                return Found("resolved", path)
        stem = target.removesuffix(".js")
        for platform in (*(suffix for each in options for suffix in each.suffixes), *_PLATFORMS):
            for end in (*_TYPED, *_PLAIN):
                if (path := stem + platform + end) in self._layout.paths:
                    return Found("resolved", path, loose=True)
        return None

    def _folder(self, asker: Asker, folder: str) -> Found | None:
        if folder not in self._layout.folders:
            return None
        package = self._configs.package(folder)
        fields = (*(("types", "typings") if asker.typed else ()), "main", "module", "source")
        mains = [join(folder, main) for name in fields for main in strings(package.get(name))]
        for target in (*(each for main in mains for each in (main, join(main, "index"))), join(folder, "index")):
            if found := self._file(asker, target):
                return found
        return self._absent(asker, mains) if mains else None

    def _absent(self, asker: Asker, targets: list[str]) -> Found:
        targets = [join(target, "index") if target.endswith("/") else target for target in targets]
        targets = [target.lstrip("/") for target in targets]
        wanted = [path for target in targets for path in _spellings(target, asker.typed)]
        for target in targets:
            folder = next(above(target), "")
            outputs = [out for each in self._configs.options(folder) for out in each.out_dirs]
            made = any(out in above(target) and out not in self._layout.folders for out in outputs)
            # A project that compiles in place ignores *.js, and that says nothing about a missing source.
            stem = target.removesuffix(".js")
            probes = (stem + (".ts" if asker.typed else ".js"), f"{stem}/_")
            if made or _GENERATED.search(target) or any(map(self._layout.unseen, probes)):
                return _UNKNOWN
        new = [
            each.rpartition("/")[2] for target in targets for each in above(target) if each not in self._layout.folders
        ]
        doubtful = any(map(_BUILT.fullmatch, new)) or any(map(_BUILT_FILE.search, targets))
        return Found("missing_module", wanted=(*wanted, *(f"{target}/" for target in targets)), doubtful=doubtful)


def _spellings(target: str, typed: bool) -> list[str]:
    stem, suffix = posixpath.splitext(target)
    sources = [stem + end for end in _SOURCES.get(suffix, ())]
    exact = [*sources, target] if typed else [target, *sources]
    if sources:
        return [*exact, f"{stem}.jsx"] if suffix == ".js" else exact
    ends = (*_TYPED, *_PLAIN, *_OTHERS) if typed else (*_PLAIN, *_OTHERS, *_TYPED)
    spelled = [target + end for end in ends]
    return [target, *spelled, f"{stem}.d{suffix}.ts"] if suffix else [*spelled, target]


def _substituted(options: Options, specifier: str) -> list[str]:
    if not (match := best_match(options.paths, specifier)):
        return []
    base = options.paths_folder if options.base_url is None else options.base_url
    targets = (each.replace("*", match[1]) for each in options.paths[match[0]])
    return [join("", each.lstrip("/")) if each.startswith("/") else join(base, each) for each in targets]


def _targets(entry: object, conditions: set[str] | None) -> Iterator[str]:
    """Under the conditions, or with None under any."""
    if isinstance(entry, str):
        yield entry
    for each in entry if isinstance(entry, list) else ():
        yield from _targets(each, conditions)
    for condition, each in table(entry).items():
        if conditions is None or condition in conditions:
            yield from _targets(each, conditions)
