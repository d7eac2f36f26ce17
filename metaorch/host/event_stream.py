"""A run's journal as JSON Lines on standard output."""

import json
import os
import sys

import msgspec

from metaorch.core import events as ev
from metaorch.host import keys
from metaorch.host.runlog import RunLog


def follow(log: RunLog) -> None:
    """From the run's first event, so that no stream lacks what was recorded while nobody was listening."""
    for entry in log.journal.entries(log.state.run):
        _write(entry)
    log.subscribe(_write)


def _write(entry: ev.Entry) -> None:
    if isinstance(entry.event, ev.Record):
        return
    line = {
        "id": entry.id,
        "run": entry.run,
        "time": entry.time,
        "sender": entry.sender,
        "cause": entry.cause,
        "topic": entry.event.topic,
        "kind": type(entry.event).__name__,
        "data": msgspec.to_builtins(entry.event),
    }
    try:
        # The live view puts its own console in the place of sys.stdout.
        print(keys.scrub(json.dumps(line)), file=sys.__stdout__, flush=True)
    except OSError:  # a reader that leaves must not end the run
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
