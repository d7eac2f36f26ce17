"""Finding words, literals and bindings in a syntax tree without walking all of it."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from metaorch.code.languages.base import field, text

FUNCTIONS = (
    *("function_declaration", "function_expression", "generator_function", "generator_function_declaration"),
    *("arrow_function", "method_definition", "function_signature", "method_signature", "function_type"),
)
_BLOCKS = ("statement_block", "for_statement", "for_in_statement", "catch_clause", "switch_body")
_PATTERNS = ("object_pattern", "array_pattern", "rest_pattern", "formal_parameters")
_IMPORTED = ("import_clause", "namespace_import", "import_specifier", "import_require_clause", "import_alias")
_BINDING_FIELDS = {
    **dict.fromkeys(("required_parameter", "optional_parameter"), "pattern"),
    **dict.fromkeys(("assignment_pattern", "object_assignment_pattern", "for_in_statement"), "left"),
    **dict.fromkeys(("arrow_function", "catch_clause"), "parameter"),
    "pair_pattern": "value",
}


class Source:
    def __init__(self, root: Node, source: bytes) -> None:
        self.root = root
        self.bytes = source

    def matches(self, pattern: bytes) -> Iterator[tuple[re.Match[bytes], Node]]:
        """Each with the smallest node at its start."""
        for match in re.finditer(pattern, self.bytes):
            if node := self.root.descendant_for_byte_range(match.start(), match.start() + 1):
                yield match, node

    def words(self, word: str) -> list[Node]:
        """The tokens that are this word, outside strings and comments."""
        found = self.matches(re.escape(word.encode()) + rb"(?![\w$])")
        return [node for match, node in found if node.byte_range == match.span() and node.type != "string_fragment"]

    def references(self, binding: Node) -> Iterator[Node]:
        """The uses of a variable, less those where another of its name hides it."""
        nodes = [node for node in self.words(text(binding)) if node.type != "property_identifier" and node != binding]
        outer = _scope(binding)
        inner = [scope for node in nodes if binds(node) and _holds(outer, scope := _scope(node))]
        return (node for node in nodes if _holds(outer, node) and not any(_holds(scope, node) for scope in inner))


def ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)


def parent_of(node: Node, kind: str, name: str) -> Node | None:
    """The parent, if it is of this kind and has the node as this field."""
    parent = node.parent
    return parent if parent and parent.type == kind and parent.child_by_field_name(name) == node else None


def binds(node: Node) -> bool:
    parent = node.parent
    if parent is None or parent.type.startswith(("jsx_", "export_", "nested_", "generic_")):
        return False
    if parent.type in _PATTERNS or parent.type in _IMPORTED:
        return True
    return parent.child_by_field_name(_BINDING_FIELDS.get(parent.type, "name")) == node


def _scope(binding: Node) -> Node:
    ends: tuple[str, ...] = (*FUNCTIONS, *_BLOCKS)
    outer = binding
    for outer in ancestors(binding):
        if outer.type == "variable_declaration":
            ends = FUNCTIONS
        elif outer.type in ends and outer.child_by_field_name("name") != binding:
            break
    return outer


def _holds(outer: Node, inner: Node) -> bool:
    return outer.start_byte <= inner.start_byte and inner.end_byte <= outer.end_byte


def literal(node: Node | None) -> str | None:
    if node and node.type in ("string", "template_string"):
        return text(node)[1:-1] if all(part.type == "string_fragment" for part in node.named_children) else None
    return None


def key(node: Node | None) -> str:
    """A name, which may be written as a string."""
    return literal(node) or text(node)


def arguments(call: Node) -> list[Node]:
    inner = call.child_by_field_name("arguments")
    return [each for each in inner.named_children if each.type != "comment"] if inner else []


def required(node: Node | None) -> str | None:
    """The `x` of `require("x")`."""
    if node and node.type == "call_expression" and field(node, "function") == "require":
        return literal(next(iter(arguments(node)), None))
    return None


def member(node: Node) -> tuple[str, Node] | None:
    """The `b` of `node.b` or `node["b"]`, and the whole expression."""
    parent = node.parent
    if parent is None or parent.child(0) != node:
        return None
    if parent.type in ("member_expression", "nested_identifier", "nested_type_identifier"):
        return text(parent.children[-1]), parent
    name = literal(parent.child_by_field_name("index")) if parent.type == "subscript_expression" else None
    return (name, parent) if name else None


def line(node: Node) -> int:
    return node.start_point[0] + 1
