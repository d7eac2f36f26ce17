"""The settings of a cluster, and of standing agents."""

from metaorch.core.section import Section


class ClusterConfig(Section):
    address: str | None = None


class WatchConfig(Section):
    pass
