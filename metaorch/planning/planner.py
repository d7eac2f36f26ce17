"""Asking a model for a plan, until it gives a valid one or has had its tries."""

import asyncio
import hashlib
from dataclasses import replace
from typing import Any

from metaorch.agents import briefing
from metaorch.agents.context import Context
from metaorch.core.errors import UserError
from metaorch.core.plan import Plan
from metaorch.core.text import shorten, tokens
from metaorch.llm import structured
from metaorch.llm.gateway import Request
from metaorch.llm.prompts import render, say
from metaorch.llm.structured import Invalid
from metaorch.planning import plan_file, validate

_INTRODUCTIONS = ("README.md", "pyproject.toml", "package.json", "go.mod", "Cargo.toml", "requirements.txt")


async def draft(ctx: Context, previous: Plan | None = None, comment: str = "") -> Plan:
    """A plan for the run's request; with a comment, a revision of the previous one."""
    request = ctx.state.request
    # The survey runs beside the model library's import.
    model, snapshot = await asyncio.gather(ctx.gateway.model("strong"), asyncio.to_thread(ctx.index.at, ctx.state.tip))
    if tokens(request) > model.prompt_tokens // 2:
        raise UserError(f"The request is too long for {model.config.name}.", "Shorten it, or use a larger model.")
    parts = await asyncio.to_thread(_survey, ctx, min(model.prompt_tokens // 2, 40_000))
    earlier = plan_file.dumps(previous) if previous else ""
    size = "_small" if model.small else ""
    messages = [
        {"role": "system", "content": render(f"planner{size}", roles=[r for r in ctx.roles.values() if r.plannable])},
        {
            "role": "user",
            "content": render("plan_request", **parts, small=model.small, comment=comment, previous=earlier),
        },
    ]
    reminded = False

    def accept(data: Any) -> Plan | Invalid:
        nonlocal reminded
        plan = plan_file.parse(data, ctx.roles, ctx.config.run)
        if isinstance(plan, list):
            return Invalid(tuple(plan))
        # A name in the request may be no file to change at all, so the planner is reminded only once.
        missing = validate.dropped(plan, request, snapshot.paths)
        if missing and not reminded:
            reminded = True
            return Invalid(tuple(say("plan_dropped", path=path) for path in missing))
        notes = (f"No task changes {path}, although the request names it" for path in missing)
        return replace(plan, request=request, assumptions=(*plan.assumptions, *notes))

    key = f"plan/{hashlib.sha256((earlier + comment).encode()).hexdigest()[:12]}"
    asked = Request(key, "plan", "strong", messages, temperature=0, schema=structured.schema(f"plan{size}"))
    result = await structured.ask(ctx.gateway, asked, accept)
    if isinstance(result, Invalid):
        raise UserError(
            f"The planner gave no valid plan in {structured.TRIES} tries: {'; '.join(result.problems[:5])}",
            "Reword the request, use a stronger model, or write a plan file for --plan.",
        )
    return result


def _survey(ctx: Context, room: int) -> dict[str, object]:
    tip, request = ctx.state.tip, ctx.state.request
    snapshot = ctx.index.at(tip)
    names = validate.named_files(request)
    named = [path for path in snapshot.paths if any(f"/{path}".endswith(f"/{name}") for name in names)][:8]
    shown = [path for path in dict.fromkeys((*named, *_INTRODUCTIONS)) if not ctx.config.run.hides(path)]
    blobs = ctx.git.blobs(f"{tip}:{path}" for path in shown)
    share = room // 3 // max(len(blobs), 1)
    return {
        "request": request,
        "guide": briefing.guide(ctx, tip, tuple(named), room // 8),
        "tree": snapshot.tree(room // 10) if snapshot.paths else "",
        "map": snapshot.map(room // 4, named, request),
        "contents": {
            path: shorten(blob.decode("utf-8-sig", errors="replace"), share if path in named else min(share, 1000))
            for path in shown
            if (blob := blobs.get(f"{tip}:{path}"))
        },
        "checks": [line for part in ctx.checker.parts(tip) for line in (part.build, part.test) if line],
        "protected": ctx.config.run.protected,
    }
