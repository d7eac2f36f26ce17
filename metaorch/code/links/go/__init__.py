"""Go's imports, and its uses of package-level names."""

from metaorch.code.links.base import Linker
from metaorch.code.links.go.facts import Facts, extract
from metaorch.code.links.go.resolve import Resolver

LINKER = Linker(Facts, extract, lambda project: Resolver(project).links, ("go.mod", "go.sum", "go.work", ".gitignore"))
