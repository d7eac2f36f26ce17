"""One file a language. A new one is listed here."""

import posixpath
from functools import lru_cache

from metaorch.code.languages import go, java, javascript, python, rust, typescript
from metaorch.code.languages.base import Language

ALL = (python.PYTHON, javascript.JAVASCRIPT, typescript.TYPESCRIPT, typescript.TSX, go.GO, rust.RUST, java.JAVA)
_BY_SUFFIX = {suffix: language for language in ALL for suffix in language.suffixes}


@lru_cache(maxsize=2**16)
def of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])
