"""A Java file's links."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from metaorch.code.links.base import BROKEN, Link, Project, Status
from metaorch.code.links.java.classes import Class, Classes, Meaning, Members, Missing
from metaorch.code.links.java.facts import Import, Use


class Resolver:
    def __init__(self, project: Project) -> None:
        self._classes = Classes(project)

    def links(self, path: str) -> list[Link]:
        facts = self._classes.files.get(path)
        if facts is None:
            return []
        links = [link for each in facts.imports for link in self._import(path, each)]
        links += (link for use in facts.uses for link in self._use(Class(path, use.owner), use))
        unique: dict[tuple[str, Status, bool], Link] = {}
        for link in links:
            link = replace(link, targets=tuple(each for each in dict.fromkeys(link.targets) if each != path))
            unique.setdefault((link.name, link.status, link.is_import), link)
        # A name that is found in one place in the file and not in another is more likely our mistake than theirs.
        found = {link.name for link in unique.values() if link.status == "resolved"}
        kept = (link for link in unique.values() if link.status not in BROKEN or link.name not in found)
        return sorted(kept, key=lambda link: link.line)

    def _import(self, path: str, each: Import) -> Iterator[Link]:
        classes, name = self._classes, each.name + ".*" * each.wildcard
        holder, _, last = each.name.rpartition(".") if each.static and not each.wildcard else (each.name, "", "")
        found, named = classes.absolute(path, holder)
        if each.wildcard and not each.static and not named and not holder.rpartition(".")[2][:1].isupper():
            # The edges go to the classes that the file goes on to use.
            if holder in classes.packages:
                yield Link(each.line, name, "resolved")
                return
            found = classes.absent(holder, "*")
            if any(f"/{holder.replace('.', '/')}/" in f"/{file}" for file in classes.unread):
                found = "unknown"
        elif last and isinstance(found, Class):
            members = classes.members(found, last) or classes.members(found, f"{last}(")
            if members or classes.nested(found, last):
                yield Link(each.line, name, "resolved", tuple(one.file for one in named), symbol=last)
                return
            is_vague = classes.may_have(found, last) or classes.may_have(found, f"{last}(")
            found = "unknown" if is_vague else Missing(last, holder=found)
        yield self._link(path, each.line, name, found, named, sure=True)

    def _link(self, path: str, line: int, name: str, found: Meaning, named: list[Class], *, sure: bool = False) -> Link:
        targets, symbol = tuple(each.file for each in named), name.rpartition(".")[2].strip("*")
        if isinstance(found, Class):
            return Link(line, name, "resolved", targets, symbol=symbol)
        if not isinstance(found, Missing):
            return Link(line, name, found, targets)
        if found.holder:
            message = f"`{found.holder.name}` in {found.holder.file} has no `{found.name}`"
            return Link(line, name, "missing_name", targets, True, symbol, (found.holder.file,), message, not sure)
        classes, folder = self._classes, found.package.replace(".", "/")
        own = classes.files[path].package
        source = posixpath.dirname(path).removesuffix(own.replace(".", "/"))
        file = "" if found.name == "*" else f"{found.name}.java"
        roots = dict.fromkeys((source, source.replace("src/test/", "src/main/")))
        wanted = tuple(posixpath.join(root, folder, file) for root in roots)
        message = f"no file declares {'the package ' * (not file)}`{f'{found.package}.{found.name}'.strip('.*')}`"
        is_ours = found.package in classes.packages or found.package.startswith(classes.root)
        sure = sure and is_ours and classes.build.is_sealed(found.package)
        return Link(line, name, "missing_module", (), True, symbol, wanted, message, not sure)

    def _use(self, at: Class, use: Use) -> Iterator[Link]:
        classes, steps = self._classes, list(use.steps)
        found: Meaning
        depth = use.type.count("[")
        if use.type:
            name = use.type.rstrip("[]")
            found, named = classes.type(at, name)
            if not isinstance(found, str) or named:
                yield self._link(at.file, use.line, name, found, named)
        elif steps[0] == "@Override":
            yield from self._overridden(at, use.line, steps[1])
            return
        elif steps[0] in ("this", "super"):
            found = at if steps.pop(0) == "this" else self._superclass(at)
        elif holder := self._holder(at, steps[0]):
            found = holder
        else:
            name = steps[0]
            found = "unknown" if "(" in name else classes.simple(at, name)
            is_member = "(" in name or len(steps) == 1 or (name.isupper() and not isinstance(found, Class))
            if is_member or (not name[:1].isupper() and not isinstance(found, Class)):
                count = next((i for i, step in enumerate(steps) if not step.isidentifier()), len(steps))
                found, rest = classes.top(at.file, steps[:count]) if count > 1 else ("unknown", [])
                name = ".".join(steps[: count - len(rest)])
                if isinstance(found, str):
                    yield from self._lost(at, use) if found == "unknown" else ()
                    return
            del steps[: name.count(".") + 1]
            if not isinstance(found, str):
                yield self._link(at.file, use.line, name, found, [found] if isinstance(found, Class) else [])
        yield from self._steps(at, use.line, found, depth, steps)

    def _overridden(self, at: Class, line: int, step: str) -> Iterator[Link]:
        classes, name = self._classes, step.partition("(")[0]
        members = classes.members(at, _key(step))
        label, files = f"@Override {_label(at, step)}", tuple(each.file for each, _ in members if each != at)
        if files:
            yield Link(line, label, "resolved", files, False, name)
        elif not classes.may_have(at, _key(step)) and name not in classes.declared(at).members:
            files, message = tuple(each.file for each in classes.ancestry(at)[0][1:]), f"`{name}` overrides nothing"
            yield Link(line, label, "missing_name", files, False, name, files, message, True)

    def _superclass(self, at: Class) -> Meaning:
        supers = self._classes.declared(at).supers
        return self._classes.type(at.outer, supers[0])[0] if supers else "unknown"

    def _holder(self, at: Class, step: str) -> Class | None:
        """The class that gives an unqualified field or method."""
        classes = self._classes
        for each in classes.enclosing(at):
            if classes.members(each, _key(step)):
                return each
        sources = classes.static_sources(at.file, step.partition("(")[0])
        return next((each for each in sources if isinstance(each, Class) and classes.members(each, _key(step))), None)

    def _lost(self, at: Class, use: Use) -> Iterator[Link]:
        """An unqualified member that nothing gives. It goes by the name that it had when something did."""
        classes, step = self._classes, use.steps[0]
        name = step.partition("(")[0]
        sources = [*classes.enclosing(at), *classes.static_sources(at.file, name)]
        if any(not isinstance(each, Class) or classes.may_have(each, _key(step)) for each in sources):
            return
        if not any(each.name.endswith(f".{name}") for each in classes.files[at.file].imports):
            yield from (self._absent(use.line, each, step) for each in sources if isinstance(each, Class))

    def _steps(self, at: Class, line: int, found: Meaning, depth: int, steps: list[str]) -> Iterator[Link]:
        """Follows members for as long as declared types say where each leads."""
        classes = self._classes
        for step in steps:
            if not isinstance(found, Class) or step == "super" or (step == "[") != (depth > 0):
                return
            if step in ("[", "this"):
                depth -= step == "["
                continue
            name, _, count = step.partition("(")
            members = classes.members(found, _key(step))
            if not members and (inner := classes.nested(found, step)):
                yield Link(line, _label(found, step), "resolved", (inner.file,), symbol=step)
                found = inner
                continue
            fitting = [each for each in members if not count or each[1].takes(int(count))]
            if name == "new":
                yield from self._signature(line, fitting)
                continue
            if not fitting:
                if not classes.may_have(found, _key(step)):
                    yield self._absent(line, found, step, is_misfit=bool(members))
                return
            yield Link(line, _label(found, step), "resolved", (fitting[0][0].file,), False, name)
            yield from self._signature(line, fitting)
            owner, member = fitting[0]
            # An override may narrow the result, but overloads that differ leave it open.
            rivals = [other for _, other in fitting if other.parameters != member.parameters or not count]
            if not member.type or any(other.type != member.type for other in rivals):
                return
            found, depth = classes.type(owner, member.type.rstrip("[]"))[0], member.type.count("[")

    def _signature(self, line: int, fitting: Members) -> Iterator[Link]:
        """The compiled caller depends on the types in a member's signature, though its source never names them."""
        overloads: dict[tuple[str, ...], set[Meaning]] = {}
        for owner, member in fitting:
            written = (each.rstrip("[]") for each in (member.type, *member.parameters) if each)
            overloads.setdefault(member.parameters, {self._classes.type(owner, each)[0] for each in written})
        shared = set.intersection(*overloads.values()) if overloads else set()
        for each in sorted((each for each in shared if isinstance(each, Class)), key=lambda each: each.name):
            yield Link(line, f"{each.name} (implied)", "resolved", (each.file,))

    def _absent(self, line: int, holder: Class, step: str, *, is_misfit: bool = False) -> Link:
        name, _, count = step.partition("(")
        message = f"`{holder.name}` in {holder.file} has no `{name}`" + f" that takes {count} argument(s)" * is_misfit
        status: Status = "bad_call" if is_misfit else "missing_name"
        return Link(line, _label(holder, step), status, (holder.file,), False, name, (holder.file,), message, True)


def _key(step: str) -> str:
    return "".join(step.partition("(")[:2])


def _label(holder: Class, step: str) -> str:
    name, call, count = step.partition("(")
    owner = ".".join(word for word in holder.name.split(".") if not word.isdigit())
    return f"{owner}.{name}" + (f"({', '.join('_' * int(count or 0))})" if call else "")
