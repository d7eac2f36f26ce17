"""What one Rust file says. A path is written `a::b::C`; a scope is an index into `Facts.scopes`."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Item:
    # A "type" has only the members that we can see. An "open" one may have more: an alias, or a macro's work.
    kind: Literal["type", "open", "trait", "value", "macro"]
    public: bool


@dataclass(frozen=True)
class Mod:
    line: int
    name: str
    public: bool
    soft: bool  # under a cfg, or in a macro's input: it may never be compiled
    paths: tuple[str, ...]  # from #[path]; "" stands for the usual place
    body: int | None


@dataclass(frozen=True)
class Use:
    line: int
    path: str
    alias: str  # "*" for a glob
    public: bool
    soft: bool
    extern: bool = False  # `extern crate`


@dataclass(frozen=True)
class Reference:
    """A path in code, and what follows it: `a::B::new` and (`()`, `?`, `.len()`, `.0`). `=f` implements a trait's f."""

    path: str  # a macro's ends in "!"
    steps: tuple[str, ...]
    line: int
    soft: bool


@dataclass(frozen=True)
class Impl:
    """Members of a type: an impl block, a trait's body, or the fields and variants of a definition."""

    type: str  # "" if it has no name, as in a blanket impl
    trait: str  # "#" for whatever a derive implements
    members: dict[str, str]  # to the type that each gives, or ""; a field is ".name"
    open: bool  # a macro may add more


@dataclass
class Scope:
    """A module, or a block that declares items."""

    outer: int | None = None  # for a block, the scope whose names it sees
    items: dict[str, list[Item]] = field(default_factory=dict)
    mods: list[Mod] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    impls: list[Impl] = field(default_factory=list)
    references: list[Reference] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)  # the type that each function returns
    words: set[str] = field(default_factory=set)  # all that is handed to macros that may define items here
    invoked: set[str] = field(default_factory=set)  # those macros; "#" stands for any attribute or derive


@dataclass
class Facts:
    scopes: list[Scope]
    macros: dict[str, set[str]] = field(default_factory=dict)  # the words in each; one that it invokes ends in "!"
    includes: list[tuple[int, str]] = field(default_factory=list)  # line and relative path, for include! and its kin
    macro_use: bool = False  # takes every macro of another crate
    damaged: bool = False  # the grammar lost part of it
