"""A file's facts, from one walk over its syntax tree that follows Python's scopes."""

import builtins
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec import Struct
from tree_sitter import Node

from metaorch.code.languages import base
from metaorch.code.languages.base import text
from metaorch.code.links.python import calls, guards
from metaorch.code.links.python.facts import CALLED, Binding, Class, Facts, Function, Guard, Import, Ref, Use

_Guards = tuple[Guard, Guard]  # for imports, and for uses
_MAYBE = (Guard.MAYBE, Guard.MAYBE)
_PLAIN_BASES = re.compile(r"object|(?:\w+\.)?(?:ABC|Generic\[.*\])|metaclass *= *(?:abc\.)?ABCMeta", re.DOTALL)
_DATACLASS = re.compile(r"@(?:dataclasses\.)?dataclass(?:\((?:\s*(?:frozen|slots|order|eq|repr)=\w+,?)*\s*\))?")
_BY_NAME = re.compile(rb"""(hasattr|setattr|patch\.object)\(\s*[\w.]+,\s*["'](\w+)["']""")
_ALL = re.compile(r"""[\[(]?(?:\s|,|#.*|"\w+"|'\w+')++[\])]?""")
_LEAVES = {"future_import_statement", "comment", "integer", "true", "false", "none"}
_PATTERNS = {"pattern_list", "tuple_pattern", "list_pattern", "tuple", "list", "expression_list", "as_pattern_target"}
_PATTERNS |= {"list_splat_pattern", "list_splat", "parenthesized_expression"}


class _Chain(Struct, frozen=True):
    """`head.step.step`, whose head is looked up once every scope is complete."""

    scope: "_Scope"
    head: str
    steps: tuple[str, ...]


@dataclass(frozen=True)
class _ClassDraft:
    scope: "_Scope"
    bases: tuple[_Chain | None, ...]
    open: bool


_Draft = Ref | Function | _Chain | _ClassDraft | None


@dataclass(eq=False)
class _Scope:
    kind: str  # module, class, function or comprehension
    parent: "_Scope | None" = None
    names: dict[str, _Draft] = field(default_factory=dict)
    outer: dict[str, "_Scope"] = field(default_factory=dict)  # global and nonlocal names

    def bind(self, name: str, value: _Draft = None) -> None:
        """What is bound to two things may be either."""
        if name in self.outer:
            self.outer[name].names[name] = None
        else:
            self.names[name] = value if self.names.get(name, value) == value else None

    def owner(self, name: str) -> "_Scope":
        """Where the name is looked up: the module, if nowhere nearer."""
        scope = self
        while scope.parent and not (name in scope.names and (scope is self or scope.kind != "class")):
            scope = scope.parent
        return scope

    def around(self, *kinds: str) -> "_Scope | None":
        return self if self.kind in kinds else self.parent and self.parent.around(*kinds)


def extract(root: Node, source: bytes) -> Facts:
    return _Walk(source).facts(root)


