"""What every part of a run works with."""

from dataclasses import dataclass

from metaorch.agents.roles import Role
from metaorch.code.index import Index
from metaorch.core.config import Config
from metaorch.core.state import State
from metaorch.host.checks import Checker
from metaorch.host.folders import Folders
from metaorch.host.git import Git
from metaorch.host.runlog import RunLog
from metaorch.host.sandbox import Sandbox
from metaorch.host.worktrees import Pool
from metaorch.llm.gateway import Gateway


@dataclass(frozen=True)
class Context:
    log: RunLog
    config: Config
    folders: Folders
    git: Git
    pool: Pool
    sandbox: Sandbox
    checker: Checker
    index: Index
    gateway: Gateway
    roles: dict[str, Role]
    attended: bool = False  # the user is at a terminal

    @property
    def state(self) -> State:
        return self.log.state

    def role(self, name: str) -> Role:
        """A role file may have been removed since the plan was accepted."""
        return self.roles.get(name) or self.roles["coder"]
