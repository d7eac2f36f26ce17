"""What a path means in a module: items, `use`, globs, other crates and what macros may have added."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

from metaorch.code.links.rust import builtin
from metaorch.code.links.rust.facts import Use
from metaorch.code.links.rust.modules import Module, Tree


@dataclass(frozen=True)
class Definition:
    module: Module
    name: str
    kind: str


Meaning = Module | Definition | Literal["external", "unknown"]
Space = Literal["type", "macro", "any"]


@dataclass(frozen=True)
class Walk:
    """How far a path led."""

    found: tuple[Meaning, ...]  # several under cfg, or in several namespaces; none if `name` is missing
    name: str
    holders: tuple[Module, ...] = ()  # where `name` was looked for; none for a path's first word
    rest: tuple[str, ...] = ()  # the words after `name`: members of a type, if it was found


class Names:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._macros: dict[str, set[str]] = {}
        self.macro_homes: dict[str, list[Module]] = {}
        for places in tree.places.values():
            for name, words in places[0][0].facts.macros.items():
                self._macros.setdefault(name, set()).update(words)
                self.macro_homes.setdefault(name, []).extend(place[0] for place in places)
        self._imported: dict[tuple[Module, Use], Walk] = {}
        self._busy: set[tuple[Module, Use]] = set()
        self._reached: dict[tuple[Module, bool], list[tuple[Meaning, bool]]] = {}
        self._uses = cache(_by_alias)
        self.expansion = cache(self._expansion)

    def imported(self, module: Module, use: Use) -> Walk:
        key = (module, use)
        if key not in self._imported:
            self._busy.add(key)
            if use.extern:
                crate = (module.root,) if use.path == "self" else self._crate(module, use.path)
                self._imported[key] = Walk(crate, use.path)
            else:
                self._imported[key] = self.walk(module, use.path, "type" if use.alias == "*" else "any", use=True)
            self._busy.remove(key)
        return self._imported[key]

    def walk(self, module: Module, path: str, space: Space, *, use: bool = False) -> Walk:
        words = path.removeprefix("::").split("::")
        first, want = words[0], space if len(words) == 1 else "type"
        found: tuple[Meaning, ...]
        if first in ("self", "super", "crate", ""):
            above = module.named.parent
            found = ({"self": module.named, "super": above and above.named}.get(first, module.root) or "unknown",)
        elif module.package.old_paths and (use or path.startswith("::")):
            found = self._in(module.root, first, want, module) or self._lexical(module, first, want, use)
        elif path.startswith("::"):
            found = self._extern(module, first)
        else:
            found = self._lexical(module, first, want, use)
        walk = Walk(found, first, (), tuple(words[1:]))
        while walk.rest and (holders := tuple(each for each in walk.found if isinstance(each, Module))):
            name, rest = walk.rest[0], walk.rest[1:]
            found = tuple("unknown" for each in walk.found if not isinstance(each, Module))
            for holder in holders:
                if name == "super":
                    found += (holder.parent.named if holder.parent else "unknown",)
                else:
                    found += self._in(holder, name, "type" if rest else space, module)
            walk = Walk(tuple(dict.fromkeys(found)), name, holders, rest)
        return walk

    def is_sealed(self, module: Module) -> bool:
        """Whether no macro that we cannot read adds names to it."""
        scopes = (each for each, _ in self._reach(module, True) if isinstance(each, Module))
        return all(self.expansion(each)[1] for each in (module, *scopes))

    def _lexical(self, module: Module, name: str, space: Space, use: bool) -> tuple[Meaning, ...]:
        scopes = list(module.lineage())
        scopes = scopes[: scopes.index(module.named) + 1]
        crate = self._extern(module, name) if space != "macro" else ()
        vague: tuple[Meaning, ...] = ()
        for scope in scopes:
            found = self._declared(scope, name, space, True)
            # In a `use`, a glob may not shadow a crate.
            found = found or (() if use and crate else self._in(scope, name, space, module))
            if found == ("unknown",) and name not in self._uses(scope) and name not in scope.scope.words:
                vague = found
            elif found:
                # Under cfg, a name may stand for a module in one build and for a crate in another.
                return found + (crate if any(each.soft for each in self._uses(scope).get(name, [])) else ())
        if space == "macro" or (use and space == "any" and not crate):
            homes = self.macro_homes.get(name, [])
            if near := [each for each in homes if each.root is module.root]:
                return tuple(Definition(each, name, "macro") for each in near)
            if name in builtin.PLAIN_MACROS or module.root.facts.macro_use:
                return self._borrowed(module, name) or ("unknown",)
            if any(name in words for words in self._macros.values()):
                return ("unknown",)
        return crate or (("external",) if name in builtin.PRELUDE else vague)

    def _borrowed(self, module: Module, name: str) -> tuple[Meaning, ...]:
        roots = set(module.package.externs.values())
        homes = self.macro_homes.get(name, [])
        return tuple(Definition(each, name, "macro") for each in homes if each.root.file in roots)

    def _extern(self, module: Module, name: str) -> tuple[Meaning, ...]:
        for use in self._uses(module.root).get(name, []):
            if use.extern:
                return self.imported(module.root, use).found or ("unknown",)
        return self._crate(module, name, exact=True)

    def _crate(self, module: Module, name: str, *, exact: bool = False) -> tuple[Meaning, ...]:
        root = module.package.externs.get(name)
        if root is not None and root != module.root.file:
            return (self._tree.roots.get(root, "external"),)
        return ("external",) if name in builtin.CRATES or (not exact and name.startswith("rustc_")) else ()

    def _in(self, module: Module, name: str, space: Space, viewer: Module) -> tuple[Meaning, ...]:
        inside = module in viewer.lineage()
        if found := self._declared(module, name, space, inside):
            return found
        vague = self._may_hide(module, name)
        for source, private in self._reach(module, inside):
            if isinstance(source, Module):
                found += self._declared(source, name, space, private)
                vague = vague or self._may_hide(source, name)
            elif isinstance(source, Definition):
                impls = source.module.scope.impls
                vague = vague or source.kind != "type"
                if any(each.type == source.name and name in each.members for each in impls):
                    found += (Definition(source.module, name, "open"),)
            else:
                vague = True
        if not found and module.parent is None and space != "type":
            homes = self.macro_homes.get(name, [])
            found = tuple(Definition(each, name, "macro") for each in homes if each.root is module)
        # Privacy is the compiler's to judge.
        return found or (("unknown",) if vague else self._declared(module, name, space, True))

    def _declared(self, module: Module, name: str, space: Space, private: bool) -> tuple[Meaning, ...]:
        found: list[Meaning] = []
        for item in module.scope.items.get(name, []):
            if private or item.public:
                found.append(Definition(module, name, item.kind))
        if name in module.children:
            found += [child for mod, child in module.children[name] if private or mod.public]
            found += [] if module.children[name] else ["unknown"]
        for use in self._uses(module).get(name, []):
            if (private or use.public) and (module, use) not in self._busy:
                # A broken `use` is reported where it stands, and not again at each user.
                walk = self.imported(module, use)
                found += walk.found if walk.found and not walk.rest else ["unknown"]
        return tuple(each for each in found if _fits(each, space))

    def _reach(self, module: Module, inside: bool) -> list[tuple[Meaning, bool]]:
        """All that the module's globs draw on, and whether the private names of each come too."""
        if (module, inside) in self._reached:
            return self._reached[module, inside]
        reached: dict[tuple[Meaning, bool], None] = {}
        pending, whole = [(module, inside)], True
        for scope, private in pending:
            for use in self._uses(scope).get("*", []):
                if (scope, use) in self._busy:
                    whole = False
                elif private or use.public:
                    walk = self.imported(scope, use)
                    for source in walk.found if walk.found and not walk.rest else ("unknown",):
                        sees = private and source in list(scope.lineage())
                        if (source, sees) not in reached and isinstance(source, Module):
                            pending.append((source, sees))
                        reached[source, sees] = None
        if whole:
            self._reached[module, inside] = list(reached)
        return list(reached)

    def _may_hide(self, module: Module, name: str) -> bool:
        words, _ = self.expansion(module)
        return module.facts.damaged or name in words or "*" in words

    def _expansion(self, module: Module) -> tuple[frozenset[str], bool]:
        """The words that the module's macros can put in it ("*" for any), and whether we could read them all."""
        words, sealed = set(module.scope.words), True
        invoked = {*module.scope.invoked, *_invoked(words)}
        for name in (pending := list(invoked)):
            if name in builtin.WILD_MACROS and name not in self._macros:
                words.add("*")
            elif name in self._macros:
                words |= self._macros[name]
                pending += (new := set(_invoked(self._macros[name])) - invoked)
                invoked |= new
            elif name not in builtin.PLAIN_MACROS and name != "macro_rules":
                sealed = False
        return frozenset(words | set(_invoked(words))), sealed


def may_be_dependency(module: Module, name: str) -> bool:
    """A library need not be named as its package is: md-5 gives md5, and rust-ini gives ini."""
    plain = re.sub(r"[\W_]", "", name).lower()
    outside = (each for each, root in module.package.externs.items() if not root)
    return not module.package.manifest or any(plain in each.replace("_", "").lower() for each in outside)


def _invoked(words: set[str]) -> Iterator[str]:
    return (word[:-1] for word in words if word.endswith("!"))


def _by_alias(module: Module) -> dict[str, list[Use]]:
    uses: dict[str, list[Use]] = {}
    for use in module.scope.uses:
        uses.setdefault(use.alias, []).append(use)
    return uses


def _fits(meaning: Meaning, space: Space) -> bool:
    if space == "any" or isinstance(meaning, str):
        return True
    kind = meaning.kind if isinstance(meaning, Definition) else "type"
    return kind == "macro" if space == "macro" else kind in ("type", "open", "trait")
