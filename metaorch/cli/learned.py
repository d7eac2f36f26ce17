"""lessons, skills, agents and experience."""

import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from metaorch.agents import catalogue
from metaorch.cli.exits import print_json
from metaorch.core.config import Config
from metaorch.core.errors import UserError
from metaorch.core.text import nearest
from metaorch.host import folders, settings
from metaorch.host.folders import Folders, shipped, user_config
from metaorch.learning import lessons, memory, registry, skills, store
from metaorch.learning.items import LIVE, RESTORED, ROLLED_BACK, Item
from metaorch.learning.lifecycle import retire
from metaorch.learning.memory import Memory
from metaorch.llm.embeddings import embedder
from metaorch.ui import learned_view, text
from metaorch.ui.learned_view import Row

_KINDS = {"lessons": ("lesson",), "skills": ("skill", "tool"), "agents": ("role", "template")}
_LISTED = 20


def _open() -> tuple[Folders, Config, Memory]:
    found = folders.require(Path.cwd())
    config = settings.load(found, {})
    vectors = config.embeddings
    embed = embedder(vectors.name, vectors.api_base, vectors.api_key_env) if vectors else None
    # With learning off, what was learned before can still be looked at.
    learning = config.learning.model_copy(update={"enabled": True})
    return found, config, memory.of_repository(found, learning, embed, vectors.name if vectors else "")


def experience(query: str | None, as_lines: bool) -> None:
    *_, known = _open()
    tasks = known.similar(query) if query else known.store.recent(-1)[::-1] if as_lines else known.store.recent(_LISTED)
    if not as_lines:
        learned_view.experience(text.console(), tasks[:_LISTED])
        return
    for each in tasks:
        print(msgspec.json.encode(each).decode())


