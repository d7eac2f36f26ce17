"""Changing text by content, leaving every other byte as it was."""

import difflib
import re
from dataclasses import dataclass

from metaorch.llm.prompts import say

_BOM = "\ufeff"


@dataclass(frozen=True)
class Refusal:
    message: str


def rewrite(current: str, content: str) -> str:
    """New content in the file's own dress: its BOM, its line endings, and its own bytes on unchanged lines."""
    if not current:
        return content
    bom = _BOM if current.startswith(_BOM) else ""
    old = _lines(current.removeprefix(_BOM))
    new = _lines(_with_endings(content.removeprefix(_BOM), current))
    if len({line.endswith("\r\n") for line in old if line.endswith("\n")}) > 1 or shown(current) != _plain(current):
        matcher = difflib.SequenceMatcher(None, [shown(line) for line in old], [shown(line) for line in new])
        for i, j, size in matcher.get_matching_blocks():
            new[j : j + size] = old[i : i + size]
    return bom + "".join(new)


def shown(text: str) -> str:
    """As a model sees it: no BOM, plain newlines, and a replacement mark for bytes that are not UTF-8."""
    return _plain(text).encode(errors="surrogateescape").decode(errors="replace")


def edit(text: str, old: str, new: str) -> str | Refusal:
    old, new = _plain(old), _plain(new)
    if not old.strip():
        return Refusal(say("edit_empty"))
    # A lookahead finds overlapping matches too. The lookbehind keeps a leading newline from matching twice in CRLF.
    pattern = r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, old.split("\n")))
    places = [(*match.span(1), new) for match in re.finditer(f"(?=({pattern}))", text)] or _loose(text, old, new)
    if len(places) > 1:
        lines = ", ".join(str(text.count("\n", 0, start) + 1) for start, _, _ in places[:10])
        return Refusal(say("edit_ambiguous", count=len(places), lines=lines))
    if not places:
        return Refusal(say("edit_missing", nearest=_nearest(text, old)))
    start, end, replacement = places[0]
    around = text[start:end] if "\n" in text[start:end] else text
    return text[:start] + _with_endings(replacement, around) + text[end:]


def _loose(text: str, old: str, new: str) -> list[tuple[int, int, str]]:
    """Whole-line matches, forgiving trailing whitespace and one uniform shift of the indent."""
    wanted = [line.rstrip() for line in old.strip("\n").split("\n")]
    lines = _lines(text.removeprefix(_BOM))
    places, offset = [], len(text) - len(text.removeprefix(_BOM))
    margin = _margin(wanted)
    bare = [line.removeprefix(margin) for line in wanted]
    for i, first in enumerate(lines):
        window = lines[i : i + len(wanted)]
        if first.strip() == wanted[0].strip():
            found = [line.rstrip() for line in window]
            indent = _margin(found)
            if [line.removeprefix(indent) for line in found] == bare:
                moved = [
                    indent + line.removeprefix(margin) if line.strip() else "" for line in new.strip("\n").split("\n")
                ]
                places.append((offset, offset + len("".join(window).rstrip("\r\n")), "\n".join(moved)))
        offset += len(first)
    return places


def _margin(lines: list[str]) -> str:
    return min((line[: len(line) - len(line.lstrip())] for line in lines if line.strip()), key=len, default="")


def _nearest(text: str, old: str) -> str:
    lines, wanted = shown(text).split("\n"), old.strip("\n").split("\n")
    stripped = [line.strip() for line in lines]
    anchor = max(wanted, key=lambda line: len(line.strip()))
    close = difflib.get_close_matches(anchor.strip(), stripped, n=1, cutoff=0.4)
    start = max(stripped.index(close[0]) - wanted.index(anchor) - 2, 0) if close else 0
    return "\n".join(lines[start : start + min(len(wanted), 40) + 4])


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _plain(text: str) -> str:
    return text.removeprefix(_BOM).replace("\r\n", "\n")


def _with_endings(text: str, like: str) -> str:
    return _plain(text).replace("\n", "\r\n") if like.count("\r\n") * 2 > like.count("\n") else _plain(text)
