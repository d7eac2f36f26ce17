"""Python's imports and references."""

from metaorch.code.links.base import Linker
from metaorch.code.links.python import extract, facts, manifests, resolver

LINKER = Linker(
    facts.Facts,
    extract.extract,
    resolver.Resolver,
    (*manifests.GLOBS, ".gitignore"),
    resolver.offers,
    imports_first=True,
)
