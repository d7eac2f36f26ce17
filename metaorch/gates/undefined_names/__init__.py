"""Names that a change uses and nothing defines. A false alarm blocks good work, so every doubt is a pass."""

import re
from collections.abc import Sequence

from metaorch.code import generated, languages
from metaorch.core.findings import Finding
from metaorch.gates import syntax
from metaorch.gates.undefined_names import javascript, python
from metaorch.host.git import Change, Git
from metaorch.llm.prompts import table

_OTHER_FILES = 30  # that mention a name, and are read to see whether it is a global of the project
# Where a global can come from without any code of the same language defining it.
_DECLARES_GLOBALS = re.compile(r"\.(html?|ejs|hbs|erb|php|d\.ts|toml|cfg)$|(^|/)(\.eslintrc|\.flake8)|\.config\.\w+$")


def judged(git: Git, changes: Sequence[Change]) -> dict[Change, bytes]:
    sources = syntax.judged(git, [change for change in changes if _language(change.path)])
    return {change: source for change, source in sources.items() if not generated.by_content(source)}


def check(git: Git, changes: Sequence[Change], before: str, after: str) -> list[Finding]:
    findings = []
    for change, source in judged(git, changes).items():
        for name, line in _undefined(change.path, source).items():
            if not _was_undefined(git, before, name, change.path) and not _is_provided(git, after, name, change.path):
                message = table("proof")["undefined"].format(name=name)
                quoted = source.splitlines()[line - 1].decode(errors="replace").strip()[:200]
                findings.append(Finding("names", message, change.path, line, quoted))
    return findings


def _language(path: str) -> str:
    language = languages.of(path)
    return language.name if language and language.name in ("Python", "JavaScript") and path[-4:] != ".pyi" else ""


def _undefined(path: str, source: bytes) -> dict[str, int]:
    """Each name with the first line that uses it."""
    return javascript.undefined(source) if _language(path) == "JavaScript" else python.undefined(path, source)


def _mentions(git: Git, tree: str, name: str, path: str) -> dict[str, bytes]:
    """The files that have this word, `path` first."""
    listed = (git.ask("grep", "-lIwFz", "-e", name, tree) or "").split("\0")[:-1]
    paths = sorted((each.partition(":")[2] for each in listed), key=lambda each: each != path)[:_OTHER_FILES]
    blobs = git.blobs(f"{tree}:{each}" for each in paths)
    return {each: blobs.get(f"{tree}:{each}", b"") for each in paths}


def _was_undefined(git: Git, before: str, name: str, path: str) -> bool:
    """Then the project already lives with it, as with gettext's `_`."""
    others = _mentions(git, before, name, path).items()
    return any(_language(each) == _language(path) and name in _undefined(each, source) for each, source in others)


def _is_provided(git: Git, after: str, name: str, path: str) -> bool:
    word = re.escape(name).encode()
    in_python = _language(path) == "Python"
    holder = rb"builtins_*" if in_python else rb"(globalThis|global|window|self)"
    installs = re.compile(rb"\b%b(\.%b\s*=|\W{1,12}%b['\"])" % (holder, word, word))
    mentions = _mentions(git, after, name, path)
    for other, source in mentions.items():
        declares = _DECLARES_GLOBALS.search(other) and (not in_python or b"builtins" in source)
        if declares or installs.search(source):
            return True
    if in_python:
        return name == "_" and git.ask("grep", "-qE", r"(gettext|translation.*)\.install\(", after) is not None
    return javascript.may_come_from_outside(git, after, path, mentions)
