"""Undefined names in JavaScript. Scopes are ignored: a name counts as defined if anything in its file binds it."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from tree_sitter import Node

from metaorch.code.languages.base import text
from metaorch.code.languages.javascript import JAVASCRIPT
from metaorch.host.git import Git

_BINDING_FIELDS = ("name", "parameter", "alias")
_BINDING_PARENTS = (
    *("formal_parameters", "array_pattern", "rest_pattern", "import_clause", "namespace_import", "namespace_export"),
    *("import_specifier", "jsx_namespace_name"),
)
_KEYWORDS = ("await", "yield", "async")  # the grammar may take one for a function, as in `await (0, f)(x)`
_ELEMENTS = ("jsx_opening_element", "jsx_closing_element", "jsx_self_closing_element")
_MODULE = re.compile(rb"^\s*(import|export)\b|\brequire\(|\bmodule\.exports\b", re.M)
_GIVES_UP = re.compile(rb"\bwith\s*\(|\beval\(|\bimportScripts\(|no-undef|eslint-disable\s*\*/|@flow\b")
_ANNOUNCED = re.compile(rb"/\*\s*globals?\s([^*]*)\*/|\btypeof\s+([\w$]+)")


@cache
def _globals() -> frozenset[str]:
    lines = Path(__file__).with_name("globals.txt").read_text(encoding="utf-8").splitlines()
    return frozenset(name for line in lines if not line.startswith("#") for name in line.split())


def undefined(source: bytes) -> dict[str, int]:
    root = JAVASCRIPT.parse(source)
    if root.has_error or _GIVES_UP.search(source):
        return {}
    announced = b" ".join(b" ".join(match) for match in _ANNOUNCED.findall(source))
    bound = {*_KEYWORDS, *re.findall(r"[\w$]+", announced.decode(errors="replace"))}
    used: dict[str, int] = {}
    pending = [root]
    while pending:
        node = pending.pop()
        if node.type != "export_statement" or not node.child_by_field_name("source"):
            pending += reversed(node.named_children)
        if node.type == "shorthand_property_identifier_pattern" or (node.type == "identifier" and _binds(node)):
            bound.add(text(node))
        elif node.type in ("identifier", "shorthand_property_identifier") and not _is_tag(node):
            used.setdefault(text(node), node.start_point[0] + 1)
    # A bundler replaces names such as __VERSION__.
    return {name: line for name, line in used.items() if name not in bound | _globals() and not name.startswith("__")}


def _binds(name: Node) -> bool:
    holder = name.parent
    if holder is None or holder.type in _ELEMENTS:
        return False
    if holder.type == "export_specifier":
        return name == holder.child_by_field_name("alias")
    if holder.type in ("assignment_pattern", "assignment_expression", "for_in_statement"):
        return name == holder.child_by_field_name("left")
    if holder.type == "pair_pattern":
        return name == holder.child_by_field_name("value")
    return holder.type in _BINDING_PARENTS or any(name == holder.child_by_field_name(each) for each in _BINDING_FIELDS)


def _is_tag(name: Node) -> bool:
    return name.parent is not None and name.parent.type in _ELEMENTS and not text(name)[0].isupper()


def may_come_from_outside(git: Git, tree: str, path: str, mentions: Mapping[str, bytes]) -> bool:
    """From another script of the page, from one that the page fetches, or from a framework that imports for you."""

    def anywhere(pattern: str) -> bool:
        return git.ask("grep", "-qIiE", pattern, tree) is not None

    scripts = (other for other, source in mentions.items() if other.endswith(".js") and not _MODULE.search(source))
    if not _MODULE.search(mentions.get(path, b"")) and any(other != path for other in scripts):
        return True
    return anywhere(r"""<script[^>]*src=["']?(https?:)?//|"(nuxt|nitropack|unplugin-auto-import|wxt)":""")
