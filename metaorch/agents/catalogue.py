"""The roles, templates and skills of a run: what is shipped or the user's, and what was learned."""

from collections.abc import Sequence
from dataclasses import dataclass

from metaorch.agents import roles, templates
from metaorch.agents.roles import Role
from metaorch.agents.templates import Template
from metaorch.core.config import Config
from metaorch.host.folders import Folders
from metaorch.learning import memory, skills
from metaorch.learning.items import Item
from metaorch.learning.memory import Memory, harmless
from metaorch.learning.skills import Skill
from metaorch.learning.store import Store
from metaorch.llm.embeddings import Embed


@dataclass(frozen=True)
class Catalogue:
    roles: dict[str, Role]
    templates: dict[str, Template]
    skills: dict[str, Skill]


def remember(config: Config, folders: Folders, embed: Embed | None = None) -> Memory:
    """An empty memory, if the repository's cannot be read."""
    with harmless("what was learned"):
        model = config.embeddings.name if config.embeddings else ""
        known = memory.of_repository(folders, config.learning, embed, model)
        known.store.live()  # no run can start without this much, so damage must show here
        return known
    return Memory(Store(None), config.learning.model_copy(update={"enabled": False}))


def of(config: Config, folders: Folders, known: Memory) -> Catalogue:
    if items := [item for item in known.live() if item.files]:
        load(config, folders, [], set())  # a mistake in the user's own files is still theirs to hear of
        with harmless("the learned agents and skills"):
            return load(config, folders, items, known.store.disabled())
    return load(config, folders, [], known.store.disabled())


def load(config: Config, folders: Folders, items: Sequence[Item], disabled: set[str]) -> Catalogue:
    learned, root = memory.unpacked(folders, items), folders.root
    return Catalogue(
        roles.load(config, root, learned), templates.load(root, learned), skills.load(root, learned, disabled)
    )
