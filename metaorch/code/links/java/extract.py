"""From a Java syntax tree to its facts."""

from collections import ChainMap
from dataclasses import dataclass, replace

from tree_sitter import Node

from metaorch.code.languages.base import children, field, text
from metaorch.code.links.java.facts import Facts, Import, Member, Type, Use

Chain = tuple[str, ...]  # a Use's type, then its steps

_IMPLIED = {
    "class_declaration": (),
    "interface_declaration": (),
    "enum_declaration": ("java.lang.Enum",),
    "record_declaration": ("java.lang.Record",),
    "annotation_type_declaration": ("java.lang.annotation.Annotation",),
}
_TYPE_NAMES = ("type_identifier", "scoped_type_identifier", "scoped_identifier")
_METHODS = ("method_declaration", "annotation_type_element_declaration", "constructor_declaration")
_SCOPES = {*_METHODS, "block", "constructor_body", "lambda_expression", "for_statement", "enhanced_for_statement"}
_SCOPES |= {"catch_clause", "try_with_resources_statement", "switch_block", "switch_rule"}
_VARIABLES = {"formal_parameter", "catch_formal_parameter", "resource", "enhanced_for_statement"}
_VARIABLES |= {"variable_declarator", "instanceof_expression"}
_CHAINS = {"identifier", "field_access", "method_invocation", "method_reference", "object_creation_expression"}
_LABELLED = ("labeled_statement", "break_statement", "continue_statement", "switch_label", "element_value_pair")
_SKIPPED = {"line_comment", "block_comment", "string_literal", "requires_module_directive"}
_SKIPPED |= {"exports_module_directive", "opens_module_directive"}
_LONGEST_CHAIN = 16


@dataclass(frozen=True)
class _Place:
    owner: str
    variables: ChainMap[str, Chain | None]
    generics: frozenset[str] = frozenset()

    def enter(self, node: Node) -> "_Place":
        parameters = children(node, "type_parameters")
        names = {text(each) for p in parameters for each in p.named_children if each.type == "type_identifier"}
        return _Place(self.owner, self.variables.new_child(), self.generics | names)

    def type(self, node: Node | None) -> str:
        name = _dotted(node)
        return "" if name == "var" or name.partition(".")[0].rstrip("[]") in self.generics else name


def extract(root: Node, source: bytes) -> Facts:
    reader = _Reader()
    try:
        reader.visit(root, _Place("", ChainMap()))
    except RecursionError:
        reader.facts.open = True
    reader.facts.open |= root.has_error or b"lombok." in source
    return reader.facts


