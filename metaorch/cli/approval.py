"""The plan screen and its prompt, which take the terminal from the live view for a while."""

import asyncio
import os
import shlex
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from rich.console import Console

from metaorch.agents.context import Context
from metaorch.core import fold
from metaorch.core.errors import UserError
from metaorch.core.plan import Plan
from metaorch.engine import repository
from metaorch.planning import plan_file
from metaorch.planning.estimate import estimate
from metaorch.ui import text
from metaorch.ui.live import Progress
from metaorch.ui.plan_screen import plan_screen


def interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


class Screen(ExitStack):
    def __init__(self, ctx: Context, console: Console, *, ask: bool) -> None:
        super().__init__()
        self._ctx, self._console, self._ask = ctx, console, ask
        self._progress = Progress(console, ctx.state)
        self._live = False
        ctx.log.subscribe(self._progress.on_event)

    def __enter__(self) -> "Screen":
        self.enter_context(self._progress)
        self._live = True
        return self

    def refresh(self) -> None:
        if self._live:
            self._progress.refresh()

    async def approve(self, plan: Plan) -> Plan | str | None:
        self._live = False
        self.close()
        await show(self._ctx, self._console, plan)
        answer = await self._prompt(plan) if self._ask else plan
        self.__enter__()
        return answer

    async def _prompt(self, plan: Plan) -> Plan | str | None:
        while True:
            print(
                "\nEnter runs it, e edits it, q leaves it; or type what to change.\n> ",
                end="",
                file=sys.stderr,
                flush=True,
            )
            line = await _read_line()
            match line.strip().lower() if line else "q":
                case "" | "y" | "yes":
                    return plan
                case "q" | "quit" | "n" | "no":
                    return None
                case "e" | "edit":
                    if (edited := await self._edit(plan)) != plan:
                        return edited
                case _:
                    return line.strip()

    async def _edit(self, plan: Plan) -> Plan:
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with tempfile.TemporaryDirectory() as folder:
            plan_file.write(file := Path(folder, "plan.toml"), plan)
            while not await (await asyncio.create_subprocess_shell(f"{editor} {shlex.quote(str(file))}")).wait():
                try:
                    return plan_file.read(file, self._ctx.roles, self._ctx.config.run)
                except UserError as error:
                    problem = text.clean(error.message)
                    print(
                        f"{problem}\nEnter goes back to it, q drops the edits.\n> ", end="", file=sys.stderr, flush=True
                    )
                    if await _read_line() != "\n":
                        break
        return plan


async def _read_line() -> str:
    """Wait without blocking the checks on the base, or Ctrl-C."""
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    return os.read(sys.stdin.fileno(), 65536).decode(errors="replace")


async def show(ctx: Context, console: Console, plan: Plan) -> None:
    parts = await asyncio.to_thread(ctx.checker.parts, ctx.state.tip)
    dirty = await asyncio.to_thread(repository.uncommitted, ctx.git, untracked=True)
    warnings = [ctx.sandbox.limits] if ctx.sandbox.limits else []
    if dirty:
        listed = ", ".join(dirty[:3]) + (f" and {len(dirty) - 3} more" if len(dirty) > 3 else "")
        warnings.append(f"The run starts from your last commit, and does not see uncommitted changes ({listed}).")
    guess, budget = await estimate(ctx, plan), ctx.state.budget
    tokens = f"{guess.tokens[0]:,} to {guess.tokens[1]:,} tokens"
    if guess.usd:
        low, high, cap = map(text.money, (*guess.usd, budget.cap_usd))
        cost = f"roughly {low} to {high}; it pauses at {cap}"
    else:
        cost = f"roughly {tokens}, at an unknown price; it pauses at {budget.cap_tokens:,} tokens"
    plan_screen(
        console,
        fold.preview(plan),
        checks=[
            f"{part.path}: {line}".removeprefix(": ") for part in parts for line in (part.build, part.test) if line
        ],
        sandbox=ctx.sandbox.level,
        models=", ".join(dict.fromkeys(model.name for model in ctx.config.models.values())),
        estimate=cost,
        warnings=warnings,
    )
