"""What one Go file declares, imports and leaves for other files to declare."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tree_sitter import Node

from metaorch.code.languages.base import field, text

_SPECS = ("const_spec", "var_spec", "type_spec", "type_alias")
_GROUPS = ("const_declaration", "var_declaration", "type_declaration", "var_spec_list", "import_declaration")
_NAMES = ("identifier", "type_identifier")
_SCOPES = {
    *("block", "function_declaration", "method_declaration", "func_literal", "function_type", "method_elem"),
    *("if_statement", "for_statement", "expression_switch_statement", "type_switch_statement"),
    *("expression_case", "type_case", "default_case", "communication_case"),
}
_IGNORED = re.compile(rb"(?m)^//(?:go:build| \+build) .*(?<![!\w])ignore")
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Import:
    line: int
    path: str
    alias: str = ""


@dataclass(frozen=True)
class Facts:
    package: str
    imports: tuple[Import, ...]
    declared: tuple[str, ...]
    uses: dict[str, int]  # `name` or `name.Member`, where the file does not declare `name`, and its first line
    ignored: bool = False  # by its build constraint
    generates: bool = False
    partial: bool = False  # the grammar did not understand all of it
    generated: bool = False


def of_generated(root: Node, source: bytes) -> Facts:
    """The top level alone."""
    package, start, imports = "", 0, []
    declared: list[str] = []
    for node in _top(root):
        if node.type == "package_clause":
            package, start = text(node.named_child(0)), node.start_byte
        elif node.type == "import_spec":
            imports.append(Import(node.start_point[0] + 1, field(node, "path")[1:-1], field(node, "name")))
        elif node.type in (*_SPECS, "function_declaration"):
            declared += _bound(node, "name")
    ignored, generates = bool(_IGNORED.search(source, 0, start)), b"//go:generate" in source
    return Facts(package, tuple(imports), tuple(declared), {}, ignored, generates, root.has_error, generated=True)


def extract(root: Node, source: bytes) -> Facts:
    top = of_generated(root, source)
    walk = _Walk({"_", *top.declared})
    try:
        walk.visit(root)
    except RecursionError:
        walk.uses.clear()
    return replace(top, uses=walk.uses, generated=False)


def _top(scope: Node) -> Iterator[Node]:
    for node in scope.named_children:
        if node.type in (*_GROUPS, "import_spec_list", "ERROR"):
            yield from _top(node)
        else:
            yield node


def _bound(node: Node, name: str) -> list[str]:
    return [text(each) for each in node.children_by_field_name(name) if each.is_named]


class _Walk:
    """In the order of the file, since a local name is in scope only after its declaration."""

    def __init__(self, declared: set[str]) -> None:
        self._scopes = [declared]
        self.uses: dict[str, int] = {}

    def visit(self, node: Node) -> None:
        kind = node.type
        if kind in _NAMES:
            self._use(node)
        elif kind in ("selector_expression", "qualified_type"):
            left = node.children[0]
            if left.type in ("identifier", "package_identifier"):
                self._use(left, f".{text(node.children[-1])}")
            else:
                self.visit(left)
        elif kind in _SCOPES:
            self._scope(node)
        elif kind in ("const_spec", "var_spec"):
            self._rest(node, "name")
            self._scopes[-1].update(_bound(node, "name"))
        elif kind in ("type_spec", "type_alias"):
            self._scopes[-1].update(_bound(node, "name"))
            self._scope(node)
        elif kind in ("short_var_declaration", "range_clause", "receive_statement") and _declares(node):
            self._rest(node, "left")
            self._scopes[-1].update(_WORD.findall(field(node, "left")))
        elif kind == "parameter_list":
            names = _parameters(node)
            for part in (part for each in node.named_children for part in each.named_children):
                if part not in names:
                    self.visit(part)
        elif kind == "composite_literal":
            shape, body = node.children[0], node.children[-1]
            self.visit(shape)
            self._elements(body, indexed=shape.type.endswith(("map_type", "array_type", "slice_type")))
        elif kind == "literal_value":
            self._elements(node, indexed=False)
        else:
            for child in node.named_children:
                self.visit(child)

    def _use(self, node: Node, member: str = "") -> None:
        name = text(node)
        for scope in self._scopes:
            if name in scope:
                return
        self.uses.setdefault(name + member, node.start_point[0] + 1)

    def _rest(self, node: Node, skipped: str) -> None:
        names = node.children_by_field_name(skipped)
        for child in node.named_children:
            if child not in names:
                self.visit(child)

    def _scope(self, node: Node) -> None:
        self._scopes.append(names := set[str]())
        if generic := node.child_by_field_name("type_parameters"):
            names.update(name for each in generic.named_children for name in _bound(each, "name"))
        if node.type == "method_declaration":
            names.update(_WORD.findall(field(node, "receiver").partition("[")[2]))
        later = _WORD.findall(field(node, "alias"))
        for index, child in enumerate(node.children):
            if child.type in ("block", "{"):
                names.update(later)
            elif child.type == "parameter_list":
                later += map(text, _parameters(child))
            if child.is_named and node.field_name_for_child(index) not in ("name", "alias"):
                self.visit(child)
        self._scopes.pop()

    def _elements(self, body: Node, indexed: bool) -> None:
        for element in body.named_children:
            parts = element.named_children if element.type == "keyed_element" else [element]
            # Unless the type is written as a map or an array, a bare key may be a struct's field.
            is_field = element.type == "keyed_element" and not indexed and text(parts[0]).isidentifier()
            for part in parts[is_field:]:
                self.visit(part)


def _parameters(node: Node) -> list[Node]:
    """All are named or none is. In a long `a, b, c int`, the grammar takes the first names for types."""
    groups = [(each.children_by_field_name("name"), each.named_children) for each in node.named_children]
    if not any(names for names, _ in groups):
        return []
    return [name for names, parts in groups for name in names or parts if name.is_named]


def _declares(node: Node) -> bool:
    return any(child.type == ":=" for child in node.children)
