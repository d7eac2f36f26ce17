"""The distributions that a project declares. Reading too many only lets an import pass."""

import re
import tomllib
from collections.abc import Iterator
from functools import cached_property
from posixpath import dirname

from metaorch.code.links.base import Project
from metaorch.code.links.python.packages import AT_HAND, BRINGS, TOOLS

GLOBS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "Pipfile", "pixi.toml", "*requirements*", "requires.txt"),
    *("constraints*.txt", "environment*.y*ml", "uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "pylock*.toml"),
)
_MANIFEST = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|tox\.ini|Pipfile(?:\.lock)?|(?:pixi|pylock[^/]*)\.toml|"
    r"(?:uv|poetry|pdm)\.lock|environment[^/]*\.ya?ml|(?:[^/]*requirements[^/]*/)?[^/]*(?:require|constraints)"
    r"[^/]*\.(?:txt|in|pip)|[^/]*requirements[^/]*/[^/]*\.(?:txt|in|pip))$"
)
_NAME = r"([A-Za-z0-9][\w.-]*)\s*(?:$|[\[<>=!~;@(,#\\])"
_LISTED = re.compile(rf"(?m)(?:^\s*(?:-\s+|\w+: +)?|(?:requires?|deps) *= *|egg=){_NAME}")
_QUOTED = re.compile(r"""["']([A-Za-z0-9][\w.-]*)\s*(?:["'\[<>=!~;@(])""")
_SECTIONS = re.compile(r"dependenc|requires|packages?$")
_UNNAMED = re.compile(r"(?m)^\s*(?:-e\s+)?(?:git\+|https?:|\.\./)(?!.*egg=)")
_AFFIXES = re.compile(r"^(?:python\d?_|py_?|django_|flask_)|(?:_?py(?:thon)?\d?|_binary|_sdk|_client|\d+)$")


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def spellings(distribution: str) -> set[str]:
    """Import names that a distribution of this name is likely to have."""
    bare = _AFFIXES.sub("", distribution)
    words = distribution.split("_")
    prefixes = ("_".join(words[:count]) for count in range(1, len(words) + 1))
    return {*prefixes, bare, bare.replace("_", ""), "".join(words), words[-1], f"{bare}s", f"py{bare}"}


class Manifests:
    def __init__(self, project: Project) -> None:
        self._project = project
        self.paths = [path for path in project.paths if _MANIFEST.search(path)]

    def governing(self, path: str) -> list[str]:
        """The manifests of the projects that hold this file."""
        homes = {each: re.sub(r"(?:^|/)[^/]*requirements[^/]*$", "", dirname(each)) for each in self.paths}
        return [each for each, home in homes.items() if not home or path.startswith(f"{home}/")]

    def provides(self, name: str) -> bool:
        return name in AT_HAND or name.lower().lstrip("_") in self._importable

    @cached_property
    def strangers(self) -> set[str]:
        """Declared distributions of whose contents and dependencies we know nothing."""
        return {name for name in self._declared if name not in BRINGS and not TOOLS.fullmatch(name)}

    @cached_property
    def _declared(self) -> set[str]:
        texts = {path: self._project.read(path) or b"" for path in self.paths}
        return {
            normal(name)
            for path, raw in texts.items()
            for name in _names(path, raw.decode("utf-8-sig", errors="replace").replace("\r", ""))
        }

    @cached_property
    def _importable(self) -> set[str]:
        found, pending = set(), list(self._declared)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += BRINGS.get(name, ())
        guessed = (name for name in self._declared if name not in BRINGS and not TOOLS.fullmatch(name))
        return found.union(*map(spellings, guessed))


def _names(path: str, text: str) -> Iterator[str]:
    if path.endswith(("setup.py", "Pipfile.lock")):
        yield from _QUOTED.findall(text)
    elif path.endswith((".toml", "Pipfile", ".lock")):
        try:
            yield from _in_toml(tomllib.loads(text), inside=False)
        except tomllib.TOMLDecodeError:
            yield from re.findall(r"[A-Za-z][\w.-]*", text)
    else:
        yield from _LISTED.findall(text)
        if "\0" in text or _UNNAMED.search(text):
            yield "?"  # something is installed, and we cannot tell what


def _in_toml(value: object, *, inside: bool) -> Iterator[str]:
    """`inside` a table or list of dependencies."""
    if isinstance(value, dict):
        for key, each in value.items():
            if inside and key == "name" and isinstance(each, str):  # an entry of a lock file
                yield each
                return
        for key, each in value.items():
            if inside and not isinstance(each, list):  # Poetry's `name = version`
                yield key
            elif key != "setuptools" and (inside or not isinstance(each, str)):
                listed = key in ("packages", "package") and isinstance(each, list) and "name" not in str(each)
                yield from _in_toml(each, inside=inside or (bool(_SECTIONS.search(key)) and not listed))
    elif isinstance(value, list):
        for each in value:
            yield from _in_toml(each, inside=inside)
    elif inside and isinstance(value, str) and (match := re.match(_NAME, value.strip())):
        yield match[1]
