"""JavaScript. TypeScript's grammar extends this one, so the walk knows the nodes of both."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from metaorch.code.languages.base import Definition, Kind, Language, binding, children, define, field, header, text

_FUNCTIONS = ("arrow_function", "function_expression", "generator_function")
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("function_declaration", "generator_function_declaration", "function_signature"), "function"),
    **dict.fromkeys(_FUNCTIONS, "function"),
    **dict.fromkeys(("class_declaration", "abstract_class_declaration", "class"), "class"),
    **dict.fromkeys(("interface_declaration", "type_alias_declaration"), "type"),
    **dict.fromkeys(("internal_module", "module"), "module"),
    **dict.fromkeys(("method_definition", "method_signature", "abstract_method_signature"), "method"),
}
_FIELDS = ("field_definition", "public_field_definition", "property_signature")
_EXPORTED = re.compile(r"(?:module\.)?exports\b|\w+\.prototype\.")


def definitions(scope: Node) -> Iterator[Definition]:
    for node in scope.named_children:
        yield from _statement(node, None, "")


def _statement(node: Node, parent: str | None, prefix: str) -> Iterator[Definition]:
    name = field(node, "name") or field(node, "property")
    if node.type == "export_statement":
        inner = node.child_by_field_name("declaration") or node.child_by_field_name("value")
        default = any(child.type == "default" for child in node.children)
        if inner and (not default or inner.type in _KINDS):
            yield from _statement(inner, parent, "export default " if default else "export ")
        else:
            yield define(node, "constant", parent, name="default" if default else "*", signature=binding(node, inner))
    elif node.type in ("ambient_declaration", "expression_statement", "ERROR"):
        for child in node.named_children:
            yield from _statement(child, parent, prefix)
    elif node.type in ("lexical_declaration", "variable_declaration"):
        for child in node.named_children:
            if child.type == "variable_declarator" and not field(child, "value").startswith("require("):
                yield from _bound(child, field(child, "name"), "value", parent, f"{prefix}{text(node.child(0))} ")
    elif node.type == "assignment_expression" and _EXPORTED.match(target := field(node, "left")):
        yield from _bound(node, target.rpartition(".")[2], "right", parent, "")
    elif node.type in _FIELDS:
        yield from _bound(node, name, "value", parent, "")
    elif node.type == "enum_declaration":
        members = (field(each, "name") or text(each) for each in children(node, "body") if each.type != "comment")
        yield define(node, "type", parent, signature=f"{prefix}{header(node)} {{ {', '.join(members)} }}")
    elif (kind := _KINDS.get(node.type)) and (name or prefix):
        yield define(node, kind, parent, name=name or "default", signature=prefix + header(node))
        if kind not in ("function", "method"):
            for member in children(node, "body"):
                yield from _statement(member, name or "default", "")


def _bound(node: Node, name: str, side: str, parent: str | None, prefix: str) -> Iterator[Definition]:
    """A name that is given a value, which may be a function or a class."""
    value, member = node.child_by_field_name(side), node.type in _FIELDS
    if value and value.type in (*_FUNCTIONS, "class"):
        signature = prefix + header(node, value.child_by_field_name("body"))
        yield define(node, "method" if member else _KINDS[value.type], parent, name=name, signature=signature)
        for each in children(value, "body") if value.type == "class" else ():
            yield from _statement(each, name, "")
    else:
        # What a module exports is its interface, however long.
        signature = prefix + (header(node) if name == "exports" else binding(node, value))
        yield define(node, "field" if member else "constant", parent, name=name, signature=signature)


GAPS = (
    (r"""(?<=["'])\s*(?:with|assert)\s*\{\s*["']?(?:type|resolution-mode)\b[^{}]*\}""", ""),
    (r"\bimport([ .])(?:defer|source)\b(?=\s*[(*]| \w+ from)", "import "),
    (r"(?m)(?<=\})(?=\n\s*[\[(`])", ";"),  # a statement after an arrow function with no semicolon
    (r"&", "|"),  # a bare ampersand in JSX text
)

JAVASCRIPT = Language(
    "JavaScript", (".js", ".jsx", ".mjs", ".cjs"), "tree_sitter_javascript:language", definitions, GAPS
)
