"""Keeping the keys in our environment out of prompts, the journal and caches."""

import os
import re
from collections.abc import Iterable

_LOOKS_SECRET = re.compile(r"(_API_KEY|_TOKEN|_SECRET|_SECRET_ACCESS_KEY|_PASSWORD)$")
_known: set[str] = set()


def watch(variables: Iterable[str | None]) -> None:
    """From now on `scrub` removes these variables' values, and those of any that is named like a secret."""
    for name in (*variables, *filter(_LOOKS_SECRET.search, os.environ)):
        value = os.environ.get(name or "", "").strip()
        # A local server's key is often an ordinary word, which must not vanish from source code.
        if (
            re.fullmatch(r"[\w./+=~-]{8,}", value)
            and re.search(r"[A-Za-z]", value)
            and (len(value) >= 16 or re.search(r"\d", value))
        ):
            _known.add(value)


def scrub(text: str) -> str:
    for value in sorted(_known, key=len, reverse=True):
        text = text.replace(value, "[key]")
    return text
