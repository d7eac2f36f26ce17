"""Learning's way to a model: under a cap of its own, inside the run's budget."""

from dataclasses import replace

from metaorch.agents.context import Context
from metaorch.core import events as ev
from metaorch.core import fold
from metaorch.core.budget import Budget
from metaorch.core.errors import Pause
from metaorch.core.state import State
from metaorch.llm.gateway import Gateway, Request

_PREFIX = "learn/"


class Purse(Gateway):
    """Its calls have one purpose, and count against no task. It raises Pause at either cap, which pauses nothing."""

    def __init__(self, ctx: Context, purpose: str, subject: str) -> None:
        super().__init__(ctx.log, ctx.config, ctx.folders)
        self._purpose, self._prefix = purpose, f"{_PREFIX}{subject}/{purpose}/"

    async def call(self, request: Request) -> ev.ReplyReceived:
        key = self._prefix + request.key.removeprefix(self._prefix)  # a fallback calls again
        return await super().call(replace(request, key=key, purpose=self._purpose, task=None, attempt=None))

    async def reserve(self, call: str, usd: float, size: int) -> None:
        caps = self._config.learning
        own = State("", budget=Budget(caps.budget_usd, caps.budget_tokens))
        for entry in self._log.journal.entries(self._log.state.run):
            if getattr(entry.event, "call", "").startswith(_PREFIX):
                fold.apply(own, entry)
        if reason := own.budget.shortfall(usd, size):
            raise Pause("budget", f"of learning's own budget, {reason}")
        await super().reserve(call, usd, size)


async def able(ctx: Context) -> bool:
    """A model too small for tools is also too small to teach, and no cap could hold an outside agent."""
    if any(model.agent is not None for model in ctx.config.models.values()):
        return False
    return bool(ctx.config.models) and not (await ctx.gateway.model("strong")).small
