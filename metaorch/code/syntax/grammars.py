"""Syntax errors as tree-sitter sees them, less those that are the grammar's fault."""

import re

from tree_sitter import Node

from metaorch.code import languages
from metaorch.code.languages.base import Language, text
from metaorch.code.languages.javascript import JAVASCRIPT
from metaorch.code.languages.typescript import TSX
from metaorch.code.syntax.problem import Problem

_FLOW = re.compile(r"(?m)^\s*(?://|/?\*).*@(?:no)?flow\b|^(?:import type(?:of)?|(?:export )?opaque type) [\w{*]")


def check(path: str, source: str) -> Problem | None:
    language = languages.of(path)
    # Qt keeps its translations, which are XML, in .ts files.
    if language is None or source.startswith("<?xml") or (language is JAVASCRIPT and _FLOW.search(source)):
        return None
    found = _error(language, source)
    # Babel takes type annotations in a .js file.
    return None if found and language is JAVASCRIPT and not _error(TSX, source) else found


def _error(language: Language, source: str) -> Problem | None:
    best = _first(language, source)
    if best is None:
        return None
    # A stand-in can also break what was right, so one that moves the error up is dropped.
    for pattern, stand_in in language.gaps:
        mended = _replace(pattern, stand_in, source)
        if mended != source:
            found = _first(language, mended)
            if found is None:
                return None
            if found.line >= best.line:
                source, best = mended, found
    return Problem(min(best.line, source.rstrip().count("\n") + 1), f"not valid {language.name}: {best.message}")


def _replace(pattern: str, stand_in: str, source: str) -> str:
    """Lines keep their numbers."""

    def padded(match: re.Match[str]) -> str:
        new = match.expand(stand_in)
        return new + "\n" * (match[0].count("\n") - new.count("\n"))

    return re.sub(pattern, padded, source)


def _first(language: Language, source: str) -> Problem | None:
    pending = [language.parse(f"{source}\n".encode())]
    while pending:
        node = pending.pop()
        if node.has_error and node.type not in language.unsure:
            inner = [child for child in node.children if child.has_error]
            if not inner or (node.is_error and all(child.type in language.unsure for child in inner)):
                return _describe(node)
            pending += reversed(inner)
    return None


def _describe(node: Node) -> Problem:
    if node.is_missing:
        return Problem(node.start_point[0] + 1, f"expected `{node.type}`")
    # An error node starts with whatever was complete before the trouble.
    node = next((child for child in node.children if not child.is_named or not child.children), node)
    start = text(node).strip().partition("\n")[0][:40]
    return Problem(node.start_point[0] + 1, f"cannot parse what starts at `{start}`")
