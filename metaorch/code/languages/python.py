"""Python."""

from collections.abc import Iterator

from tree_sitter import Node

from metaorch.code.languages.base import Definition, Language, binding, define, field, header

# What is defined inside these belongs to the scope around them.
_OPEN = {
    *("block", "expression_statement", "decorated_definition", "ERROR"),
    *("if_statement", "elif_clause", "else_clause", "try_statement", "except_clause"),
}


def _definitions(scope: Node, parent: str | None = None) -> Iterator[Definition]:
    for node in scope.named_children:
        if node.type == "function_definition":
            yield define(node, "method" if parent else "function", parent, signature=_decorated(scope, node))
        elif node.type == "class_definition":
            yield define(node, "class", parent, signature=_decorated(scope, node))
            if body := node.child_by_field_name("body"):
                yield from _definitions(body, field(node, "name"))
        elif node.type == "type_alias_statement":
            yield define(node, "type", parent, name=field(node, "left").partition("[")[0])
        elif node.type == "assignment" and (name := field(node, "left")).isidentifier():
            signature = binding(node, node.child_by_field_name("right"))
            yield define(node, "field" if parent else "constant", parent, name=name, signature=signature)
        elif node.type in _OPEN and not field(node, "condition").startswith("__name__"):
            yield from _definitions(node, parent)


def _decorated(scope: Node, node: Node) -> str:
    """Decorators say how a thing is called: a property, a route, a dataclass."""
    around = scope.named_children if scope.type == "decorated_definition" else []
    marks = [header(each) for each in around if each.type == "decorator"]
    return " ".join([*(mark if len(mark) <= 60 else mark.partition("(")[0] for mark in marks), header(node)])


PYTHON = Language("Python", (".py", ".pyi"), "tree_sitter_python:language", _definitions)
