"""The names that one module offers, by `export` or by CommonJS."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from tree_sitter import Node

from metaorch.code.languages.base import children, field, text
from metaorch.code.links.javascript import nodes
from metaorch.code.links.javascript.nodes import Source

_MODULE_PROPERTIES = ("hot", "parent", "id", "filename", "paths", "require", "children", "path")
_VARIABLES = ("lexical_declaration", "variable_declaration")
_HEAD = re.compile(
    r"export\s+(?:(?P<default>default)\b|(?:type\s*)?\{(?P<listed>[\w$,\s]*)\}|"
    r"(?:(?:declare|abstract|async)\s+)*"
    r"(?:(?:function[\s*]|(?:class|interface|type|(?:const\s+)?enum|namespace)\s)[\s*]*(?P<name>[\w$]+)"
    r"|(?:const|let|var)\s+(?P<variable>[\w$]+)))"
)
_FURTHER_VARIABLE = re.compile(r",[\s{\[]*([\w$]+)")


@dataclass(frozen=True)
class Exports:
    names: tuple[str, ...]
    stars: tuple[str, ...]  # modules whose names are all passed on
    private: tuple[str, ...]  # other top-level names, which a declaration file offers too
    listed: dict[str, int]  # locals in `export { }`, and their lines
    unbound: tuple[str, ...]  # those of them that the file does not declare
    commonjs: bool
    dynamic: bool  # there may be more


def read(source: Source) -> Exports:
    found = _Reader(source)
    for node in source.root.named_children:
        found.statement(node)
    if source.root.has_error:
        found.damaged()
    if b"module.exports" in source.bytes or not any(node.type == "export_statement" for node in source.root.children):
        found.commonjs_exports()
    unbound = [
        name for name in found.listed if name not in found.private and not any(map(nodes.binds, source.words(name)))
    ]
    return Exports(
        tuple(dict.fromkeys(found.names)),
        tuple(found.stars),
        tuple(found.private),
        found.listed,
        () if source.root.has_error else tuple(unbound),
        found.commonjs,
        found.dynamic,
    )


def _declared(node: Node) -> Iterator[Node]:
    if node.type in ("identifier", "type_identifier", "shorthand_property_identifier_pattern"):
        yield node
    elif node.type in ("import_alias", "nested_identifier", "member_expression", "assignment_pattern"):
        yield from _declared(node.named_children[0])
    elif node.type == "object_assignment_pattern":
        yield node.named_children[0]
    elif node.type == "pair_pattern":
        yield from _declared(node.named_children[-1])
    elif node.type in (*_VARIABLES, "ambient_declaration") or node.type.endswith("_pattern"):
        for child in node.named_children:
            yield from _declared(child)
    elif name := node.child_by_field_name("name"):
        yield from _declared(name)


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._followed: set[Node] = set()
        self.names: list[str] = []
        self.stars: list[str] = []
        self.private: dict[str, Node] = {}
        self.listed: dict[str, int] = {}
        self.commonjs = self.dynamic = False

    def statement(self, node: Node) -> None:
        if node.type != "export_statement":
            self.private |= {text(name): name for name in _declared(node)}
            return
        parts = {child.type: child for child in node.children}
        origin = nodes.literal(node.child_by_field_name("source"))
        if "default" in parts:
            self.names.append("default")
        elif declaration := node.child_by_field_name("declaration"):
            self.names += map(text, _declared(declaration))
            unsure = "ERROR" in parts or any(child.is_error for child in declaration.children)
            self.dynamic |= unsure and node.start_point[1] > 0  # `damaged` reads those that start a line
        elif clause := parts.get("export_clause"):
            self.dynamic |= (clause.has_error or "ERROR" in parts) and node.start_point[1] > 0
            for each in clause.named_children:
                if name := each.child_by_field_name("name"):
                    self.names.append(nodes.key(each.child_by_field_name("alias") or name))
                    if origin is None:
                        self.listed[text(name)] = nodes.line(name)
        elif namespace := parts.get("namespace_export"):
            self.names.append(nodes.key(namespace.children[-1]))
        elif origin and "*" in parts:
            self.stars.append(origin)
        elif "namespace" not in parts:  # `export =`, or what the grammar does not know
            self.commonjs = self.dynamic = True

    def damaged(self) -> None:
        """Reads from the text what the grammar stumbled on. One open module would hide every name lost to a barrel."""
        source = self._source
        parsed = {
            node.start_byte for node in source.root.children if node.type == "export_statement" and not node.has_error
        }
        starts = [match.start() for match in re.finditer(rb"(?m)^export\b", source.bytes)]
        self.dynamic |= not starts and not parsed
        for start, end in pairwise([*starts, len(source.bytes)]):
            if start in parsed:
                continue
            statement = source.bytes[start:end].decode(errors="replace")
            if not (head := _HEAD.match(statement)):
                self.dynamic = True
                continue
            self.names += filter(None, head.group("default", "name", "variable"))
            self.names += re.findall(r"[\w$]+", head["listed"] or "")
            if head["variable"]:
                self.names += _FURTHER_VARIABLE.findall(statement)

    def commonjs_exports(self) -> None:
        if re.search(rb"(?m)^this\b|\bdefine\(|\beval\(", self._source.bytes):
            self.commonjs = self.dynamic = True
        for node in self._source.words("exports"):
            if node.type in ("identifier", "shorthand_property_identifier"):
                self._use(node)
        for node in self._source.words("module"):
            if node.type == "identifier" and node.parent and node.parent.type != "binary_expression":
                name, whole = nodes.member(node) or ("", node)
                if name == "exports":
                    self._use(whole)
                elif name not in _MODULE_PROPERTIES and any(self._source.words("exports")):
                    self.commonjs = self.dynamic = True

    def _use(self, node: Node) -> None:
        """One mention of the exported object."""
        self.commonjs = True
        parent = node.parent or node
        if found := nodes.member(node):
            outer = found[1].parent or parent
            if "pattern" in outer.type or ("assignment" in outer.type and outer.child(0) == found[1]):
                self.names.append(found[0])
        elif nodes.parent_of(node, "assignment_expression", "left"):
            self._value(parent.children[-1])
            if parent.parent and parent.parent.type != "expression_statement":
                self._use(parent)
        elif nodes.parent_of(node, "assignment_expression", "right"):
            self.dynamic |= field(parent, "left") not in ("exports", "module.exports")
        elif nodes.parent_of(node, "variable_declarator", "value"):
            self._alias(parent.children[0])
        elif parent.type == "arguments" and (call := parent.parent):
            function, given = field(call, "function"), nodes.arguments(call)
            if function == "Object.defineProperty" and given[1:] and (name := nodes.literal(given[1])):
                self.names.append(name)
            elif function == "Object.assign" and given[0] == node:
                for each in given[1:]:
                    self._value(each)
            else:
                self.dynamic = True
        elif parent.type not in ("new_expression", "call_expression", "unary_expression"):
            self.dynamic = True

    def _value(self, node: Node) -> None:
        """Something whose properties are exported."""
        if origin := nodes.required(node):
            self.stars.append(origin)
        elif field(node, "function") == "Object.freeze":
            for each in nodes.arguments(node):
                self._value(each)
        elif node.type == "object":
            for each in node.named_children:
                self._property(each)
        elif node.type == "identifier" and (binding := self.private.get(text(node))):
            self._variable(binding)
        elif text(node) not in ("exports", "module.exports") and not (
            node.type == "assignment_expression" and field(node, "left") in ("exports", "module.exports")
        ):
            self.dynamic |= node.type not in ("function_expression", "arrow_function") or bool(field(node, "name"))

    def _property(self, node: Node) -> None:
        name = node.child_by_field_name("key") or node.child_by_field_name("name") or node
        if node.type == "spread_element":
            self._value(node.children[-1])
        elif name.type == "computed_property_name" or text(name) == "__proto__":
            self.dynamic = True
        elif node.type != "comment":
            self.names.append(nodes.key(name))

    def _variable(self, binding: Node) -> None:
        if binding in self._followed:
            return
        self._alias(binding)
        holder = binding.parent or binding
        if holder.type == "variable_declarator" and (value := holder.child_by_field_name("value")):
            self._value(value)
        elif holder.type == "class_declaration" and not any(part.type == "class_heritage" for part in holder.children):
            for each in children(holder, "body"):
                self.dynamic |= each.type == "class_static_block"
                self.names.append(field(each, "name") or field(each, "property"))
        elif holder.type != "function_declaration":
            self.dynamic = True

    def _alias(self, binding: Node) -> None:
        if binding.type == "identifier" and binding not in self._followed:
            self._followed.add(binding)
            for each in self._source.references(binding):
                self._use(each)
