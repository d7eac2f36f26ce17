"""Reading small pieces of Rust: paths, use trees, attributes, patterns, and the types of simple expressions."""

import re
from collections.abc import Iterator, Mapping

from tree_sitter import Node

from metaorch.code.languages.base import children, field, text
from metaorch.code.links.rust import builtin

Chain = tuple[str, ...]  # a Reference's path, then its steps
Names = Mapping[str, Chain | None]

_SEGMENTS = ("identifier", "type_identifier", "crate", "self", "super", "primitive_type", "metavariable")
_WRAPPERS = ("Option", "Result")
_POINTERS = ("Box", "Rc", "Arc")
FIELD_LABELS = ("field_initializer", "shorthand_field_initializer", "field_pattern")
_LONGEST_CHAIN = 12
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def name_of(node: Node, name: str = "name") -> str:
    return field(node, name).removeprefix("r#")


def words(source: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*(?:!(?!=))?", re.sub(r"(?m)^\s*//.*", "", source)))


def is_damaged(node: Node) -> bool:
    """Whether an error may hide an item, which one in a function's body or a macro's input cannot."""
    if not node.has_error or node.type in ("block", "token_tree", "macro_rule"):
        return False
    return node.is_error or node.is_missing or any(map(is_damaged, node.children))


def attributed(body: Node) -> Iterator[tuple[Node, list[str]]]:
    attributes: list[str] = []
    for node in body.named_children:
        if node.type == "attribute_item":
            attributes.append(text(node))
        elif not node.type.endswith("comment"):
            yield node, attributes
            attributes = []


def is_conditional(attribute: str) -> bool:
    return bool(re.match(r"#!?\[\s*cfg\s*\((?!test\))", attribute))


def derived(attribute: str) -> set[str]:
    lists = re.findall(r"\bderive\s*\(([^)]*)", _STRING.sub("", attribute))
    return set(re.findall(r"(\w+)\s*(?:,|$)", ",".join(lists)))


def runs_a_macro(attribute: str) -> bool:
    if names := derived(attribute):
        return not names <= builtin.DERIVES
    attribute = _STRING.sub("", attribute)
    name = re.match(r"#\[\s*(?:cfg_attr\s*\((?:[^(,]*\(.*?\)+|[^,]*)\s*,\s*)?(\w+)", attribute, re.S)
    return not name or name[1] not in builtin.ATTRIBUTES


def module_paths(attributes: list[str]) -> tuple[str, ...]:
    found = {each: re.findall(r'[\[,]\s*path\s*=\s*r?#*"([^"]*)"', each) for each in attributes}
    always = any(paths and "cfg_attr" not in each for each, paths in found.items())
    return (*(path or "." for paths in found.values() for path in paths), *(() if always else ("",)))


def may_define(statement: Node) -> bool:
    node = statement.children[0] if statement.type == "expression_statement" else statement
    return node.type == "macro_invocation" and field(node, "macro") not in builtin.EXPRESSION_MACROS


def path_of(node: Node | None) -> str:
    """Without its type arguments; "" if it is no plain path."""
    if node is None:
        return ""
    if node.type in _SEGMENTS:
        return text(node).removeprefix("r#")
    if node.type in ("generic_type", "generic_type_with_turbofish", "generic_function"):
        return path_of(node.children[0])
    if node.type in ("scoped_identifier", "scoped_type_identifier"):
        before = node.child_by_field_name("path")
        path = path_of(before)
        return f"{path}::{name_of(node)}" if path or not before else ""
    return ""


def use_tree(node: Node | None, prefix: str = "") -> Iterator[tuple[Node, str, str]]:
    """Each leaf, its whole path, and the name that it is given."""
    if node is None or node.type.endswith("comment"):
        return
    if node.type == "use_list":
        for each in node.named_children:
            yield from use_tree(each, prefix)
    elif node.type == "scoped_use_list":
        yield from use_tree(node.child_by_field_name("list"), f"{prefix}{path_of(node.child_by_field_name('path'))}::")
    elif node.type == "use_wildcard":
        yield node, (prefix + path_of(node.children[0])).removesuffix("::"), "*"
    elif path := path_of(node.child_by_field_name("path") if node.type == "use_as_clause" else node):
        path = (prefix + path).removesuffix("::self")
        yield node, path, name_of(node, "alias") or path.rpartition("::")[2]


def token_paths(tree: Node) -> Iterator[tuple[Node, str]]:
    """Every run of names joined by `::` in a macro's tokens."""
    path, start, before = "", tree, ""
    for token in tree.children:
        word = text(token).removeprefix("r#") if token.type in _SEGMENTS or not token.child_count else ""
        if path and (word == "::" or (path.endswith("::") and word.isidentifier())):
            path += word
        else:
            if path:
                yield start, path.removesuffix("::")
            path = word if token.type in _SEGMENTS and before not in ("::", ".", "#") else ""
            path, start = ("$" if path and before == "$" else "") + path, token
            if token.child_count and before != "#":
                yield from token_paths(token)
        before = word


def type_parameters(node: Node) -> dict[str, Chain | None]:
    return {name_of(each): None for each in children(node, "type_parameters")}


def bindings(pattern: Node) -> dict[str, Chain | None]:
    """A capital letter marks a constant or a variant, which binds nothing."""
    found: dict[str, Chain | None] = {}
    pending = [pattern]
    for node in pending:
        if node.type in ("identifier", "shorthand_field_identifier", "self") and not text(node)[:1].isupper():
            found[path_of(node) or text(node)] = None
        elif not node.type.startswith("scoped_"):
            pending += node.named_children
    return found


def matched(pattern: Node, value: Node | None, names: Names) -> dict[str, Chain | None]:
    """Its bindings, where the one in `Some(x)` or `Ok(x)` has the type that the value wraps."""
    found = bindings(pattern)
    inner = re.fullmatch(r"(?:Some|Ok)\((?:ref )?(?:mut )?(\w+)\)", text(pattern))
    if inner and inner[1] in found and value and (whole := chain(value, names)):
        found[inner[1]] = (*whole, "?")
    return found


def type_of(node: Node | None, names: Names, *, through: bool = True) -> str:
    """The type whose members a value has, seen through pointers. An Option or Result of one ends in "?"."""
    if node and through and node.type == "reference_type":
        return type_of(node.child_by_field_name("type"), names)
    path = path_of(node)
    if node and through and path in _POINTERS:
        return next((type_of(each, names) for each in children(node, "type_arguments")[:1]), "")
    if node and through and path.rpartition("::")[2] in _WRAPPERS:
        inner = next((type_of(each, names) for each in children(node, "type_arguments")[:1]), "")
        return f"{inner}?" if inner and not inner.endswith("?") else ""
    if path == "Self":
        return (names.get(path) or ("",))[0]
    return "" if path.partition("::")[0] in names else path


def variable(node: Node, names: Names) -> Chain | None:
    if declared := node.child_by_field_name("type"):
        path = type_of(declared, names)
        return (path,) if path and not path.endswith("?") else None
    value = node.child_by_field_name("value")
    return chain(value, names) if value else None


def chain(node: Node, names: Names) -> Chain | None:
    """How to reach what the expression names, starting from a path. None if that takes real type inference."""
    inner, step = None, ""
    if node.type == "field_expression":
        if node.parent and node.parent.type in ("call_expression", "generic_function"):
            return None  # a method, which the call stands for
        inner, step = node.child_by_field_name("value"), f".{name_of(node, 'field')}"
    elif node.type in FIELD_LABELS and node.parent:
        inner = node.parent.child_by_field_name("type") if node.type == "field_pattern" else node.parent.parent
        step = f".{name_of(node, 'field') or name_of(node) or path_of(node.children[-1])}"
    elif node.type == "call_expression":
        inner, step = node.children[0], "()"
        inner = callee = inner.children[0] if inner.type == "generic_function" else inner
        if callee.type == "field_expression":
            inner, step = callee.child_by_field_name("value"), f".{name_of(callee, 'field')}()"
            step = "?" if step in (".unwrap()", ".expect()") else step
        elif path_of(inner) in names:
            return None
    elif node.type == "try_expression":
        inner, step = node.children[0], "?"
    elif node.type == "parenthesized_expression" or (node.type == "unary_expression" and node.children[0].type == "*"):
        return chain(node.children[1], names)
    elif node.type in ("reference_expression", "struct_expression"):
        inner = node.child_by_field_name("value") or node.child_by_field_name("name")
        return chain(inner, names) if inner else None
    if inner:
        before = chain(inner, names)
        return (*before, step) if before and len(before) < _LONGEST_CHAIN else None
    if not (path := path_of(node)):
        return None
    head, separator, rest = path.partition("::")
    if head not in names or (separator and head[:1].islower()):
        return (path,) if separator or head not in ("self", "Self", "_") else None
    if not separator:
        return names[head]
    own = names[head]
    return (f"{own[0]}::{rest}",) if own and head == "Self" else None
