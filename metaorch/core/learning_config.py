"""The settings of what is learned from runs."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from metaorch.core.section import Section

Kind = Literal["lesson", "role", "skill", "tool", "template"]  # a tool is a skill that has a script


class LearningConfig(Section):
    enabled: bool = True
    # The two ways of learning that call a model. What they have stored stays in use when they are off.
    write_lessons: bool = True
    make_agents: bool = False  # roles, skills and tools
    budget_usd: NonNegativeFloat = 1.0  # of one run's budget
    budget_tokens: NonNegativeInt = 500_000
    prompt_tokens: NonNegativeInt = 1500  # for lessons, habits and examples in one prompt
    evidence: int = Field(default=3, ge=2)  # tasks that must show a gap
    cooldown_hours: NonNegativeFloat = 24
    probation: PositiveInt = 3  # tasks that use a creation before it is judged
    per_run: NonNegativeInt = 2
    per_month: NonNegativeInt = 10
    forbid: tuple[Kind, ...] = ()
    approve: tuple[Kind, ...] = ()

    @property
    def tells_habits(self) -> bool:
        """A habit is a lesson that nobody has read, so whoever forbids or approves lessons gets none."""
        return self.enabled and "lesson" not in (*self.forbid, *self.approve)
