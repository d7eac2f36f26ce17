"""From a Rust syntax tree to its facts."""

import re
from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tree_sitter import Node

from metaorch.code.languages.base import children, text
from metaorch.code.languages.rust import RUST
from metaorch.code.links.rust import builtin, syntax
from metaorch.code.links.rust.facts import Facts, Impl, Item, Mod, Reference, Scope, Use
from metaorch.code.links.rust.syntax import Chain, name_of, path_of

_VALUES = ("function_item", "function_signature_item", "const_item", "static_item")
_TYPES = ("struct_item", "enum_item", "union_item", "trait_item", "type_item")
_IMPORTS = ("use_declaration", "extern_crate_declaration")
_ITEMS = {*_VALUES, *_TYPES, *_IMPORTS, "mod_item", "macro_definition", "foreign_mod_item"}
_PATHS = ("scoped_identifier", "scoped_type_identifier", "type_identifier", "identifier")
_BINDERS = ("closure_expression", "for_expression", "if_expression", "while_expression", "match_arm", "block")
_SKIPPED = {"line_comment", "block_comment", "attribute_item", "inner_attribute_item", "visibility_modifier"}
_SKIPPED |= {"lifetime", "label", "string_literal"}


@dataclass(frozen=True)
class _Place:
    scope: int
    names: ChainMap[str, Chain | None]  # variables and type parameters, and how to find the type of each
    soft: bool = False
    lines: int = 0  # above the text being read, when that is a macro's input
    quoted: bool = False

    def inner(self) -> "_Place":
        return replace(self, names=self.names.new_child())


def extract(root: Node, source: bytes) -> Facts:
    reader = _Reader()
    reader.facts.damaged = syntax.is_damaged(root)
    try:
        reader.statements(root, _Place(0, ChainMap()))
    except RecursionError:
        reader.facts.damaged = True
    return reader.facts


def _is_positional(member: Node) -> bool:
    return bool(member.parent and member.parent.type == "ordered_field_declaration_list")