class _Walk:
    def __init__(self, source: bytes) -> None:
        self.source = source
        self.module = self.scope = _Scope("module")
        self.guards: _Guards = (Guard.NONE, Guard.NONE)
        self.imports: list[Import] = []
        self.uses: list[tuple[_Chain, Node, Guard]] = []
        self.stores: list[_Chain] = []
        self.exported: tuple[str, ...] | None = None
        self.starred = self.script = False
        self.writes_names = guards.reaches_own_module(source)

    def facts(self, root: Node) -> Facts:
        self.visit(root)
        found = _BY_NAME.findall(self.source) if b"attr(" in self.source or b"patch." in self.source else []
        by_name = [(how, name.decode()) for how, name in found]
        patched = {chain.steps[-1] for chain in self.stores if self.ref(chain)}
        probed = {name for how, name in by_name if how == b"hasattr"}
        uses: dict[object, Use] = {}
        # Where the parse went wrong, so may have the scopes.
        for chain, node, guard in [] if root.has_error else self.uses:
            if (ref := self.ref(chain)) and (chain.steps or node.type == "call" or not ref.module):
                call = calls.arguments(node) if node.type == "call" else None
                guard = Guard.EXPECTED if probed.intersection(chain.steps) else guard
                if call or ref.module or len(ref.steps) > 1 or ref.steps[0] not in self.module.names:
                    uses.setdefault((ref, call, guard), Use(node.start_point[0] + 1, ref, call, guard))
        unsure = self.writes_names or root.has_error
        return Facts(
            tuple(self.imports),
            tuple(uses.values()),
            {name: None if unsure else self.binding(value) for name, value in self.module.names.items()},
            self.exported if self.source.count(b"__all__") == 1 else None,
            tuple(sorted(patched | {name for how, name in by_name if how != b"hasattr"})),
            unsure or "__getattr__" in self.module.names,
            guards.redirects(self.source),
            self.script,
        )

    def ref(self, chain: _Chain, depth: int = 0) -> Ref | None:
        owner = chain.scope.owner(chain.head)
        value = owner.names.get(chain.head)
        if isinstance(value, _Chain):
            value = self.ref(value, depth + 1) if depth < 8 else None
        if isinstance(value, Ref):
            return Ref(value.module, value.steps + chain.steps)
        from_star = self.starred and chain.head not in owner.names and not hasattr(builtins, chain.head)
        return Ref("", (chain.head, *chain.steps)) if owner is self.module and (value or from_star) else None

    def binding(self, value: _Draft) -> Binding:
        if isinstance(value, _Chain):
            return self.ref(value)
        if not isinstance(value, _ClassDraft):
            return value
        bases = [self.ref(chain) if chain else None for chain in value.bases]
        members = {name: each if isinstance(each, Function) else None for name, each in value.scope.names.items()}
        return Class(members, tuple(filter(None, bases)), value.open or None in bases)

    def visit(self, node: Node | None) -> None:
        if node is not None:
            _VISITORS.get(node.type, _Walk.descend)(self, node)

    def descend(self, node: Node) -> None:
        for child in node.named_children:
            kind = child.type
            if kind not in _LEAVES and (self.starred or kind != "identifier"):
                _VISITORS.get(kind, _Walk.descend)(self, child)

    def within(self, nodes: Iterable[Node | None], more: _Guards | None = None, scope: _Scope | None = None) -> None:
        before = self.scope, self.guards
        self.scope = scope or self.scope
        if more:
            self.guards = max(self.guards[0], more[0]), max(self.guards[1], more[1])
        for node in nodes:
            self.visit(node)
        self.scope, self.guards = before

    def chain(self, node: Node | None) -> _Chain | None:
        steps: list[str] = []
        while node is not None:
            kind = node.type
            if kind == "identifier":
                return _Chain(self.scope, self.text(node), tuple(steps[::-1]))
            if kind == "attribute":
                steps.append(self.text(node.child_by_field_name("attribute")))
                node = node.child_by_field_name("object")
            elif kind == "call":
                steps.append(CALLED)
                node = node.child_by_field_name("function")
            else:
                break
        return None

    def text(self, node: Node | None) -> str:
        """Quicker than asking the node."""
        return self.source[node.start_byte : node.end_byte].decode(errors="replace") if node else ""

    def target(self, node: Node | None, value: _Draft = None) -> None:
        if node is None:
            return
        if node.type == "identifier":
            self.scope.bind(self.text(node), value)
        elif node.type in _PATTERNS:
            for child in node.named_children:
                self.target(child)
        elif node.type != "attribute":
            self.visit(node)
        else:
            self.visit(node.child_by_field_name("object"))
            if chain := self.chain(node):
                self.stores.append(chain)
                if len(chain.steps) == 1 and (owner := self.scope.around("class")):
                    owner.names[chain.steps[0]] = None

    def on_import(self, node: Node) -> None:
        module = re.sub(r"[\s\\]", "", base.field(node, "module_name"))
        line, deferred = node.start_point[0] + 1, bool(self.scope.around("function"))
        if any(child.type == "wildcard_import" for child in node.named_children):
            self.starred = True
            self.imports.append(Import(line, module, "*", self.guards[0], deferred))
            names = self.module.names
            names |= {name: None for name, value in names.items() if not isinstance(value, Ref)}
        for each in node.children_by_field_name("name"):
            name, alias = re.sub(r"[\s\\]", "", base.field(each, "name") or text(each)), base.field(each, "alias")
            if module:
                self.imports.append(Import(each.start_point[0] + 1, module, name, self.guards[0], deferred))
                self.scope.bind(alias or name, Ref(module, (name,)))
            else:
                self.imports.append(Import(line, name, "", self.guards[0], deferred))
                top = name.partition(".")[0]
                self.scope.bind(alias or top, Ref(name if alias else top))

    def on_name(self, node: Node) -> None:
        if self.starred:
            self.uses.append((_Chain(self.scope, text(node), ()), node, self.guards[1]))

    def on_string(self, node: Node) -> None:
        if self.source.find(b"{", node.start_byte, node.end_byte) >= 0:
            self.within(child for child in node.named_children if child.type == "interpolation")

    def used(self, node: Node | None) -> _Chain | None:
        """Half of all dotted names start from the parameter `self`, which leads nowhere."""
        if node and self.source.startswith(b"self.", node.start_byte) and self.scope.names.get("self", "") is None:
            return None
        return self.chain(node)

    def on_attribute(self, node: Node) -> None:
        if chain := self.used(node):
            self.uses.append((chain, node, self.guards[1]))
        self.inner(node, chain)

    def on_call(self, node: Node) -> None:
        function = node.child_by_field_name("function")
        if chain := self.used(function):
            self.uses.append((chain, node, self.guards[1]))
            if not chain.steps and guards.makes_names(node, chain.head, self.scope is self.module):
                self.writes_names = True
        self.inner(function, chain)
        self.visit(node.child_by_field_name("arguments"))

    def inner(self, node: Node | None, chain: _Chain | None) -> None:
        """What a dotted name starts from, if that is more than a name."""
        if chain is None or CALLED in chain.steps:
            while node is not None and node.type == "attribute":
                node = node.child_by_field_name("object")
            self.visit(node)

    def on_statement(self, node: Node) -> None:
        if self.scope is self.module and node.named_child_count and guards.hands_over_module(node):
            self.writes_names = True
        self.descend(node)

    def on_assignment(self, node: Node) -> None:
        left, right = node.child_by_field_name("left"), node.child_by_field_name("right")
        self.visit(right)
        self.visit(node.child_by_field_name("type"))
        plain = node.type == "assignment" and self.scope.kind != "class"
        self.target(left, self.chain(right) if plain else None)
        if self.scope is self.module and text(left) == "__all__" and _ALL.fullmatch(listed := text(right)):
            self.exported = tuple(re.findall(r"\w+", re.sub("#.*", "", listed))) or None

    def on_loop(self, node: Node) -> None:
        left = node.child_by_field_name("left")
        self.target(left)
        self.within(child for child in node.named_children if child != left)

    def on_walrus(self, node: Node) -> None:
        (self.scope.around("function", "class") or self.module).bind(base.field(node, "name"))
        self.visit(node.child_by_field_name("value"))

    def on_targets(self, node: Node) -> None:
        for child in node.named_children:
            self.target(child)

    def on_alias(self, node: Node) -> None:
        self.scope.bind(base.field(node, "left").partition("[")[0].strip())
        self.within([node.child_by_field_name("right")], _MAYBE)

    def on_case(self, node: Node) -> None:
        for name in re.findall(r"(?<![\w.])\w+(?![\w.(=])", text(node)):
            self.scope.bind(name)

    def on_outer(self, node: Node) -> None:
        for name in map(text, node.named_children):
            if self.scope.parent:
                self.scope.outer[name] = self.module if node.type[0] == "g" else self.scope.parent.owner(name)

    def on_comprehension(self, node: Node) -> None:
        self.within(node.named_children, scope=_Scope("comprehension", self.scope))

    def on_decorated(self, node: Node) -> None:
        marks = [child for child in node.named_children if child.type == "decorator"]
        self.within(marks)
        if definition := node.child_by_field_name("definition"):
            visit = self.on_class if definition.type == "class_definition" else self.on_function
            visit(definition, " ".join(map(text, marks)))

    def on_function(self, node: Node, marks: str = "") -> None:
        scope = _Scope("function", self.scope)
        for parameter in base.children(node, "parameters"):
            scope.bind(calls.parameter_name(parameter).lstrip("*"))
            self.visit(parameter.child_by_field_name("value"))
            self.visit(parameter.child_by_field_name("type"))
        self.visit(node.child_by_field_name("return_type"))
        if name := base.field(node, "name"):
            known = marks in ("", "@staticmethod", "@classmethod") and self.scope.kind != "function"
            self.scope.bind(name, calls.signature(node, marks[1:]) if known else None)
        # A lambda is how a test hands over a call that has to fail.
        unsure = not name or re.search(r"skip|xfail|expectedFailure|raises", marks)
        self.within([node.child_by_field_name("body")], _MAYBE if unsure else None, scope)

    def on_class(self, node: Node, marks: str = "") -> None:
        scope = _Scope("class", self.scope)
        listed = base.children(node, "superclasses")
        self.within(listed)
        bases = [self.chain(each) for each in listed if not each.is_extra and not _PLAIN_BASES.fullmatch(text(each))]
        self.within([node.child_by_field_name("body")], scope=scope)
        is_dataclass = _DATACLASS.fullmatch(marks)
        if is_dataclass:
            scope.bind("__init__", None if bases else calls.generated_init(node))
        dynamic = guards.makes_members(self.source[node.start_byte : node.end_byte])
        draft = _ClassDraft(scope, tuple(bases), bool(dynamic or (marks and not is_dataclass)))
        self.scope.bind(base.field(node, "name"), draft)

    def on_if(self, node: Node) -> None:
        branches = [node, *node.children_by_field_name("alternative")]
        conditions = " ".join(base.field(each, "condition") for each in branches).strip()
        self.script |= conditions.startswith("__name__")
        self.within(node.named_children, guards.of_condition(conditions, bool(self.scope.around("function"))))

    def on_try(self, node: Node) -> None:
        handlers = [child for child in node.named_children if child.type.startswith("except")]
        caught = " ".join(sorted((text(each).partition(":")[0] + ":" for each in handlers), key=len))
        body = node.child_by_field_name("body")
        self.within([body], guards.of_handlers(caught) if handlers else None)
        others = (child for child in node.named_children if child != body)
        self.within(others, (Guard.MAYBE, Guard.NONE) if handlers else None)

    def on_with(self, node: Node) -> None:
        items = " ".join(text(child) for child in node.named_children if child.type == "with_clause")
        catches = re.search(r"(?i)suppress|raises|Error\b|patch", items)
        self.within(node.named_children, guards.of_handlers(items) if catches else None)


