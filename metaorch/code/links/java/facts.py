"""What one Java file says. A type is written as in the source, without type arguments; "" if it cannot be told."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Import:
    line: int
    name: str
    static: bool
    wildcard: bool


@dataclass(frozen=True)
class Member:
    type: str  # of a field, or of a method's result
    parameters: tuple[str, ...] = ()
    variadic: bool = False

    def takes(self, count: int) -> bool:
        return count >= len(self.parameters) - 1 if self.variadic else count == len(self.parameters)


@dataclass(frozen=True)
class Type:
    supers: tuple[str, ...]
    members: dict[str, list[Member]] = field(default_factory=dict)  # a method is "name(", a constructor "new("
    private: bool = False


@dataclass(frozen=True)
class Use:
    """A type, or an expression that starts from one or from a name: `a.B.c(1).d` is "" and a, B, c(1, d."""

    line: int
    owner: str  # the type that it stands in
    type: str
    steps: tuple[str, ...]  # a call carries its count of arguments; a method reference has none; "[" is an index


@dataclass
class Facts:
    package: str = ""
    imports: list[Import] = field(default_factory=list)
    types: dict[str, Type] = field(default_factory=dict)  # Outer.Inner; an anonymous class is Outer.1
    uses: list[Use] = field(default_factory=list)
    open: bool = False  # its types may have more members than we saw: Lombok, or a gap in the grammar
