"""Sizing text for a model's context, and suggesting what a mistyped word meant."""

import difflib
from collections.abc import Iterable

# Deliberately low, so that text sized with it fits with any common tokenizer.
BYTES_PER_TOKEN = 3


def tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // BYTES_PER_TOKEN)


def shorten(text: str, max_tokens: int) -> str:
    """Keep the head and the tail, where commands and files put what matters."""
    size = tokens(text)
    if size <= max_tokens:
        return text
    keep = len(text) * max(max_tokens - 15, 0) // size
    head, tail = text[: keep // 3], text[len(text) - (keep - keep // 3) :]
    return f"{head}\n[... {len(text) - keep} characters left out ...]\n{tail}"


def nearest(word: str, choices: Iterable[str]) -> str:
    close = difflib.get_close_matches(word.lower(), sorted(set(choices) - {word}), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""
