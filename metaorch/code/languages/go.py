"""Go."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from metaorch.code.languages.base import Definition, Language, binding, define, field, header, text

_OPEN = ("type_declaration", "const_declaration", "var_declaration", "var_spec_list", "ERROR")


def _definitions(scope: Node) -> Iterator[Definition]:
    for node in scope.named_children:
        if node.type == "function_declaration":
            yield define(node, "function")
        elif node.type == "method_declaration":
            receiver = re.search(r"(\w+)(?:\[.*\])?\W*$", field(node, "receiver"))
            yield define(node, "method", receiver[1] if receiver else None)
        elif node.type in ("type_spec", "type_alias"):
            yield from _type(node)
        elif node.type in ("const_spec", "var_spec"):
            signature = f"{node.type.removesuffix('_spec')} {binding(node, node.child_by_field_name('value'))}"
            for name in node.children_by_field_name("name"):
                if name.is_named and text(name) != "_":
                    yield define(node, "constant", name=text(name), signature=signature)
        elif node.type in _OPEN:
            yield from _definitions(node)


def _type(node: Node) -> Iterator[Definition]:
    shape, parent = node.child_by_field_name("type"), field(node, "name")
    if not shape or shape.type not in ("struct_type", "interface_type"):
        yield define(node, "type", signature=f"type {header(node)}")
        return
    yield define(node, "type", signature=f"type {header(node, shape.child(1))}")
    for member in (shape.named_children[-1] if shape.type == "struct_type" else shape).named_children:
        if member.type == "method_elem":
            yield define(member, "method", parent)
        elif member.type == "field_declaration":
            for name in member.children_by_field_name("name") or member.children_by_field_name("type"):
                yield define(member, "field", parent, name=text(name))


_GAPS = (
    (r"\b(new|make)\(", r"\1_("),  # they may be shadowed, and `new` takes an expression since 1.26
    (r"(?m)^(func \([^()]*\) \w+)\[.*?\](?=\()", r"\1"),
)

GO = Language("Go", (".go",), "tree_sitter_go:language", _definitions, _GAPS)