class Shelf:
    """One family of things: the learned ones, and beside them those that are shipped or the user's."""

    def __init__(self, family: str) -> None:
        self._family = family
        self._folders, self._config, known = _open()
        self._store = known.store
        self._versions: dict[str, list[Item]] = {}
        for item in self._store.items():
            if item.kind in _KINDS[family]:
                self._versions.setdefault(item.ref, []).append(item)
        off, recent = self._store.disabled(), self._store.recent()
        rows = {ref: _learned(versions, self._config) for ref, versions in self._versions.items()}
        self._rows = [
            replace(
                row,
                status="disabled" if ref in off and (row.version or family == "skills") else row.status,
                record=registry.record(registry.of(ref, recent)),
            )
            for ref, row in (rows | {row.ref: row for row in self._given()}).items()
        ]

    def list(self, as_json: bool) -> None:
        if as_json:
            print_json({self._family: [_document(row) for row in self._rows]})
        else:
            learned_view.listing(text.console(), self._family, self._rows)

    def show(self, name: str, as_json: bool) -> None:
        row = self._find(name)
        versions = self._versions.get(row.ref, [])
        if as_json:
            print_json(_document(row) | {"files": row.files, "versions": msgspec.to_builtins(versions)})
        else:
            learned_view.details(text.console(), row, versions)

    def diff(self, name: str) -> None:
        *earlier, newest = self._versions[self._own(name).ref]
        print(text.clean(learned_view.diff(earlier[-1] if earlier else None, newest)))

    def rollback(self, name: str) -> None:
        *earlier, current = self._with_status(name, (*LIVE, "pending"), "is in use")
        if current.status == "pending":
            self._store.update(current, status="retired", reason=ROLLED_BACK)
            print(f"Version {current.version} of {name} is turned down.")
            return
        retire(self._store, current, ROLLED_BACK)
        live = [item for item in earlier if item.status in LIVE]
        print(f"Version {live[-1].version} of {name} is in use again." if live else f"{name} is no longer used.")

    def approve(self, name: str) -> None:
        item = self._with_status(name, ("pending",), "awaits approval")[-1]
        self._admit(item, "you approved it")
        print(f"Version {item.version} of {name} is approved.")

    def switch(self, name: str, *, on: bool) -> None:
        row = self._find(name) if self._family == "skills" else self._own(name)
        if not self._folders.state.exists():
            self._folders.state.mkdir()
            self._store = store.Store(self._folders.state)
        if on and row.version and not any(item.status in LIVE for item in self._versions[row.ref]):
            self._admit(self._with_status(name, ("retired",), "can be brought back")[-1], RESTORED)
        self._store.switch(row.ref, on=on)
        print(f"{name} is {'in use' if on else 'no longer used'}.")

    def edit(self, name: str, words: str) -> None:
        row, now = self._own(name), time.time()
        if not (words := words.encode(errors="replace").decode().strip()):
            raise UserError("The text is empty.", f"To remove it: metaorch lessons remove {name}")
        current = self._versions[row.ref][(row.version or 1) - 1]
        mine = structs.replace(current, text=words, status="active", reason="", origin="user", made=now)
        self._store.switch(row.ref, on=True)
        print(f"Lesson {name} is now at version {self._store.add(mine).version}.")

    def export(self, name: str) -> None:
        item, home = self._with_status(name, LIVE, "is in use")[-1], self._folders.root / ".metaorch"
        for path, content in item.files.items():
            if not (home / path).resolve().is_relative_to(self._folders.root.resolve()):
                raise UserError(f"{home / path} is behind a link to a place outside the repository.")
            if (home / path).exists() and (home / path).read_bytes() != content.encode():
                raise UserError(f"{home / path} exists, with other content.", "Move it away first.")
        memory.write(home, item.files)
        print(*(f"Wrote .metaorch/{text.clean(path)}" for path in item.files), "Commit it to share it.", sep="\n")

    def _admit(self, item: Item, reason: str) -> None:
        status = "active" if item.kind == "lesson" else "probation"
        self._store.update(item, status=status, reason=reason, since=time.time())

    def _find(self, name: str) -> Row:
        if row := next((row for row in self._rows if name in (row.name, row.ref)), None):
            return row
        close = nearest(name, (row.name for row in self._rows))
        raise UserError(f"There is no {self._family[:-1]} {name!r}{close}.", f"List them with: metaorch {self._family}")

    def _own(self, name: str) -> Row:
        if not (row := self._find(name)).version:
            hint = "Only learned things have versions. One of your own is changed or removed in its file."
            raise UserError(f"The {name} in use was not learned: its origin is {row.origin}.", hint)
        return row

    def _with_status(self, name: str, wanted: tuple[str, ...], what: str) -> tuple[Item, ...]:
        if found := tuple(item for item in self._versions[self._own(name).ref] if item.status in wanted):
            return found
        raise UserError(f"No version of {name} {what}.", f"See: metaorch {self._family} show {name}")

    def _given(self) -> Iterator[Row]:
        if self._family == "lessons":
            return
        team = catalogue.load(self._config, self._folders, [], set())
        if self._family == "skills":
            for skill in team.skills.values():
                kind, files = "tool" if skill.scripts else "skill", {skills.MANIFEST: skill.body}
                yield Row(kind, skill.name, skill.description, skill.origin, files=files, can=(*skill.scripts,))
            return
        for role in team.roles.values():
            # Settings for a learned role do not make it the user's.
            if (origin := self._origin(f"roles/{role.name}.md")) or f"role/{role.name}" not in self._versions:
                can, files = (*role.tools, *role.mcp), {f"{role.name}.md": role.prompt}
                yield Row("role", role.name, role.description, origin or "config", files=files, can=can)
        for each in team.templates.values():
            origin, can = self._origin(f"templates/{each.name}"), (*each.manifest.parameters,)
            yield Row("template", each.name, each.description, origin, files=dict(each.files), can=can)

    def _origin(self, path: str) -> str:
        built_in = shipped("prompts") if path.startswith("roles/") else shipped("templates").parent
        places = {"repository": self._folders.root / ".metaorch", "user": user_config(), "built-in": built_in}
        return next((origin for origin, folder in places.items() if (folder / path).exists()), "")


def _learned(versions: list[Item], config: Config) -> Row:
    item = next((each for each in reversed(versions) if each.status in LIVE), versions[-1])
    waiting = f"version {versions[-1].version} awaits approval" if versions[-1].status == "pending" else ""
    origin = item.origin if item.kind == "lesson" else f"learned ({item.origin})"
    scripts = tuple(path.split("/", 2)[2] for path in item.files if item.kind == "tool" and "/scripts/" in path)
    reason = waiting or item.reason or (lessons.unfit(item.text, config.learning) if item.kind == "lesson" else "")
    return Row(item.kind, item.name, item.text, origin, item.version, item.status, reason, item.files, scripts)


def _document(row: Row) -> dict[str, Any]:
    names = ("name", "kind", "text", "origin", "version", "status", "reason")
    return {name: getattr(row, name) for name in names} | {"capabilities": row.can} | asdict(row.record)
