"""Signatures, and whether a call fits one."""

import re

from tree_sitter import Node

from metaorch.code.languages.base import children, field, text
from metaorch.code.links.python.facts import Call, Function


def parameter_name(node: Node) -> str:
    """With its stars; a separator is `*` or `/`."""
    if node.type == "typed_parameter":
        return text(node.named_children[0])
    return field(node, "name") or text(node)


def signature(definition: Node, kind: str = "") -> Function:
    positional: list[str] = []
    keyword_only: list[str] = []
    required = []
    only, starred, more_positional, more_keywords = 0, False, False, False
    for node in children(definition, "parameters"):
        name = parameter_name(node)
        if node.is_extra:
            continue
        if name == "/":
            only = len(positional)
        elif name.startswith("**"):
            more_keywords = True
        elif name.startswith("*"):
            starred, more_positional = True, name != "*"
        else:
            (keyword_only if starred else positional).append(name)
            required += [] if node.child_by_field_name("value") else [name]
    return Function(tuple(positional), only, tuple(keyword_only), tuple(required), more_positional, more_keywords, kind)


def generated_init(dataclass: Node) -> Function | None:
    """Of a dataclass with no base. None unless every field is a plain one."""
    names, required = ["self"], ["self"]
    for statement in children(dataclass, "body"):
        if statement.type in ("function_definition", "decorated_definition", "comment", "pass_statement"):
            continue
        if statement.type != "expression_statement" or re.search(
            r"ClassVar|KW_ONLY|\b(?:init|kw_only) *=|\*\*", text(statement)
        ):
            return None
        node = statement.named_children[0]
        if node.type == "assignment" and node.child_by_field_name("type"):
            names.append(field(node, "left"))
            required += [] if node.child_by_field_name("right") else names[-1:]
    return Function(tuple(names), 0, (), tuple(required))


def arguments(call: Node) -> Call | None:
    given = call.child_by_field_name("arguments")
    if given is None or given.type != "argument_list":
        return Call(1, ())  # a lone generator
    nodes = [node for node in given.named_children if not node.is_extra]
    if any((node.text or b"").startswith(b"*") for node in nodes):
        return None
    keywords = tuple(field(node, "name") for node in nodes if node.type == "keyword_argument")
    return Call(len(nodes) - len(keywords), keywords)


def misfit(function: Function, call: Call, *, bound: bool) -> str:
    """Why Python would refuse the call; empty if it would not."""
    count = call.positional + bound
    if count > len(function.positional) and not function.more_positional:
        most = max(len(function.positional) - bound, 0)
        return f"it takes at most {most} positional argument{'' if most == 1 else 's'} and is given {call.positional}"
    filled = set(function.positional[:count])
    for keyword in call.keywords:
        if keyword in (*function.positional[function.positional_only :], *function.keyword_only):
            if keyword in filled:
                return f"`{keyword}` is given twice"
            filled.add(keyword)
        elif not function.more_keywords:
            return f"it takes no keyword `{keyword}`"
    missing = [f"`{name}`" for name in function.required if name not in filled]
    return f"it needs {', '.join(missing)}" if missing else ""
