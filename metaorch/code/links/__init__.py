"""Imports and references, one module a language. Each offers a LINKER."""

import importlib
from functools import cache

from metaorch.code import languages
from metaorch.code.links.base import Linker

_MODULES = {"Python": "python", "JavaScript": "javascript", "TypeScript": "javascript", "TSX": "javascript"}
_MODULES |= {"Go": "go", "Rust": "rust", "Java": "java"}


def of(path: str) -> Linker | None:
    language = languages.of(path)
    return _load(_MODULES[language.name]) if language else None


@cache
def _load(module: str) -> Linker:
    linker: Linker = importlib.import_module(f"{__name__}.{module}").LINKER
    return linker
