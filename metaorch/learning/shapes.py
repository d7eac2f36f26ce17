"""Turning tasks that wrote the same files, but for a few words, into a template. No model is involved."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from metaorch.core.plan import Task

_TOKEN = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|.", re.DOTALL)
_FILTERS: dict[str, Callable[[str], str]] = {"": str, " | capitalize": str.capitalize, " | upper": str.upper}
_MAX_PARAMETERS = 4
_FIXED_SHARE = 0.7


@dataclass(frozen=True)
class Scaffold:
    files: dict[str, str]  # paths and contents, in Jinja
    values: dict[str, tuple[str, ...]]  # by parameter, what it was in each example


def of(task: Task) -> str:
    """Tasks can fit one template only if this is equal."""
    return ", ".join(sorted(f"{path.parent}/*{path.suffix}" for path in map(PurePosixPath, task.files)))


def generalise(examples: Sequence[Mapping[str, str]]) -> Scaffold | None:
    """Each example holds the files that one task added. None unless they differ only in a few single words."""
    if len({len(example) for example in examples}) != 1:
        return None
    values: dict[tuple[str, ...], str] = {}
    files = {}
    for group in zip(*(sorted(example.items()) for example in examples), strict=True):
        path, body = (_merged([file[part] for file in group], values) for part in (0, 1))
        if path is None or body is None:
            return None
        files[path] = body
    fixed = sum(len(re.sub(r"\{\{ .*? \}\}", "", body)) for body in files.values())
    if len(values) > _MAX_PARAMETERS or fixed < _FIXED_SHARE * sum(map(len, examples[0].values())):
        return None
    # A template writes only new files, so one with a fixed path could be used once.
    return Scaffold(files, {n: column for column, n in values.items()}) if all("{{ " in p for p in files) else None


def _merged(texts: Sequence[str], values: dict[tuple[str, ...], str]) -> str | None:
    rows = [_TOKEN.findall(text) for text in texts]
    if len(set(map(len, rows))) != 1:
        return None
    pieces = []
    for column in zip(*rows, strict=True):
        if len(set(column)) == 1:
            pieces.append(column[0])
        elif all(word.isalnum() for word in column):
            pieces.append(f"\0{_expression(column, values)}\0")
        else:
            return None
    # The project's own braces must not be read as Jinja's.
    escaped = re.sub(r"\{(?=[{%#\0])", '{{ "{" }}', "".join(pieces))
    return re.sub(r"\0(.*?)\0", r"{{ \1 }}", escaped)


def _expression(column: tuple[str, ...], values: dict[tuple[str, ...], str]) -> str:
    for known, name in values.items():
        for suffix, change in _FILTERS.items():
            if tuple(map(change, known)) == column:
                return name + suffix
    values[column] = f"value{len(values)}" if values else "name"
    return values[column]
