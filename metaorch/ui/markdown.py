"""Markdown in which other people's text stays text, also on GitHub, which acts on @names, #numbers and addresses."""

import itertools
import re
import textwrap

from metaorch.ui.text import clean, one_line

# Letters, digits and the punctuation of prose. No escape stops a mention, but a code span does.
_PLAIN = re.compile(r"(?!.*gh-\d)[^!#$%&*+./:<=>@\[\\\]^_`{|}~]+[.:!]*\)?", re.IGNORECASE)


def prose(text: str, most: int = 300) -> str:
    """One line, for anywhere but the start of a line."""
    text = one_line(text)
    words = (text if len(text) <= most else text[: most - 1] + "…").split()
    runs = itertools.groupby(words, lambda word: bool(_PLAIN.fullmatch(word)))
    return " ".join(" ".join(run) if plain else code(" ".join(run)) for plain, run in runs)


def code(text: str) -> str:
    text = one_line(text)
    ticks, gap = "`" * (_longest_ticks(text) + 1), " " * ("`" in text)
    return f"{ticks}{gap}{text}{gap}{ticks}"


def block(text: str, language: str = "text", indent: int = 0) -> str:
    text = clean(text).strip("\n")
    fence = "`" * max(_longest_ticks(text) + 1, 3)
    return textwrap.indent(f"{fence}{language}\n{text}\n{fence}", " " * indent)


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
