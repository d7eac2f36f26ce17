"""Sizing text for a model's context."""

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
