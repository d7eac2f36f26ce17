"""Exit codes, and errors without tracebacks."""

import json
import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from metaorch.core.errors import Pause, UserError

if TYPE_CHECKING:
    from metaorch.core.state import State

DONE, FAILED, USAGE, PAUSED, INTERRUPTED = 0, 1, 2, 3, 130


def code_for(state: "State") -> int:
    if state.pause and state.pause.kind == "credentials":
        return USAGE
    return {"succeeded": DONE, "failed": FAILED, "interrupted": INTERRUPTED}.get(state.status, PAUSED)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def guarded(command: Callable[[], object]) -> NoReturn:
    code = DONE
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        try:
            command()
        except SystemExit as stop:
            code = int(stop.code or 0)
        sys.stdout.flush()  # output that a full disk cut short must not pass for a success
    except KeyboardInterrupt:
        code = INTERRUPTED
    except BrokenPipeError:
        pass
    except Exception as error:
        problem = _for_user(error)
        code = problem.exit_code
        with suppress(OSError):  # the streams may be on the disk that is full
            _report(problem)
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    # A normal exit would wait for the model library's import, and then spend a second taking it apart.
    os._exit(code)


def _for_user(error: Exception) -> UserError:
    from metaorch.host.git import GitError

    match error:
        case UserError():
            return error
        case Pause():
            return UserError(error.reason, exit_code=USAGE if error.kind == "credentials" else PAUSED)
        case sqlite3.Error():
            hint = "Check the disk's free space and .git/metaorch; then `metaorch resume` goes on from the last record."
            return UserError(f"The journal cannot be used: {error}.", hint, exit_code=PAUSED)
        case OSError() | GitError():
            return UserError(" ".join(str(error).split()), "Fix that, and run the command again.")
    raise error


def _report(error: UserError) -> None:
    from metaorch.ui.text import clean

    print(
        "\n".join(clean(line) for line in f"error: {error.message}\n{error.hint}".strip().splitlines()), file=sys.stderr
    )
    if "--json" in sys.argv:
        print_json({"error": error.message, "hint": error.hint})
