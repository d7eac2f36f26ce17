"""What interrupts the normal flow. Failures that are expected, such as a failed check, are values instead."""

from typing import Literal

PauseKind = Literal[
    "budget", "question", "outage", "stop", "credentials", "machine", "cycle", "plan", "time", "breaker"
]


class UserError(Exception):
    """A cause and a next step for the user, shown without a traceback."""

    def __init__(self, message: str, hint: str = "", *, exit_code: int = 2) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.exit_code = exit_code


class Pause(Exception):
    """The work cannot go on for now, through no fault of the task; it spends no attempt."""

    def __init__(self, kind: PauseKind, reason: str) -> None:
        super().__init__(reason)
        self.kind: PauseKind = kind
        self.reason = reason


class OverCap(Exception):
    """One task has used all that a task may; it fails, and the run goes on."""
