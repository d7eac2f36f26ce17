"""Code that expects an import or a name to be missing, and code that makes names or modules as it runs."""

import re

from tree_sitter import Node

from metaorch.code.languages.base import field, text
from metaorch.code.links.python.facts import Guard

_ENVIRONMENT = re.compile(
    r"(?i)version|platform|\bos\.name|implementation|find_spec|(?<![a-z])(?:py_?\d+|pypy|jython|win(?:32|dows)?|"
    r"linux|darwin|macos|posix)(?![a-z])|^(?:False|0)$"
)
_LOOKUP_ERRORS = re.compile(r"ImportError|ModuleNotFoundError|AttributeError|TypeError|NameError")
_ANY_ERROR = re.compile(r"\b(?:Base)?Exception\b|^except\s*:")
# Patterns over whole files are kept apart: one that starts with fixed text is found many times faster.
_REDIRECTS = (
    rb"sys\.(?:path\b(?:\.(?:insert|append|extend)|[^=\n]*=[^=])|meta_path)",
    rb"sys\.modules(?:\[.*\]\s*=[^=]|\.(?:update|setdefault))",
    rb"__path__(?:\s*\+?=[^=]|\.(?:append|insert|extend))",
    *(b"addsitedir", b"syspath_prepend", b"declare_namespace", b"# /// script"),
)
_OWN_MODULE = (rb"modules(?:\[|\.get\()__name__", rb"import_module\(__name__\)", b"global_enum")
_DYNAMIC_MEMBERS = (rb"__(?:getattr|dict__|slots__|new__|class__ *=[^=])", b"setattr", rb"vars\(", rb"locals\(")
_READS = ("get", "items", "keys", "values", "copy")


def of_condition(condition: str, inside_function: bool) -> tuple[Guard, Guard]:
    """For the imports, and for the uses, in every branch of an `if`."""
    if condition.startswith("__name__"):
        return Guard.NONE, Guard.NONE
    if _ENVIRONMENT.search(condition):
        # In a function such a word is as likely to be about the program's own data.
        sure = not inside_function or re.search(r"\b(?:sys|os|platform)\.|[A-Z]{2}", condition)
        return (Guard.EXPECTED, Guard.EXPECTED) if sure else (Guard.MAYBE, Guard.MAYBE)
    return Guard.MAYBE, Guard.MAYBE if "TYPE_CHECKING" in condition else Guard.NONE


def of_handlers(handlers: str) -> tuple[Guard, Guard]:
    """For the imports, and for the uses, in a block whose errors go to this `except`, `suppress` or `raises`."""
    caught = set(_LOOKUP_ERRORS.findall(handlers))
    anything = bool(_ANY_ERROR.search(handlers))
    imports = Guard.EXPECTED if anything or caught & {"ImportError", "ModuleNotFoundError"} else Guard.MAYBE
    return imports, Guard.EXPECTED if caught & {"AttributeError", "TypeError"} else Guard.MAYBE


def redirects(source: bytes) -> bool:
    return _holds(source, _REDIRECTS)


def reaches_own_module(source: bytes) -> bool:
    return _holds(source, _OWN_MODULE)


def makes_members(source: bytes) -> bool:
    """Of a class's own source."""
    return _holds(source, _DYNAMIC_MEMBERS)


def _holds(source: bytes, patterns: tuple[bytes, ...]) -> bool:
    return any(re.search(pattern, source) for pattern in patterns)


def makes_names(call: Node, name: str, at_top: bool) -> bool:
    """Whether this call of a builtin can add names to the module."""
    if name == "exec":
        return at_top
    if not (name == "globals" or (at_top and name in ("locals", "vars") and field(call, "arguments") == "()")):
        return False
    parent = call.parent
    if parent is None or parent.type in ("comparison_operator", "dictionary_splat", "binary_operator"):
        return False
    if parent.type == "attribute":
        return field(parent, "attribute") not in _READS
    if parent.type == "subscript" and (outer := parent.parent):
        return outer.type.endswith("pattern_list") or outer.child_by_field_name("left") == parent
    return True


def hands_over_module(statement: Node) -> bool:
    """A bare call such as `install_aliases(__name__)` is made for what it does to the module."""
    call = statement.named_children[0]
    given = call.child_by_field_name("arguments") if call.type == "call" else None
    return bool(given and any(text(each).rpartition("=")[2].strip() == "__name__" for each in given.named_children))
