"""Crates, as Cargo finds them."""

import posixpath
import re
import tomllib
from dataclasses import dataclass
from typing import Any

from metaorch.code.links.base import Project
from metaorch.code.links.layout import above, join

_CONVENTIONAL = re.compile(r"src/main\.rs|build\.rs|(?:src/bin|tests|examples|benches)/[^/]+(?:/main)?\.rs")
_TABLES = ("dependencies", "dev-dependencies", "dev_dependencies", "build-dependencies", "build_dependencies")

Table = dict[str, Any]


@dataclass(frozen=True)
class Package:
    manifest: str  # "" if there is none that can be read, and so no telling what is declared
    roots: tuple[str, ...]  # the library comes first
    externs: dict[str, str]  # a crate's name, to its root file if that is in the repository
    old_paths: bool = False  # edition 2015, where `use` starts from the crate's root
    scripted: bool = False  # a build script may write source files


def packages(project: Project) -> dict[str, Package]:
    """By folder."""
    manifests = {
        posixpath.dirname(path): _load(project, path)
        for path in sorted(project.paths)
        if posixpath.basename(path) == "Cargo.toml"
    }
    found = {folder: "package" in table for folder, table in manifests.items()}
    roots: dict[str, list[str]] = {}
    for path in sorted(path for path in project.paths if path.endswith(".rs")):
        folder = next((each for each in above(path) if found.get(each)), None)
        if folder is not None and _CONVENTIONAL.fullmatch(path.removeprefix(folder).lstrip("/")):
            roots.setdefault(folder, []).append(path)
        elif folder is None and posixpath.basename(path) in ("lib.rs", "main.rs"):
            roots.setdefault(posixpath.dirname(path), []).append(path)
    loose = {folder: Package("", tuple(paths), {}) for folder, paths in roots.items()}
    return loose | {folder: _package(folder, manifests, roots.get(folder, [])) for folder in found if found[folder]}


def _package(folder: str, manifests: dict[str, Table], conventional: list[str]) -> Package:
    table, manifest = manifests[folder], join(folder, "Cargo.toml")
    package = _table(table, "package")
    homes = [join(folder, str(package["workspace"]))] if "workspace" in package else above(manifest)
    home = next((each for each in homes if "workspace" in manifests.get(each, {})), folder)
    workspace = _table(manifests[home], "workspace")
    name, library = _library(folder, table)
    externs = {name: library}
    for section in (table, *(_table(table, "target", each) for each in _table(table, "target"))):
        for kind in _TABLES:
            for key in _table(section, kind):
                base, entry = folder, _table(section, kind, key)
                if entry.get("workspace"):
                    base, entry = home, _table(workspace, "dependencies", key)
                other = manifests.get(place := join(base, str(entry.get("path")))) if "path" in entry else None
                name, root = _library(place, other) if other else ("", "")
                externs[name if name and "package" not in entry else key.replace("-", "_")] = root
    targets = [each for kind in ("bin", "test", "example", "bench") for each in _list(table.get(kind))]
    listed = [join(folder, str(each["path"])) for each in targets if "path" in each]
    script = [join(folder, package["build"])] if isinstance(package.get("build"), str) else []
    edition = _table(workspace, "package").get("edition") if _table(package, "edition") else package.get("edition")
    old_paths = edition == "2015" or "edition" not in package
    roots = tuple(dict.fromkeys((library, *listed, *script, *conventional)))
    return Package(manifest, roots, externs, old_paths, bool(script) or join(folder, "build.rs") in roots)


def _library(folder: str, table: Table) -> tuple[str, str]:
    name = _table(table, "lib").get("name") or _table(table, "package").get("name", "")
    return str(name).replace("-", "_"), join(folder, str(_table(table, "lib").get("path", "src/lib.rs")))


def _load(project: Project, path: str) -> Table:
    try:
        return tomllib.loads((project.read(path) or b"").decode("utf-8-sig", errors="replace"))
    except tomllib.TOMLDecodeError:
        return {}  # the syntax gate says so


def _table(table: Table, *keys: str) -> Table:
    for key in keys:
        table = inner if isinstance(inner := table.get(key), dict) else {}
    return table


def _list(value: object) -> list[Table]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
