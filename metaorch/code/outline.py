"""The definitions in one file."""

from metaorch.code import languages
from metaorch.code.languages.base import Definition

__all__ = ["Definition", "definitions"]


def definitions(path: str, source: bytes) -> tuple[Definition, ...] | None:
    """In the order of the file, as far as it parses. None if no language of ours has this suffix."""
    language = languages.of(path)
    if language is None:
        return None
    try:
        return tuple(each for each in language.definitions(language.parse(source)) if each.name)
    except RecursionError:
        return ()
