"""Rust."""

from collections.abc import Iterator

from tree_sitter import Node

from metaorch.code.languages.base import Definition, Language, binding, define, field, header


def _definitions(scope: Node, parent: str | None = None) -> Iterator[Definition]:
    for node in scope.named_children:
        name, body = field(node, "name"), node.child_by_field_name("body")
        if node.type in ("function_item", "function_signature_item"):
            member = scope.parent and scope.parent.type in ("impl_item", "trait_item")
            yield define(node, "method" if member else "function", parent)
        elif node.type in ("const_item", "static_item"):
            yield define(node, "constant", parent, signature=binding(node, node.child_by_field_name("value")))
        elif node.type in ("type_item", "associated_type"):
            yield define(node, "type", parent)
        elif node.type == "macro_definition":
            yield define(node, "function", parent, signature=f"macro_rules! {name}")
        elif node.type in ("field_declaration", "enum_variant"):
            yield define(node, "field", parent, signature=_whole(node))
        elif node.type == "struct_item" and body and body.type == "ordered_field_declaration_list":
            yield define(node, "type", parent, signature=_whole(node))
        elif node.type in ("struct_item", "enum_item", "union_item", "trait_item", "impl_item", "mod_item"):
            name = name or field(node, "type").partition("<")[0]
            yield define(node, "module" if node.type == "mod_item" else "type", parent, name=name)
            if body and name != "tests":
                yield from _definitions(body, name)


def _whole(node: Node) -> str:
    body = node.child_by_field_name("body")
    return header(node) + (header(body) if body else "")


_GAPS = (
    (r"\b(?:un)?safe\s+(?=extern\b|fn\b|static\b)", ""),
    (r"#(!?)\[unsafe\(", r"#\1[attribute("),
    (r"\b(str|bool|char|[iuf](?:\d+|size))(?=!\s*[\[({])", r"\1_"),
    (r"\b(try(?=!)|raw\b(?! const| mut))", r"\1_"),
    (r"(?m)^(\s*(?:pub\S* )?struct \w+(?:<.*>)?)\s+where\b[^;{]*;", r"\1;"),
    # Nightly's own syntax.
    (r"\bbox (?=[\w(&\[])|[~\[]const\]? |\bauto (?=trait\b)|\bconst (?=trait\b|impl\b|[A-Z][a-z].* for )", ""),
    (r"(?m)^( *)(?:pub\S* )?macro (\w+)(?:\(.*\))? \{", r"\1\2! {"),
    (r"\$(?![\w(])", "_"),
)

RUST = Language("Rust", (".rs",), "tree_sitter_rust:language", _definitions, _GAPS, ("token_tree", "macro_definition"))
