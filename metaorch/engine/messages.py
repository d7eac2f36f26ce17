"""Commit messages."""

import re
import textwrap
from collections.abc import Sequence

from metaorch.agents.context import Context
from metaorch.core.state import TaskState

_UNPRINTABLE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def for_task(ctx: Context, task: TaskState, batch: Sequence[str]) -> str:
    paragraphs = [_inert(task.task.label), _body(task.summary)]
    if len(batch) > 1:
        named = ", ".join(batch[:20]) + (", ..." if len(batch) > 20 else "")
        paragraphs.append(_body(f"Tested as a batch ({named}), on the tree of its last commit."))
    paragraphs.append(f"Metaorch-Run: {ctx.state.run}\nMetaorch-Task: {task.id}")
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _body(text: str) -> str:
    lines = textwrap.wrap(" ".join(text[:2000].split()), 72, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(_inert, lines))


def _inert(line: str) -> str:
    """A model's words must not read as a trailer, or as the `---` after which git stops looking for them."""
    line = re.sub(r"^(?=---)", " ", _UNPRINTABLE.sub("", line))
    return re.sub(r"(?i)\b(metaorch-\w+|[\w-]+-by)\s*:", r"\1", line)
