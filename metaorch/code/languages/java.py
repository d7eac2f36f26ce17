"""Java."""

from collections.abc import Iterator

from tree_sitter import Node

from metaorch.code.languages.base import Definition, Kind, Language, binding, define, field, header

_TYPES: dict[str, Kind] = {
    **dict.fromkeys(("class_declaration", "record_declaration", "enum_declaration"), "class"),
    **dict.fromkeys(("interface_declaration", "annotation_type_declaration"), "type"),
}
_METHODS = ("method_declaration", "constructor_declaration", "annotation_type_element_declaration")


def _definitions(scope: Node, parent: str | None = None) -> Iterator[Definition]:
    for node in scope.named_children:
        if kind := _TYPES.get(node.type):
            yield define(node, kind, parent)
            if body := node.child_by_field_name("body"):
                yield from _definitions(body, field(node, "name"))
        elif node.type in _METHODS:
            yield define(node, "method", parent)
        elif node.type == "enum_constant":
            yield define(node, "field", parent, signature=field(node, "name"))
        elif node.type in ("field_declaration", "constant_declaration"):
            declarators = node.children_by_field_name("declarator")
            for each in declarators:
                value = binding(each, each.child_by_field_name("value"))
                yield define(each, "field", parent, signature=f"{header(node, declarators[0])} {value}")
        elif node.type in ("enum_body_declarations", "ERROR"):
            yield from _definitions(node, parent)


_GAPS = (
    (r"\bimport module\b", "import"),
    (r"\b(?:super|this)(?=\s*\()", "call"),  # statements may come before it since 25
    (r"\b(case|instanceof)\s+(?:final\s+)?(?:\w+\.)*(?=[A-Z])", r"\1 "),
    (r"\b(?:\w+\.)+(?=[A-Z]\w*\()", ""),  # a qualified name in a record pattern
    (r"(?<=\w _)(?:,\s*[\w.]+ _)+(?=\s*(?:->|:|when\b))", ""),
    (r"(?:@[\w.]+\s*)+(?=\.\.\.)", ""),
)

JAVA = Language("Java", (".java",), "tree_sitter_java:language", _definitions, _GAPS)
