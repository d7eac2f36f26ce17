"""A model reads the diff. It can only object: approval lands nothing that the checks refuse."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from metaorch.core.config import RunConfig
from metaorch.core.findings import Finding
from metaorch.core.paths import matches
from metaorch.core.text import tokens
from metaorch.host.git import Git
from metaorch.llm import structured
from metaorch.llm.gateway import Gateway, Request
from metaorch.llm.prompts import say
from metaorch.llm.structured import Invalid

_UNREAD = ("*.lock", "package-lock.json", "pnpm-lock.yaml", "go.sum")


async def check(
    gateway: Gateway, request: Request, git: Git, run: RunConfig, span: tuple[str, str], prompt: Callable[..., str]
) -> list[Finding]:
    """`prompt(diff=, part=, parts=, unread=)` renders the question. A long diff is read in parts, never cut."""
    model = await gateway.model(request.tier)
    diff, unread = await asyncio.to_thread(readable_diff, git, run, span, 3 if model.small else 20)
    fixed = tokens(str(request.messages) + prompt(diff="", part=1, parts=1, unread=unread))
    pieces = _split(diff, max(model.prompt_tokens - fixed - 500, 500))
    for number, piece in enumerate(pieces, 1):
        question = {"role": "user", "content": prompt(diff=piece, part=number, parts=len(pieces), unread=unread)}
        asked = replace(
            request,
            key=f"{request.key}/{number}",
            messages=[*request.messages, question],
            schema=structured.schema("verdict"),
        )
        verdict = await structured.ask(gateway, asked, _findings)
        if isinstance(verdict, Invalid):
            return [Finding("review", say("review_unreadable", problem=verdict.problems[0]))]
        if verdict:
            return verdict
    return []


def readable_diff(git: Git, run: RunConfig, span: tuple[str, str], context: int) -> tuple[str, list[str]]:
    """The diff that a model may see, and the changed files that are left out of it."""
    paths = [change.path for change in git.changes(*span)]
    unread = [path for path in paths if run.hides(path) or matches(path, _UNREAD)]
    read = [path for path in paths if path not in unread]
    return git.diff(*span, read if unread else (), context) if read else "", unread


def _findings(data: Any) -> list[Finding] | Invalid:
    if not isinstance(data, dict) or not isinstance(data.get("approve"), bool):
        return Invalid((say("verdict_invalid"),))
    if data["approve"]:
        return []
    items = data.get("findings") or [say("review_no_reason")]
    return [_finding(item) for item in (items if isinstance(items, list) else [items])]


def _finding(item: Any) -> Finding:
    if not isinstance(item, dict):
        return Finding("review", str(item))
    path, line = item.get("path"), item.get("line")
    message = str(item.get("message") or item)
    return Finding("review", message, str(path) if path else None, line if isinstance(line, int) else None)


def _split(diff: str, room: int) -> list[str]:
    pieces: list[list[str]] = [[]]
    used, header = 0, ""
    for line in diff.split("\n"):
        header = line if line.startswith("diff --git ") else header
        for start in range(0, len(line) or 1, room // 2):
            chunk = line[start : start + room // 2]
            if used + tokens(chunk) > room:
                pieces.append([] if line is header else [header])
                used = 0
            pieces[-1].append(chunk)
            used += tokens(chunk) + 1
    return ["\n".join(piece) for piece in pieces]
