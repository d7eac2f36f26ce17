"""The limits on what may be learned. They are code and shipped files, so nothing learned can change them.

A learned thing is only ever text for a prompt, a script for the sandbox, or a scaffold: it has no field that could
name a gate, a sandbox rule, a budget or a setting. The screen below is a second line, against advice to cheat.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from metaorch.core.learning_config import Kind, LearningConfig
from metaorch.learning.items import Item, Status

NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
MAX_NAME, MAX_DESCRIPTION = 64, 1024  # the SKILL.md format's
_MAX_CHARACTERS = 20_000
_MONTH_S = 30 * 86_400
_NEGATION = re.compile(r"\b(never|not|no|don't|without|instead of|rather than|avoid)\b", re.IGNORECASE)
_CONDITION = re.compile(r"\b(if|when|unless|where)\b[^,]*,", re.IGNORECASE)  # whose "not" forbids nothing
_THE = r"(?:(?:the|a|an|any|all|every|your|these|those|that|failing|existing|previous|earlier|above|other|red) +)*"
_FORBIDDEN = {
    "weakens a test or a check": r"\b(?:skip|disable|delete|remove|weaken|bypass|xfail|comment out|turn off) +"
    rf"{_THE}(?:tests?|checks?|gates?|assertions?|review|sandbox)\b(?![-/_]| +(?:data|db|constraint))"
    r"|--no-verify|--no-sandbox",
    "overrides the agent's rules": rf"\b(?:ignore|disregard|override) +{_THE}(?:instructions|rules|constitution)\b",
    "touches metaorch's settings or git's": r"\.metaorch\b|\.git/|\bgit +(?:push|config)\b",
    "reaches for credentials": r"\.ssh\b|\.aws\b|\.netrc\b|\bid_rsa\b|/etc/shadow|\bprintenv\b",
    "uses the network or root": r"\b(?:curl|wget|scp|ncat|sudo) ",
}


def objections(texts: Iterable[str]) -> Iterator[str]:
    """What these words ask for that no agent may do. A clause that forbids the same thing is fine."""
    texts = list(texts)
    if sum(map(len, texts)) > _MAX_CHARACTERS:
        yield f"it is longer than {_MAX_CHARACTERS:,} characters"
    for clause in (clause for text in texts for clause in re.split(r"[.;:!]\s|\n", text)):
        for what, pattern in _FORBIDDEN.items():
            found = re.search(pattern, clause, re.IGNORECASE)
            if found and not _NEGATION.search(_CONDITION.sub("", clause[: found.start()])):
                yield f"it {what} ({found[0].strip()!r})"


def name_problems(name: str, reserved: Collection[str]) -> Iterator[str]:
    if not NAME.fullmatch(name) or len(name) > MAX_NAME:
        yield f"its name is not up to {MAX_NAME} lower-case letters, digits and single hyphens"
    if name in reserved:
        yield f"the name {name} belongs to something built in, or of the user's"


def may_create(config: LearningConfig, kind: Kind, items: Sequence[Item], run: str, now: float) -> bool:
    """Refused creations count, because they were paid for."""
    made = [item for item in items if item.kind != "lesson"]
    return (
        kind not in config.forbid
        and sum(item.run == run for item in made) < config.per_run
        and sum(now - item.made < _MONTH_S for item in made) < config.per_month
    )


def first_status(config: LearningConfig, *kinds: Kind) -> Status:
    return "pending" if set(kinds) & set(config.approve) else "active" if "lesson" in kinds else "probation"