_VISITORS: dict[str, Callable[[_Walk, Node], None]] = {
    kind: visitor
    for kinds, visitor in {
        "import_statement import_from_statement": _Walk.on_import,
        "string": _Walk.on_string,
        "identifier": _Walk.on_name,
        "attribute": _Walk.on_attribute,
        "call": _Walk.on_call,
        "keyword_argument": lambda walk, node: walk.visit(node.child_by_field_name("value")),
        "type": lambda walk, node: walk.within(node.named_children, _MAYBE),  # often never evaluated
        "expression_statement": _Walk.on_statement,
        "assignment augmented_assignment": _Walk.on_assignment,
        "for_statement for_in_clause": _Walk.on_loop,
        "named_expression": _Walk.on_walrus,
        "as_pattern_target delete_statement": _Walk.on_targets,
        "type_alias_statement": _Walk.on_alias,
        "case_pattern": _Walk.on_case,
        "global_statement nonlocal_statement": _Walk.on_outer,
        "list_comprehension set_comprehension dictionary_comprehension generator_expression": _Walk.on_comprehension,
        "decorated_definition": _Walk.on_decorated,
        "function_definition lambda": _Walk.on_function,
        "class_definition": _Walk.on_class,
        "if_statement": _Walk.on_if,
        "try_statement": _Walk.on_try,
        "with_statement": _Walk.on_with,
    }.items()
    for kind in kinds.split()
}
