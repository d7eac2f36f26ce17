"""What one JavaScript or TypeScript file imports, and which names it takes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from tree_sitter import Node

from metaorch.code.languages.base import text
from metaorch.code.links.javascript import exports, nodes
from metaorch.code.links.javascript.exports import Exports
from metaorch.code.links.javascript.nodes import Source

Kind = Literal["import", "require", "dynamic", "reference", "comment"]
# `read` is a property access that gives undefined in JavaScript, where the others throw.
How = Literal["imported", "needed", "read", "assigned"]

_QUOTED = rb"""["']([^"'\n]+)["']"""
_COMMENT_IMPORT = re.compile(rb"import\(\s*" + _QUOTED + rb"|@import\b[^@]*?\bfrom\s+" + _QUOTED)
_DECLARES = rb"declare\s+module\s+" + _QUOTED
_MOCKS = rb"\.(?:mock|doMock)\(\s*" + _QUOTED


@dataclass(frozen=True)
class Name:
    line: int
    name: str
    how: How


@dataclass(frozen=True)
class Import:
    line: int
    specifier: str
    kind: Kind
    names: tuple[Name, ...] = ()
    guarded: bool = False  # its failure is expected
    lazy: bool = False  # it may never run


@dataclass(frozen=True)
class Facts:
    imports: tuple[Import, ...]
    exports: Exports
    ambient: tuple[str, ...]  # modules that it declares or adds to
    excused: tuple[int, ...]  # lines under @ts-ignore or @ts-expect-error


def extract(root: Node, content: bytes) -> Facts:
    source = Source(root, content)
    imports = sorted((*_statements(source), *_calls(source), *_comments(source)), key=lambda each: each.line)
    ambient = [m[1].decode(errors="replace") for m, node in source.matches(_DECLARES) if node.type != "comment"]
    excused = [node.end_point[0] + 2 for _, node in source.matches(rb"@ts-(?:ignore|expect-error)")]
    # A mock can stand in for a module that is absent, and can have other names than the real one.
    mocked = {specifier.decode(errors="replace") for specifier in re.findall(_MOCKS, content)}
    imports = [replace(each, guarded=True) if each.specifier in mocked else each for each in imports]
    return Facts(tuple(imports), exports.read(source), tuple(ambient), tuple(excused))


def of_generated(root: Node, content: bytes) -> Facts:
    facts = extract(root, content)
    imports = tuple(replace(each, names=(), guarded=True) for each in facts.imports)
    return replace(facts, imports=imports, exports=replace(facts.exports, unbound=()))


def _statements(source: Source) -> Iterator[Import]:
    for keyword in (*source.words("import"), *source.words("export")):
        node = keyword.parent
        if node is None or node.type not in ("import_statement", "export_statement"):
            continue
        clause = next((child for child in node.children if child.type == "import_require_clause"), None)
        if specifier := nodes.literal((clause or node).child_by_field_name("source")):
            names = tuple(_clause(source, node))
            # Flow's `import type` is an error to the grammar, and names what we do not see.
            kind: Kind = "require" if clause else "import"
            erased = node.children[1].type == "type"
            yield Import(nodes.line(node), specifier, kind, () if _flow(node) else names, lazy=erased)


def _flow(node: Node) -> bool:
    return node.has_error and bool(re.search(r"\btype(?:of)?\s", text(node)))


def _clause(source: Source, node: Node) -> Iterator[Name]:
    for child in node.named_children:
        if child.type in ("import_clause", "named_imports", "export_clause"):
            yield from _clause(source, child)
        elif child.type in ("import_specifier", "export_specifier"):
            yield Name(nodes.line(child), nodes.key(child.child_by_field_name("name")), "imported")
        elif child.type in ("namespace_import", "import_require_clause") and child.named_children:
            yield from _through(source, child.named_children[0])
        elif child.type == "identifier" and node.type == "import_clause":
            yield Name(nodes.line(child), "default", "imported")


def _calls(source: Source) -> Iterator[Import]:
    requires = source.words("require")
    # A bundle or an AMD module brings a `require` of its own.
    foreign = any(node.parent and "parameter" in node.parent.type for node in requires)
    for word in (*requires, *source.words("import")):
        callee = word.parent if word.parent and word.parent.type == "import" else word
        call = nodes.parent_of(callee, "call_expression", "function")
        if call is None or not (specifier := nodes.literal(next(iter(nodes.arguments(call)), None))):
            continue
        kind: Kind = "require" if word.type == "identifier" else "dynamic"
        around = [outer.type for outer in nodes.ancestors(call)]
        value = call
        if kind == "dynamic":
            value = call.parent if call.parent and call.parent.type == "await_expression" else call
        names = tuple(_taken(source, value))
        if kind == "dynamic" and value == call:  # a promise, or a type
            names = tuple(
                each for each in names if each.name not in ("then", "catch", "finally") and each.how == "read"
            )
            names = names if any("type" in outer for outer in around) else ()
        caught = "try_statement" in around or (nodes.member(call) or ("",))[0] == "catch"
        lazy = any(outer in (*nodes.FUNCTIONS, "if_statement", "ternary_expression", "switch_case") for outer in around)
        yield Import(nodes.line(call), specifier, kind, names, caught or (foreign and kind == "require"), lazy)


def _through(source: Source, binding: Node) -> Iterator[Name]:
    """The names that are taken from a variable that holds a module."""
    references = list(source.references(binding))
    if not any(nodes.parent_of(node, "assignment_expression", "left") for node in references):
        for node in references:
            yield from _taken(source, node, follow=False)


def _taken(source: Source, value: Node, follow: bool = True) -> Iterator[Name]:
    while value.parent and value.parent.type == "parenthesized_expression":
        value = value.parent
    if found := nodes.member(value):
        name, whole = found
        how: How = "read"
        if nodes.parent_of(whole, "assignment_expression", "left"):
            how = "assigned"
        elif (outer := whole.parent) and outer.type in ("call_expression", "new_expression") and whole.next_sibling:
            how = "needed" if whole.next_sibling.type == "arguments" else "read"
        yield Name(nodes.line(whole), name, how)
    elif declarator := nodes.parent_of(value, "variable_declarator", "value"):
        target = declarator.children[0]
        if declarator.child_by_field_name("type"):
            return
        if target.type == "identifier" and follow:
            yield from _through(source, target)
        for each in target.named_children if target.type == "object_pattern" else ():
            taken = each.child_by_field_name("key") or each
            if taken.type in ("shorthand_property_identifier_pattern", "property_identifier", "string"):
                defaulted = each.children and each.children[-1].type == "assignment_pattern"
                if not defaulted:
                    yield Name(nodes.line(each), nodes.key(taken), "needed")


def _comments(source: Source) -> Iterator[Import]:
    for match, node in source.matches(rb"///\s*<reference\s+path\s*=\s*" + _QUOTED):
        if node.type == "comment" and node.start_byte == match.start():
            path = match[1].decode(errors="replace")
            yield Import(nodes.line(node), path if path.startswith((".", "/")) else f"./{path}", "reference")
    for start, node in source.matches(rb"/\*\*") if b"import" in source.bytes else ():
        if node.type == "comment" and node.start_byte == start.start():
            comment = node.text or b""
            for match in _COMMENT_IMPORT.finditer(comment):
                before = comment[: match.start()]
                tag = before.rpartition(b"* @")[2]
                if match[2] or (not tag.startswith(b"example") and tag.count(b"{") > tag.count(b"}")):
                    specifier = (match[1] or match[2]).decode(errors="replace")
                    yield Import(nodes.line(node) + before.count(b"\n"), specifier, "comment", guarded=True)
