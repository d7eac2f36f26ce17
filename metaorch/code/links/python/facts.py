"""What one Python file imports, uses and defines. Stored as JSON."""

from enum import IntEnum

from msgspec import Struct, field

CALLED = "()"  # a step: the result of calling what came before


class Guard(IntEnum):
    """How well prepared the code is for a failure at this place."""

    NONE = 0
    MAYBE = 1  # it may never run, or something may catch the error
    EXPECTED = 2


class Import(Struct, frozen=True, gc=False, array_like=True):
    line: int
    module: str  # with its leading dots
    name: str  # empty in `import a.b`
    guard: Guard
    deferred: bool  # inside a function


class Ref(Struct, frozen=True, gc=False, array_like=True, tag=0):
    """A value that is reached from a module; from the file itself if `module` is empty."""

    module: str
    steps: tuple[str, ...] = ()


class Call(Struct, frozen=True, gc=False, array_like=True):
    positional: int
    keywords: tuple[str, ...]


class Use(Struct, frozen=True, gc=False, array_like=True):
    line: int
    ref: Ref
    call: Call | None  # None also where arguments are unpacked
    guard: Guard


class Function(Struct, frozen=True, gc=False, array_like=True, tag=1):
    positional: tuple[str, ...]
    positional_only: int
    keyword_only: tuple[str, ...]
    required: tuple[str, ...]
    more_positional: bool = False
    more_keywords: bool = False
    kind: str = ""  # or staticmethod or classmethod


class Class(Struct, frozen=True, gc=False, array_like=True, tag=2):
    members: dict[str, Function | None]
    bases: tuple[Ref, ...]
    open: bool  # it may have members, or a way of being called, that we cannot see


Binding = Ref | Function | Class | None  # None: bound, but to what cannot be told


class Facts(Struct, frozen=True, gc=False, omit_defaults=True):
    imports: tuple[Import, ...] = ()
    uses: tuple[Use, ...] = ()
    names: dict[str, Binding] = field(default_factory=dict)
    exported: tuple[str, ...] | None = None  # __all__, where it is a plain list
    patched: tuple[str, ...] = ()  # attributes that it sets on what it imports
    open: bool = False  # it may have names that we cannot see
    redirects: bool = False  # it changes how modules are found
    script: bool = False
