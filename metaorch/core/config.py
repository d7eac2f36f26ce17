"""The settings, as validated values. `.metaorch.example.toml` explains each one."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from metaorch.core import paths


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Prices(Section):
    input: NonNegativeFloat
    output: NonNegativeFloat


class ModelConfig(Section):
    name: str = Field(min_length=1)
    api_base: str | None = None
    api_key_env: str | None = None
    tool_calls: bool = True
    context_tokens: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    usd_per_mtok: Prices | None = None
    timeout_s: PositiveFloat = 600


class RunConfig(Section):
    jobs: PositiveInt = 4
    attempts: PositiveInt = 3
    budget_usd: NonNegativeFloat = 5.0
    budget_tokens: PositiveInt = 5_000_000
    steps: PositiveInt = 60
    review: bool = True
    protected: tuple[str, ...] = ()
    never_send: tuple[str, ...] = ()

    def protects(self, path: str) -> bool:
        return paths.matches(path.lower(), paths.ALWAYS_PROTECTED) or paths.matches(path, self.protected)

    def hides(self, path: str) -> bool:
        return paths.matches(path, (*paths.NEVER_SENT, *self.never_send))


class Commands(Section):
    """Shell lines. None means "detect it"; an empty line means "there is none"."""

    setup: str | None = None
    build: str | None = None
    test: str | None = None


class ChecksConfig(Commands):
    timeout_s: PositiveFloat = 600
    format: str = ""  # what it rewrites is kept
    gates: dict[str, str] = Field(default_factory=dict)  # named commands: linter, type checker, scanner
    pre_commit: bool = True
    paths: dict[str, Commands] = Field(default_factory=dict)


class SandboxConfig(Section):
    network: bool = False
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    level: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"] = "auto"


class AgentConfig(Section):
    """Overrides for a role, or a new role. None keeps the role file's value."""

    description: str | None = None
    model: str | None = None
    temperature: NonNegativeFloat | None = None
    tools: tuple[str, ...] | None = None
    prompt: str | None = None
    rules: tuple[str, ...] = ()


class Config(Section):
    models: dict[str, ModelConfig] = Field(default_factory=dict)
    run: RunConfig = Field(default_factory=RunConfig)
    checks: ChecksConfig = Field(default_factory=ChecksConfig)
    sandbox: SandboxConfig = Field(default_factory=SandboxConfig)
    agents: dict[str, AgentConfig] = Field(default_factory=dict)

    def model(self, tier: str) -> ModelConfig | None:
        return self.models.get(tier) or self.models.get("default")
