"""Finding whole files in a plain-text reply."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from metaorch.agents.edits import Refusal
from metaorch.llm.prompts import say

_FENCE = re.compile(r"(`{3,})([^`]*)")
_PATH = re.compile(r"[\w./-]*\w\.[A-Za-z]\w*|[\w./-]*(?:Makefile|Dockerfile)|\.[\w.-]+")
_NAME_COMMENT = re.compile(r"^(?:#|//) *([\w/-]+\.[A-Za-z]\w*) *$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    name: str | None
    body: str


def parse(text: str, wanted: str | None, known: Collection[str]) -> dict[str, str] | Refusal:
    """Contents by path. A block with no name counts as `wanted` only if nothing else could be meant."""
    blocks = _blocks(text, known)
    if blocks is None:
        return Refusal(say("fence_unclosed"))
    if any(len(set(_NAME_COMMENT.findall(block.body))) > 1 and _NAME_COMMENT.match(block.body) for block in blocks):
        return Refusal(say("fence_mixed"))
    named = [block for block in blocks if block.name]
    found = {block.name: block.body for block in named if block.name}
    unnamed = [block for block in blocks if not block.name]
    if wanted and wanted not in found and len(unnamed) == 1:
        found[wanted] = unnamed[0].body
    if len({block.name for block in named}) < len(named) or not found or (wanted and wanted not in found):
        return Refusal(say("fence_missing", path=wanted) if wanted else say("fence_unnamed"))
    return found


def _blocks(text: str, known: Collection[str]) -> list[Block] | None:
    blocks: list[Block] = []
    body: list[str] = []
    name, before, opener, depth = None, "", "", 0
    for line in text.replace("\r\n", "\n").split("\n"):
        fence = _FENCE.fullmatch(line.rstrip())
        if not depth:
            if fence:
                name, opener, depth, body = _name(fence[2], known) or _name(before, known), fence[1], 1, []
            before = line.strip() or before
            continue
        if fence and len(fence[1]) >= len(opener):
            # Inside a Markdown file, a fence that names a language opens an example.
            depth += 1 if fence[2].strip() else -1
        if depth:
            body.append(line)
            continue
        content = "\n".join(body) + "\n"
        if not name and (comment := _NAME_COMMENT.match(content)) and comment[1] in known:
            name = comment[1]
        blocks.append(Block(name, content))
    return None if depth else blocks


def _name(line: str, known: Collection[str]) -> str | None:
    word = re.sub(r"^(?:file(?:name)?|path)?\W*?: *", "", line.strip("#*`: "), flags=re.IGNORECASE).strip("*` ")
    return word if word in known or _PATH.fullmatch(word) else None
