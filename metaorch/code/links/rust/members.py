"""The fields, variants and methods of the repository's types, gathered from every impl."""

from dataclasses import dataclass

from metaorch.code.links.rust import builtin
from metaorch.code.links.rust.facts import Impl
from metaorch.code.links.rust.modules import Module, Tree
from metaorch.code.links.rust.names import Definition, Names


@dataclass(frozen=True)
class Member:
    module: Module
    type: str  # as that module writes it


class Members:
    def __init__(self, tree: Tree, names: Names) -> None:
        self._impls: dict[tuple[str, str], list[tuple[Module, Impl]]] = {}
        self._loose = set(builtin.TRAIT_MEMBERS)  # names that any type might have
        self._traits: set[str] = set()
        self._unread = {places[0][0].root for places in tree.places.values() if places[0][0].facts.damaged}
        modules = [module for places in tree.places.values() for module in places[0]]
        self._words: dict[Module, set[str]] = {}  # by crate: all that its macros are given or contain
        for module in modules:
            self._words.setdefault(module.root, set()).update(names.expansion(module)[0])
            for impl in module.scope.impls:
                walk = names.walk(module, impl.type, "type") if impl.type else None
                owners = [each for each in walk.found if isinstance(each, Definition)] if walk else []
                for owner in owners:
                    self._impls.setdefault(_key(owner), []).append((module, impl))
                if not owners or any(owner.kind != "type" for owner in owners):
                    is_foreign = walk and walk.found == ("external",)
                    self._loose.update(() if is_foreign else impl.members)
                    self._traits.update(owner.name for owner in owners)

    def find(self, owner: Definition, name: str) -> list[Member]:
        impls = self._impls.get(_key(owner), [])
        return [Member(module, impl.members[name]) for module, impl in impls if name in impl.members]

    def is_listed(self, owner: Definition) -> bool:
        """Whether no macro adds to the members that the definition spells out."""
        return not any(impl.open for _, impl in self._impls.get(_key(owner), []))

    def may_have(self, owner: Definition, name: str, *, after_dot: bool) -> bool:
        """Whether the member could come from a place that we cannot read."""
        traits = {impl.trait.rpartition("::")[2] for _, impl in self._impls.get(_key(owner), [])} - {""}
        words = self._words.get(owner.module.root, set())
        if owner.kind != "type" or owner.module.root in self._unread:
            return True
        # Deref lends nothing to a path, and text has no fields to lend.
        is_text = {each.type for each in self.find(owner, "Target")} in ({"str"}, {"String"})
        if "Deref" in traits and after_dot and not (is_text and name.startswith(".")):
            return True
        if owner.name in words and {name.lstrip("."), "*", "Deref"} & words:
            return True
        if not self.is_listed(owner):
            return True
        if name.startswith(".") or name[:1].isupper():
            return name in self._loose
        lending = traits - builtin.CLOSED_TRAITS - self._traits
        return name in self._loose or bool(lending if after_dot else lending - builtin.METHOD_TRAITS)


def _key(owner: Definition) -> tuple[str, str]:
    return owner.module.file, owner.name