class _Reader:
    def __init__(self) -> None:
        self.facts = Facts([Scope()])
        self._seen: set[tuple[int, Chain]] = set()

    def statements(self, body: Node, at: _Place) -> None:
        for node, attributes in syntax.attributed(body):
            here = replace(at, soft=True) if any(map(syntax.is_conditional, attributes)) else at
            if node.type == "inner_attribute_item":
                at = replace(at, soft=at.soft or syntax.is_conditional(text(node)))
            elif node.type == "macro_invocation" and body.type != "block":
                self._item_macro(node, here)
            elif node.type == "expression_statement" and node.children[0].type == "macro_invocation":
                self._item_macro(node.children[0], here)
            elif node.type == "macro_invocation" and node.children[-1].children[0].type == "{":
                self._item_macro(node, here)
            elif node.type in _ITEMS or node.type == "impl_item":
                self._item(node, attributes, here)
            else:
                self._code(node, here)

    def _item(self, node: Node, attributes: list[str], at: _Place) -> None:
        scope, name, body = self.facts.scopes[at.scope], name_of(node), node.child_by_field_name("body")
        line = at.lines + node.start_point[0] + 1
        public = at.quoted or node.children[0].type == "visibility_modifier"
        expanded = [each for each in attributes if syntax.runs_a_macro(each)]
        if expanded:
            scope.invoked.add("#")
            scope.words |= syntax.words(" ".join(expanded))
        if node.type == "mod_item":
            inner = self._scope(None) if body else None
            scope.mods.append(Mod(line, name, public, at.soft, syntax.module_paths(attributes), inner))
            if body and inner:
                self.facts.scopes[inner].invoked |= {"include"} if expanded else set()
                self.statements(body, replace(at, scope=inner, names=ChainMap()))
        elif node.type == "use_declaration":
            for leaf, path, alias in syntax.use_tree(node.child_by_field_name("argument")):
                scope.uses.append(Use(at.lines + leaf.start_point[0] + 1, path, alias, public, at.soft))
        elif node.type == "extern_crate_declaration":
            scope.uses.append(Use(line, name, name_of(node, "alias") or name, public, at.soft, extern=True))
            self.facts.macro_use |= any("macro_use" in each for each in attributes)
        elif node.type == "macro_definition":
            scope.items.setdefault(name, []).append(Item("macro", True))
            self.facts.macros.setdefault(name, set()).update(syntax.words(text(node)))
            for token, path in syntax.token_paths(node):
                if path.startswith("$crate::"):
                    self._refer(token, (path[1:],), replace(at, soft=True))
        elif node.type == "foreign_mod_item":
            self.statements(body or node, at)
        else:
            self._definition(node, public, expanded, at)

    def _definition(self, node: Node, public: bool, macros: list[str], at: _Place) -> None:
        scope, name = self.facts.scopes[at.scope], name_of(node)
        at = replace(at, names=ChainMap(syntax.type_parameters(node)), soft=at.soft or bool(macros))
        # A derive can add impls, but unlike other macros it cannot add a field or a variant.
        derives = [each for each in macros if syntax.derived(each)]
        expanded = derives != macros
        traits = ["#"] * bool(derives) + ["Deref"] * any("Deref" in each for each in derives)
        scope.impls += (Impl(name, each, {}, False) for each in traits)
        if node.type in _VALUES:
            scope.items.setdefault(name, []).append(Item("value", public))
            scope.results[name] = syntax.type_of(node.child_by_field_name("return_type"), at.names)
        else:
            if name:
                item = Item("trait" if node.type == "trait_item" else "type", public)
                scope.items.setdefault(name, []).append(
                    Item("open", public) if expanded or node.type == "type_item" else item
                )
            own = name or syntax.type_of(node.child_by_field_name("type"), at.names, through=False)
            at.names["Self"] = at.names["self"] = (own,) if own and node.type != "trait_item" else None
            members = [each for each in children(node, "body") if each.type not in _SKIPPED]
            is_open = expanded or any(each.type in ("macro_invocation", "expression_statement") for each in members)
            trait = path_of(node.child_by_field_name("trait"))
            scope.impls.append(Impl(own, trait, dict(self._members(members, at)), is_open))
            for member in filter(name_of, members):
                self._refer(member, (trait, f"={name_of(member)}"), at)
        self._parts(node, at)

    def _members(self, members: list[Node], at: _Place) -> Iterator[tuple[str, str]]:
        for index, node in enumerate(each for each in members if _is_positional(each)):
            yield f".{index}", syntax.type_of(node, at.names)
        for node in (each for each in members if not _is_positional(each)):
            names = at.names.new_child(syntax.type_parameters(node))
            given = node.child_by_field_name("return_type") or node.child_by_field_name("type")
            if name := name_of(node):
                yield ("." if node.type == "field_declaration" else "") + name, syntax.type_of(given, names)

    def _item_macro(self, node: Node, at: _Place) -> None:
        name = path_of(node.child_by_field_name("macro")).rpartition("::")[2]
        if name not in builtin.EXPRESSION_MACROS:
            scope = self.facts.scopes[at.scope]
            scope.invoked.add(name)
            scope.words |= syntax.words(text(node.children[-1]))
        self._macro(node, at, items=name not in builtin.EXPRESSION_MACROS)

    def _macro(self, node: Node, at: _Place, *, items: bool = False) -> None:
        path, tokens = path_of(node.child_by_field_name("macro")), node.children[-1]
        name = path.rpartition("::")[2]
        self._refer(node, (f"{path}!",), at)
        if name.startswith("include") and (file := re.fullmatch(r'.\s*"([^"\\]+)"[\s,]*.', text(tokens))):
            self.facts.includes.append((at.lines + node.start_point[0] + 1, file[1]))
        if "quote" in name or name == "stringify":
            return
        at = replace(at, soft=True)
        if name in builtin.EXPRESSION_MACROS:
            call = RUST.parse(b"f(" + (tokens.text or b"")[1:-1] + b");")
            if not call.has_error:
                arguments = children(call.children[0].children[0], "arguments")
                for argument in arguments:
                    value = argument.child_by_field_name("right") if argument.type == "assignment_expression" else None
                    self._code(value or argument, replace(at, lines=at.lines + tokens.start_point[0]))
                return
        if not (items and self._quoted_items(tokens, at)):
            for token, each in syntax.token_paths(tokens):
                if "::" in each and not each.startswith("$") and each.partition("::")[0] not in at.names:
                    self._refer(token, (each,), at)

    def _quoted_items(self, tokens: Node, at: _Place) -> bool:
        """Reads the items that a macro like cfg_if! is given, as if they stood in its place."""
        source = (tokens.text or b"")[1:-1]
        if not re.search(rb"\b(?:mod|use|fn|struct|enum|type|trait|impl|const|static|crate|macro_rules)\b", source):
            return False
        root = RUST.parse(source)
        if not root.has_error and not source.lstrip().startswith(b"if"):
            self.statements(root, replace(at, lines=at.lines + tokens.start_point[0], quoted=True))
            return True
        branches = [each for each in tokens.children if each.type == "token_tree" and each.children[0].type == "{"]
        return bool(re.match(rb"(?:\s|//.*)*(?:if\b|.*=>)", source)) and bool(
            [each for each in branches if self._quoted_items(each, at)]
        )

    def _code(self, node: Node, at: _Place) -> None:
        kind = node.type
        if kind in _SKIPPED:
            return
        if kind == "macro_invocation":
            self._macro(node, at)
        elif kind == "block":
            at = at.inner()
            if any(each.type in _ITEMS or syntax.may_define(each) for each in node.named_children):
                at = replace(at, scope=self._scope(at.scope))
            self.statements(node, at)
        elif kind in _PATHS or kind in ("call_expression", "field_expression", *syntax.FIELD_LABELS):
            if chain := syntax.chain(node, at.names):
                self._refer(node, chain, at)
            if kind not in _PATHS:
                self._parts(node, at)
            elif node.child_count and "<" in text(node):
                self._code(node.children[0], at)
        elif kind == "closure_parameters":
            for each in node.named_children:
                at.names.update({} if each.type == "parameter" else syntax.bindings(each))
                self._code(each, at)
        elif kind in _BINDERS:
            self._parts(node, at.inner())
        elif kind in _VALUES or kind == "associated_type":
            self._parts(node, replace(at, names=at.names.new_child(syntax.type_parameters(node))))
        elif kind == "match_pattern":
            match = node.parent and node.parent.parent and node.parent.parent.parent
            at.names.update(syntax.matched(node.children[0], match and match.child_by_field_name("value"), at.names))
            self._parts(node, at)
        else:
            self._parts(node, at)

    def _parts(self, node: Node, at: _Place) -> None:
        """Everything in the node but the name that it declares. A pattern binds after its value is read."""
        name, pattern = node.child_by_field_name("name"), node.child_by_field_name("pattern")
        bound: dict[str, Chain | None] = {}
        if pattern and node.type != "match_arm":
            value = node.child_by_field_name("value") if node.type.startswith("let_") else None
            bound = syntax.matched(pattern, value, at.names)
            if pattern.type == "identifier" and node.type in ("let_declaration", "parameter"):
                bound[text(pattern)] = syntax.variable(node, at.names)
        body = node.child_by_field_name("body") if bound else None
        for each in node.named_children:
            if each == body:
                at.names.update(bound)
            if each == pattern and bound:
                self._code(each, replace(at, names=at.names.new_child(dict.fromkeys(bound))))
            elif each != name or node.type == "struct_expression":
                self._code(each, at)
        at.names.update(bound)

    def _refer(self, node: Node, chain: Chain, at: _Place) -> None:
        if chain[0] and (at.scope, chain) not in self._seen:
            self._seen.add((at.scope, chain))
            line = at.lines + (node.child_by_field_name("field") or node).start_point[0] + 1
            self.facts.scopes[at.scope].references.append(Reference(chain[0], chain[1:], line, at.soft))

    def _scope(self, outer: int | None) -> int:
        self.facts.scopes.append(Scope(outer))
        return len(self.facts.scopes) - 1
