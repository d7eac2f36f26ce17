"""Java: packages by declaration, and names as javac finds them."""

from metaorch.code.links.base import Linker
from metaorch.code.links.java.extract import extract
from metaorch.code.links.java.facts import Facts
from metaorch.code.links.java.resolve import Resolver

LINKER = Linker(Facts, extract, lambda project: Resolver(project).links, ("pom.xml", "*.gradle", "*.gradle.kts"))
