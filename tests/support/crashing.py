"""Kills the process once on each side of each kind of effect. The points already passed are kept in a file."""

import os
import signal
from pathlib import Path

from metaorch.host.git import Git
from metaorch.host.runlog import RunLog
from metaorch.host.sandbox import Sandbox


def arm(file):
    passed = set(Path(file).read_text().splitlines())

    def point(side, kinds):
        for name in (f"{side} {kind}" for kind in kinds):
            if name not in passed:
                with open(file, "a") as out:
                    out.write(f"{name}\n")
                os.kill(os.getpid(), signal.SIGKILL)

    def around(original, kinds_of):
        def wrapper(self, *args, **options):
            point("before", kinds := kinds_of(args))
            result = original(self, *args, **options)
            point("after", kinds)
            return result

        return wrapper

    def git_effects(args):
        if args[0] == "update-ref":
            return [f"ref {args[3].split('/')[1]}"]
        return ["fast-forward"] * ("--ff-only" in args)

    def first_kind(events):
        return [
            type(event).__name__ for event in events[:1] if type(event).__name__ not in ("RunStarted", "RunResumed")
        ]

    run = Sandbox.run

    async def command(self, *args, **options):
        point("before", ["command"])
        result = await run(self, *args, **options)
        point("after", ["command"])
        return result

    RunLog.record, Git.call, Sandbox.run = around(RunLog.record, first_kind), around(Git.call, git_effects), command