class _Reader:
    def __init__(self) -> None:
        self.facts = Facts()
        self._seen: set[tuple[str, Chain]] = set()

    def visit(self, node: Node, at: _Place) -> None:
        kind = node.type
        if kind in _SKIPPED:
            return
        if kind in _IMPLIED:
            self._declaration(node, at)
        elif kind in ("package_declaration", "import_declaration"):
            self._header(node, at)
        elif kind in _TYPE_NAMES:
            self._use(node, (at.type(node),), at)
            for each in node.named_children:
                if each.type not in (*_TYPE_NAMES, "identifier"):
                    self.visit(each, at)
        elif kind == "class_body":
            parent = node.parent
            base = at.type(parent.child_by_field_name("type")) if parent else ""
            self._body(node, str(len(self.facts.types)), Type((base or at.owner.rpartition(".")[2],)), at)
        elif kind in ("type_pattern", "record_pattern_component", "inferred_parameters"):
            for each in node.named_children:
                if each.type == "identifier":
                    declared = at.type(node.named_children[0]) if kind != "inferred_parameters" else ""
                    at.variables[text(each)] = (declared,) if declared else None
                else:
                    self.visit(each, at)
        else:
            self._code(node, at.enter(node) if kind in _SCOPES else at)

    def _code(self, node: Node, at: _Place) -> None:
        kind, name = node.type, node.child_by_field_name("name")
        if kind in _CHAINS and (chain := _chain(node, at)):
            self._use(name or node, chain, at)
        skipped = [name, node.child_by_field_name("field")]
        if kind in ("annotation", "marker_annotation"):
            self._use(node, (_dotted(name),), at)
            for pair in children(node, "arguments"):
                if key := field(pair, "key"):
                    self._use(pair, (_dotted(name), f"{key}(0"), at)
        elif kind in _LABELLED:
            skipped += [each for each in node.named_children if each.type == "identifier"][
                : 1 if "pair" in kind else None
            ]
        elif kind == "object_creation_expression" and node.children[0].type != "new":
            skipped.append(node.child_by_field_name("type"))  # a member of the outer object's class
        elif kind == "method_reference":
            skipped.append(node.children[-1])
        elif kind == "lambda_expression" and node.children[0].type == "identifier":
            at.variables[text(node.children[0])] = None
        elif kind == "explicit_constructor_invocation":
            self._use(node, ("", field(node, "constructor"), f"new({_count(node)}"), at)
        elif kind in _VARIABLES and name and not _is_field(node):
            at.variables[text(name)] = _variable(node, at)
        receiver = node.children[0] if kind in ("field_access", "method_invocation", "method_reference") else None
        for each in node.named_children:
            # A name before a dot may be half of a package's, so only the whole chain gives it meaning.
            if each not in skipped and not (each == receiver and _dotted(each)):
                self.visit(each, at)

    def _header(self, node: Node, at: _Place) -> None:
        name = next((_dotted(each) for each in node.children if each.type.endswith("identifier")), "")
        kinds = [each.type for each in node.children]
        if node.type == "package_declaration":
            self.facts.package = name
            for each in node.children:
                if each.type.endswith("annotation"):
                    self.visit(each, at)
        elif node.has_error:  # `import module`, which can supply any name
            self.facts.imports.append(Import(node.start_point[0] + 1, "java", False, True))
        else:
            self.facts.imports.append(Import(node.start_point[0] + 1, name, "static" in kinds, "asterisk" in kinds))

    def _declaration(self, node: Node, at: _Place) -> None:
        at, body = at.enter(node), node.child_by_field_name("body")
        supers = list(_IMPLIED[node.type])
        for each in node.named_children:
            if each.type in ("superclass", "super_interfaces", "extends_interfaces"):
                listed = each.named_children[-1]
                supers += filter(None, map(_dotted, listed.named_children if listed.type == "type_list" else [listed]))
        private = any(each.type == "private" for each in node.children[0].children)
        made, name = Type(tuple(supers), private=private), field(node, "name")
        for component in children(node, "parameters"):
            part = field(component, "name") or field(component.named_children[-1], "name") if component.children else ""
            made.members[part] = [Member(_declared(component, at))]
            made.members[f"{part}("] = [Member(_declared(component, at))]
        if node.type == "enum_declaration":
            made.members.update({"values(": [Member(f"{name}[]")], "valueOf(": [Member(name, ("",))]})
        inner = replace(at, owner=f"{at.owner}.{name}".lstrip("."))
        for each in node.named_children:
            if each != body and each.type != "identifier":
                self.visit(each, inner.enter(each) if each.type in ("formal_parameters", "modifiers") else at)
        if body:
            self._body(body, name, made, at)

    def _body(self, body: Node, name: str, made: Type, at: _Place) -> None:
        at = replace(at.enter(body), owner=f"{at.owner}.{name}".lstrip("."))
        # Two methods may each have a local class of one name. They are taken as one, with the members of both.
        if earlier := self.facts.types.get(at.owner):
            made = Type(earlier.supers + made.supers, earlier.members)
        self.facts.types[at.owner] = made
        parts = [p for each in body.named_children for p in _flatten(each)]
        for node in parts:
            if node.type in _METHODS:
                inner = at.enter(node)
                parameters = [p for p in children(node, "parameters") if p.type.startswith(("formal", "spread"))]
                variadic = any(each.type == "spread_parameter" for each in parameters)
                member = Member(_declared(node, inner), tuple(_declared(each, inner) for each in parameters), variadic)
                key = "new" if node.type == "constructor_declaration" else field(node, "name")
                made.members.setdefault(f"{key}(", []).append(member)
                if any(field(each, "name") == "Override" for each in node.children[0].named_children):
                    self._use(node, ("", "@Override", f"{key}({len(parameters)}"), at)
            elif node.type == "enum_constant":
                made.members[field(node, "name")] = [Member(name)]
            for each in node.children_by_field_name("declarator"):
                made.members[field(each, "name")] = [Member(_declared(each, at))]
        at.variables.update({key: ("", key) for key in made.members if key in at.variables})
        for node in parts:
            self.visit(node, at)

    def _use(self, node: Node, chain: Chain, at: _Place) -> None:
        if any(chain) and (at.owner, chain) not in self._seen:
            self._seen.add((at.owner, chain))
            self.facts.uses.append(Use(node.start_point[0] + 1, at.owner, chain[0], chain[1:]))


