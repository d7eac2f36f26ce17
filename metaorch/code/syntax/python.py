"""Python's own verdict, since the grammar accepts much that Python does not. Nothing is run.

The project's Python may be newer than ours, so newer syntax is rewritten as older before an error is believed.
"""

import ast
import re
import warnings

from metaorch.code.languages.base import text
from metaorch.code.languages.python import PYTHON
from metaorch.code.syntax.problem import Problem

_FILENAME = "<candidate>"
_GENERIC = re.compile(r"(?m)(?:^|(?<=[:;] ))[ \t]*(?:async +)?(?:def|class|type) +\w+ *(?=\[)")
_NEWER = (
    (r"(?m)((?:^|[:;] )[ \t]*)type +(?=\w+(?:\s|\\\n)*=)", r"\1"),
    (r"(?m)^([ \t]*except\b\*?)((?:(?! as )[^:#\n])+,(?:(?! as )[^:#\n])*):", r"\1 (\2):"),
    (r"(?m)^([ \t]*)lazy +(?=import\b|from\b)", r"\1"),
    (r"([\[({]\s*)\*\*?(?=[\w.()]+\s+(?:async )?for\b)", r"\1"),
)


def check(path: str, source: str) -> Problem | None:
    return _compile(source) and _compile(_older(source))


def _compile(source: str) -> Problem | None:
    # catch_warnings is not safe in threads; this filter matches nothing but these compilations.
    warnings.filterwarnings("ignore", module=_FILENAME)
    try:
        compile(source, _FILENAME, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError as error:
        # These two depend on the version, and on the scope that type parameters open.
        if error.msg.startswith(("too many", "no binding for nonlocal")):
            return None
        return Problem(error.lineno or 1, f"not valid Python: {error.msg}")
    return None


def _older(source: str) -> str:
    """Lines keep their numbers."""
    source = _without_type_parameters(_plain_strings(source))
    for pattern, stand_in in _NEWER:
        source = re.sub(pattern, stand_in, source)
    return source


def _plain_strings(source: str) -> str:
    raw = source.encode()
    pieces, done, pending = [], 0, [PYTHON.parse(raw)]
    while pending:
        node = pending.pop()
        if node.type == "string" and not node.has_error and re.match(r"(?i)r?[ft]", text(node.child(0))):
            pieces += [raw[done : node.start_byte], b'r"""', b"\n" * text(node).count("\n"), b'""" ']
            done = node.end_byte
        else:
            pending += reversed(node.children)
    return b"".join([*pieces, raw[done:]]).decode()


def _without_type_parameters(source: str) -> str:
    for match in reversed(list(_GENERIC.finditer(source))):
        depth = 0
        for bracket in re.compile(r"#.*|[\[\]]").finditer(source, match.end()):
            depth += {"[": 1, "]": -1}.get(bracket[0], 0)
            if not depth:
                breaks = "\\\n" * source.count("\n", match.end(), bracket.end())
                source = source[: match.end()] + breaks + source[bracket.end() :]
                break
    return source
