"""What a gate objects to, in words that a worker can act on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    gate: str
    message: str
    path: str | None = None
    line: int | None = None
    evidence: str = ""  # command output, for the worker and for `show`

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}: " if self.path and self.line else f"{self.path}: " if self.path else ""
        return f"{self.gate}: {place}{self.message}"
