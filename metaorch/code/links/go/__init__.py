"""Go's imports, and its uses of package-level names."""

from metaorch.code.links.base import Linker
from metaorch.code.links.go.facts import Facts, extract, of_generated
from metaorch.code.links.go.resolve import Resolver

_MANIFESTS = ("go.mod", "go.sum", "go.work", ".gitignore")
LINKER = Linker(Facts, extract, lambda project: Resolver(project).links, _MANIFESTS, of_generated=of_generated)
