"""The settings of what is learned from runs."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from metaorch.core.section import Section

Kind = Literal["lesson", "role", "skill", "tool", "template"]  # a tool is a skill that has a script


class LearningConfig(Section):
    enabled: bool = True
    budget_usd: NonNegativeFloat = 1.0  # of one run's budget
    budget_tokens: NonNegativeInt = 500_000
    prompt_tokens: NonNegativeInt = 1500  # for lessons and examples in one prompt
    evidence: int = Field(default=3, ge=2)  # tasks that must show a gap
    cooldown_hours: NonNegativeFloat = 24
    probation: PositiveInt = 3  # tasks that use a creation before it is judged
    per_run: NonNegativeInt = 2
    per_month: NonNegativeInt = 10
    forbid: tuple[Kind, ...] = ()
    approve: tuple[Kind, ...] = ()
