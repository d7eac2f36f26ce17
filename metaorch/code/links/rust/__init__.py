"""Rust: crates from Cargo.toml, modules from `mod`, and names as rustc finds them."""

from metaorch.code.links.base import Linker
from metaorch.code.links.rust.extract import extract
from metaorch.code.links.rust.facts import Facts
from metaorch.code.links.rust.resolve import Resolver

LINKER = Linker(Facts, extract, lambda project: Resolver(project).links, ("Cargo.toml", ".gitignore"))
