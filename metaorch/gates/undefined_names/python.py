"""Undefined names in Python: what ruff reports, without the kinds that it gets wrong when it has no settings."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from metaorch.code.languages.base import text
from metaorch.code.languages.python import PYTHON
from metaorch.gates import linter
from metaorch.gates.proof import nodes

_DYNAMIC = re.compile(rb"\b(globals|locals|vars)\(\)\s*(\[|\.update|\.setdefault)|^\s*exec\(", re.M)
_FROM_TOOLS = ("reveal_type", "reveal_locals", "get_ipython")
_UNPACKING = ("pattern_list", "tuple_pattern", "list_pattern")
_SCOPES = ("module", "function_definition", "class_definition")


def undefined(path: str, source: bytes) -> dict[str, int]:
    if _DYNAMIC.search(source):
        return {}
    remarks = linter.remarks(path, source, "F821")
    reported = {(each.message.split("`")[1], each.line) for each in remarks if "`" in each.message}
    if not reported:
        return {}
    every_node = list(nodes.walk(PYTHON.parse(source)))
    # One that is assigned further down may have its value from an earlier turn of a loop.
    assigned = {(name, next(_scopes(node))) for node in every_node for name in _assigned_by(node)}
    found: dict[str, int] = {}
    # Only identifiers count. Ruff also reads strings in annotations, which may be a `Literal` or an array's shape.
    for use in (node for node in every_node if node.type == "identifier"):
        name, line = text(use), nodes.line_of(use)
        if (name, line) not in reported or name in _FROM_TOOLS:
            continue
        if not any((name, scope) in assigned for scope in _scopes(use) if scope.type != "class_definition"):
            found.setdefault(name, line)
    return found


def _assigned_by(node: Node) -> list[str]:
    """Also what it only declares, as `start: int` does."""
    target = node.child_by_field_name("left") if node.type == "assignment" else None
    if target is None:
        return []
    targets = target.named_children if target.type in _UNPACKING else [target]
    return [text(each) for each in targets if each.type == "identifier"]


def _scopes(node: Node) -> Iterator[Node]:
    """From the innermost outwards."""
    return (each for each in nodes.ancestors(node) if each.type in _SCOPES)
