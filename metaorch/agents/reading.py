"""Reading and searching, shared by workers and explorers."""

from metaorch.agents.context import Context
from metaorch.core.text import BYTES_PER_TOKEN
from metaorch.llm.prompts import say

_MAX_MATCHES = 100


def page(text: str, start: int, end: int | None, max_tokens: int) -> str:
    lines, start = text.split("\n"), max(start, 1)
    room, shown = max_tokens * BYTES_PER_TOKEN - 300, list[str]()
    for line in lines[start - 1 : end]:
        room -= len(line.encode(errors="replace")) + 1
        if room < 0 and shown:
            return "\n".join([*shown, say("read_more", next=start + len(shown), total=len(lines))])
        shown.append(line)
    return "\n".join(shown) or say("read_empty")


def search(ctx: Context, commit: str, query: str, path: str) -> str:
    """Blocking."""
    for syntax in ("--fixed-strings", "--extended-regexp"):
        command = ("grep", "-I", "-n", "-z", "--no-color", "--no-column", syntax, "-e", query.replace("\0", ""))
        found = ctx.git.ask(*command, commit, "--", path.replace("\0", "") or ".")
        rows = [line.removeprefix(f"{commit}:").split("\0", 2) for line in (found or "").split("\n")]
        hits = [":".join(row)[:300] for row in rows if len(row) == 3 and not ctx.config.run.hides(row[0])]
        if hits:
            more = [say("search_more", count=len(hits) - _MAX_MATCHES)] if len(hits) > _MAX_MATCHES else []
            return "\n".join(hits[:_MAX_MATCHES] + more)
    return say("search_none")
