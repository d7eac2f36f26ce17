"""TypeScript. TSX has a grammar of its own, because `<T>x` is a cast in one and an element in the other."""

from metaorch.code.languages import javascript
from metaorch.code.languages.base import Language

_COMMENTS = r"(?:/\*(?:[^*]|\*(?!/))*\*/\s*|//.*\n\s*)*"
_TYPE_PARAMETERS = r"<(?:\n|const |[A-Z]\w*(?:,|>\(| extends | = ))"
_GAPS = (
    *javascript.GAPS,
    (r"([<,]\s*)(?:(?:in|out)\s+)+(?=\w)", r"\1"),
    (r"\bexport type \*", "export *"),
    (r"""\bimport\(\s*["'][^"'\n]*["'](?:,\s*\{\s*with:\s*\{[^{}]*\}\s*\})?\s*\)""", "imported"),
    (r"\b(?:await\s+)?using(?=\s+\w+\s*(?:[=:]|of\b))", "const"),
    (rf"(?<=[\w>\])}}])(?<!=>)(?=\n\s*{_COMMENTS}{_TYPE_PARAMETERS})", ";"),  # overloads with no semicolons
    (r"(?<=[\w)])<(?:[^<>`]|<(?:[^<>`]|<[^<>`]*>)*>)*>(?=`)", ""),  # type arguments of a tagged template
    (r"(?m)(^\s*|\blet )(in|as|instanceof)(?=\??:| = )", r"\1_\2"),
    (r"\bexport default (async )?function\s*(?=[(<])", r"export \1function f"),
    (r"\\[`\\]", "_"),  # an escape in a template literal type
    (r"(?<=\w)<<(?=[A-Z]\w*(?: extends |,|>\())", "< <"),  # a generic function as a type argument
    (r"\baccessor\s+(?=[#\w])", ""),
)
_UNSURE = ("type_alias_declaration", "type_annotation", "type_arguments", "type_parameters", "ambient_declaration")

TYPESCRIPT = Language(
    "TypeScript",
    (".ts", ".mts", ".cts"),
    "tree_sitter_typescript:language_typescript",
    javascript.definitions,
    _GAPS,
    _UNSURE,
)
TSX = Language("TSX", (".tsx",), "tree_sitter_typescript:language_tsx", javascript.definitions, _GAPS, _UNSURE)
