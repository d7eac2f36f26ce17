"""Guessing, from a failed command's output, what the sandbox kept from it."""

import json
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from metaorch.host.sandbox import programs

_NETWORK = re.compile(
    r"Network is unreachable|ENETUNREACH|Connection refused|ECONNREFUSED|EAI_AGAIN|\bENOTFOUND|name resolution"
    r"|Name or service not known|Could not resolve host|UnknownHostException|dial (tcp|udp)|could not translate host",
    re.I,
)
_READ_ONLY = re.compile(r"Read-only file system|\bEROFS", re.I)
_DENIED = re.compile(r"No such file|\bENOENT|not found|Permission denied|EACCES|not permitted|can(no|')t open", re.I)
_PATH = re.compile(r"""(?<=['"‘`])/[^'"’`]+|(?<![\w.>/'"‘`])/[^\s:'",)]+""")
_UNSET = re.compile(r"KeyError|environ|\benv\b|variable|not set|unset|undefined|missing|required|must be set", re.I)


def explain(output: str, given: Collection[str]) -> list[str]:
    """`given` are the variables that every command gets."""
    return list(dict.fromkeys(advice for line in output.splitlines() for advice in _causes(line[:2000], given)))


def _causes(line: str, given: Collection[str]) -> Iterator[str]:
    if _NETWORK.search(line):
        yield "The network, this machine's own servers included, is closed: [sandbox] network = true"
    for path in map(Path, _PATH.findall(line)):
        if _READ_ONLY.search(line):
            folder = next(place for place in (path, *path.parents) if os.path.exists(place))
            if folder != folder.parent:
                yield f"{folder} cannot be written: [sandbox] write = {_listed(folder)}"
        elif _DENIED.search(line) and os.path.exists(path) and not any(map(path.is_relative_to, programs.SYSTEM)):
            yield f"{path} is hidden: [sandbox] read = {_listed(path)}"
    for name in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", line) if _UNSET.search(line) else ():
        if name in os.environ and name not in given:
            yield f"{name} is not passed on: [sandbox] env = {_listed(name)}"


def _listed(value: object) -> str:
    return json.dumps([str(value)], ensure_ascii=False)
