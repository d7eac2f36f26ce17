"""JavaScript's and TypeScript's imports, and the names that are taken through them."""

from metaorch.code.links.base import Linker
from metaorch.code.links.javascript.facts import Facts, extract, of_generated
from metaorch.code.links.javascript.resolve import Resolver

_MANIFESTS = ("*.json", "*.jsonc", "index.html", "pnpm-workspace.yaml", ".babelrc", ".swcrc", ".gitignore")

LINKER = Linker(Facts, extract, lambda project: Resolver(project).links, _MANIFESTS, of_generated=of_generated)
