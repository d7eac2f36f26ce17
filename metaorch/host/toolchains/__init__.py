"""Finding a project's commands. One file a toolchain; the first that knows a part takes it."""

from metaorch.core.checks import Part
from metaorch.core.config import Commands
from metaorch.host.toolchains.base import Toolchain, Tree
from metaorch.host.toolchains.python import Python

TOOLCHAINS = {toolchain.name: toolchain for toolchain in (Python(), Toolchain())}


def detect(tree: Tree, given: Commands, command: str | None = None) -> Part:
    return next(part for toolchain in TOOLCHAINS.values() if (part := toolchain.detect(tree, given, command)))
