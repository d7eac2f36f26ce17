"""The settings of what is learned from runs."""

from metaorch.core.section import Section


class LearningConfig(Section):
    pass