def _flatten(node: Node) -> list[Node]:
    return node.named_children if node.type == "enum_body_declarations" else [node]


def _is_field(node: Node) -> bool:
    return bool(node.parent and node.parent.type in ("field_declaration", "constant_declaration"))


def _dotted(node: Node | None) -> str:
    """A plain name or type, or ""."""
    if node is None:
        return ""
    if node.type in ("identifier", "type_identifier"):
        return text(node)
    if node.type in ("scoped_type_identifier", "scoped_identifier", "field_access"):
        before, last = _dotted(node.children[0]), _dotted(node.children[-1])
        return f"{before}.{last}" if before and last else ""
    if node.type == "array_type":
        element = _dotted(node.children[0])
        return element and element + "[]" * field(node, "dimensions").count("[")
    if node.type in ("generic_type", "annotated_type"):
        return _dotted(node.children[0 if node.type == "generic_type" else -1])
    return ""


def _declared(node: Node, at: _Place) -> str:
    """The type of a variable, parameter or method."""
    holder = node.parent if node.type == "variable_declarator" and node.parent else node
    written = holder.child_by_field_name("type") or holder.child_by_field_name("right")
    depth = field(node, "dimensions").count("[")
    for each in holder.named_children if written is None else ():
        if each.type == "catch_type" and each.named_child_count == 1:
            written = each.children[0]
        elif holder.type == "spread_parameter" and _dotted(each):
            written, depth = each, 1
    name = at.type(written)
    return name and name + "[]" * depth


def _variable(node: Node, at: _Place) -> Chain | None:
    if declared := _declared(node, at):
        return (declared,)
    value = node.child_by_field_name("value")
    if node.type == "variable_declarator" and node.parent and field(node.parent, "type") == "var" and value:
        return _chain(value, at)
    return None


def _count(call: Node) -> int:
    return sum(not each.type.endswith("comment") for each in children(call, "arguments"))


def _chain(node: Node, at: _Place) -> Chain | None:
    """How to reach what the expression names. None if that takes real type inference."""
    kind, inner, step = node.type, node.child_by_field_name("object"), ""
    if kind == "identifier":
        return at.variables.get(text(node), ("", text(node))) if text(node) not in at.generics else None
    if kind in ("this", "super"):
        return ("", kind)
    if kind in ("cast_expression", "object_creation_expression"):
        name = at.type(node.child_by_field_name("type"))
        if kind == "cast_expression":
            return (name,) if name and len(node.children_by_field_name("type")) == 1 else None
        is_plain = node.children[0].type == "new" and node.children[-1].type != "class_body"
        return (name, f"new({_count(node)}") if name and is_plain else None
    if kind == "parenthesized_expression":
        return _chain(node.named_children[0], at) if node.named_child_count == 1 else None
    if kind == "method_invocation":
        step = f"{field(node, 'name')}({_count(node)}"
        if inner is None:
            return ("", step)
        if any(each.type == "super" for each in node.children[1:]):
            return None
    elif kind == "field_access":
        step = field(node, "field")
    elif kind == "method_reference":
        inner, step = node.children[0], f"{text(node.children[-1])}("
    elif kind == "array_access":
        inner, step = node.children[0], "["
    before = _chain(inner, at) if inner and step else None
    return (*before, step) if before and len(before) < _LONGEST_CHAIN else None
