"""A syntax error."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    line: int
    message: str
