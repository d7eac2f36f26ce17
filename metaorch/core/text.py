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
    by_case = {choice.lower(): choice for choice in choices if choice != word}
    close = difflib.get_close_matches(word.lower(), sorted(by_case), n=1)
    return f" (did you mean {by_case[close[0]]!r}?)" if close else ""
