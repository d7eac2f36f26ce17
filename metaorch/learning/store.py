"""One SQLite file a repository, so that nothing learned in one can become a rule in another."""

import heapq
import itertools
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from metaorch.code.retrieval import terms
from metaorch.core.errors import UserError
from metaorch.learning import similarity
from metaorch.learning.experience import Experience
from metaorch.learning.items import LIVE, Item

FILE = "learning.db"
RECENT = 1000  # tasks; records, gaps and verdicts look no further back
_QUERY_TERMS, _QUERY_ROWS = 12, 5000
# The format version is the number of these that have been applied.
MIGRATIONS = (
    (
        "CREATE TABLE runs (run TEXT PRIMARY KEY, last_event INTEGER NOT NULL)",
        """CREATE TABLE experience (id INTEGER PRIMARY KEY, run TEXT NOT NULL, task TEXT NOT NULL, time REAL NOT NULL,
           data TEXT NOT NULL, UNIQUE (run, task))""",
        "CREATE INDEX experience_by_time ON experience (time)",
        "CREATE VIRTUAL TABLE search USING fts5 (terms)",
        "CREATE VIRTUAL TABLE vocabulary USING fts5vocab (search, row)",
        """CREATE TABLE vectors (model TEXT NOT NULL, id INTEGER NOT NULL, signs BLOB NOT NULL, PRIMARY KEY (id, model))
           WITHOUT ROWID""",
        "CREATE TABLE items (ref TEXT NOT NULL, version INTEGER NOT NULL, data TEXT NOT NULL, UNIQUE (ref, version))",
        "CREATE TABLE disabled (ref TEXT PRIMARY KEY)",
        "CREATE TABLE studied (key TEXT PRIMARY KEY)",
    ),
)
_EXPERIENCE, _ITEM = msgspec.json.Decoder(Experience), msgspec.json.Decoder(Item)


class Store:
    """Safe to use from several threads and processes."""

    def __init__(self, folder: Path | None) -> None:
        """With no folder it lives in memory."""
        self._lock = threading.RLock()
        self._place = place = folder / FILE if folder else ":memory:"
        self._db = sqlite3.connect(place, timeout=10, isolation_level=None, check_same_thread=False)
        self._rows("PRAGMA synchronous = NORMAL")
        if self._version() > len(MIGRATIONS):
            raise UserError(f"{place} was written by a newer metaorch.", "Upgrade metaorch.")
        if self._version() < len(MIGRATIONS):
            with suppress(sqlite3.OperationalError):  # another process is making the same switch
                self._db.execute("PRAGMA journal_mode = WAL")
            with self.transaction():
                for statements in MIGRATIONS[self._version() :]:
                    for statement in statements:
                        self._db.execute(statement)
                self._db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _version(self) -> int:
        return int(self._rows("PRAGMA user_version")[0][0])

    def _rows(self, query: str, *values: object) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(query, values).fetchall()
        except sqlite3.DatabaseError as error:
            hint = (
                "If it is damaged, move it away: experience and all feedback, even removed, come back from the journal."
            )
            raise UserError(f"{self._place} cannot be used: {error}.", hint) from None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock:
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield

    # --- experience

    def progress(self) -> dict[str, int]:
        """By run, the last event that has been taken in."""
        return dict(self._rows("SELECT run, last_event FROM runs"))

    def put_run(self, run: str, last_event: int, tasks: Iterable[Experience]) -> None:
        with self.transaction():
            for (number,) in self._rows("DELETE FROM experience WHERE run = ? RETURNING id", run):
                self._rows("DELETE FROM search WHERE rowid = ?", number)
                self._rows("DELETE FROM vectors WHERE id = ?", number)
            for each in tasks:
                insert = "INSERT INTO experience VALUES (NULL, ?, ?, ?, ?) RETURNING id"
                [(number,)] = self._rows(insert, run, each.task.id, each.time, msgspec.json.encode(each).decode())
                words = terms.of_text(f"{each.text}\n{each.complaints[:1000]}")
                self._rows("INSERT INTO search (rowid, terms) VALUES (?, ?)", number, words)
            self._rows("INSERT OR REPLACE INTO runs VALUES (?, ?)", run, last_event)

    def recent(self, count: int = RECENT) -> list[Experience]:
        """Newest first; with -1, all."""
        rows = self._rows("SELECT data FROM experience ORDER BY time DESC, id DESC LIMIT ?", count)
        return [_EXPERIENCE.decode(data) for (data,) in rows]

    def matching(self, text: str, count: int) -> list[Experience]:
        """Best first. Only the rarest words are looked up: common ones cost the most and tell the least."""
        wanted = terms.of_query(text)[:100]
        query = f"SELECT doc, term FROM vocabulary WHERE term IN ({', '.join('?' * len(wanted))})"
        known = sorted(self._rows(query, *wanted))[:_QUERY_TERMS]
        before = itertools.accumulate((rows for rows, _ in known), initial=0)
        if not (
            rare := " OR ".join(
                f'"{term}"' for (_, term), rows in zip(known, before, strict=False) if rows < _QUERY_ROWS
            )
        ):
            return []
        query = "SELECT rowid FROM search WHERE search MATCH ? ORDER BY bm25(search), rowid DESC LIMIT ?"
        return [self._experience(number) for (number,) in self._rows(query, rare, count)]

    def near(self, model: str, signs: bytes, count: int) -> list[tuple[float, Experience]]:
        wanted = int.from_bytes(signs)
        with self._lock:  # streamed: a list of them all sets off the garbage collector
            rows = self._db.execute("SELECT id, signs FROM vectors WHERE model = ?", (model,))
            best = heapq.nsmallest(count, (((wanted ^ int.from_bytes(bits)).bit_count(), -n) for n, bits in rows))
        return [(similarity.of_signs(apart, len(signs) * 8), self._experience(-n)) for apart, n in best]

    def without_vectors(self, model: str, count: int) -> dict[int, Experience]:
        if self._rows("SELECT count(*) FROM experience") == self._rows(
            "SELECT count(*) FROM vectors WHERE model = ?", model
        ):
            return {}
        query = "SELECT id FROM experience EXCEPT SELECT id FROM vectors WHERE model = ? ORDER BY id DESC LIMIT ?"
        return {number: self._experience(number) for (number,) in self._rows(query, model, count)}

    def put_vectors(self, model: str, vectors: Iterable[tuple[int, Sequence[float]]]) -> None:
        with self.transaction():
            for number, vector in vectors:
                self._rows("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", model, number, similarity.signs(vector))

    def _experience(self, number: int) -> Experience:
        return _EXPERIENCE.decode(self._rows("SELECT data FROM experience WHERE id = ?", number)[0][0])

    def study(self, key: str) -> bool:
        """Note that this repair or feedback has been learned from. False if it had been already."""
        return bool(self._rows("INSERT OR IGNORE INTO studied VALUES (?) RETURNING key", key))

    def studied(self, key: str) -> bool:
        return bool(self._rows("SELECT 1 FROM studied WHERE key = ?", key))

    # --- items

    def items(self) -> list[Item]:
        """Every version of everything, oldest first."""
        return [_ITEM.decode(data) for (data,) in self._rows("SELECT data FROM items ORDER BY rowid")]

    def versions(self, ref: str) -> list[Item]:
        rows = self._rows("SELECT data FROM items WHERE ref = ? ORDER BY version", ref)
        return [_ITEM.decode(data) for (data,) in rows]

    def live(self) -> list[Item]:
        """Of each thing that is not disabled, the newest version that is in use."""
        off = self.disabled()
        return list({item.ref: item for item in self.items() if item.status in LIVE and item.ref not in off}.values())

    def add(self, item: Item) -> Item:
        """As the next version. An item with no name gets the next number."""
        with self.transaction():
            if not item.name:
                [(count,)] = self._rows("SELECT count(DISTINCT ref) FROM items WHERE ref LIKE ?", f"{item.ref}%")
                item = structs.replace(item, name=str(count + 1))
            item = structs.replace(item, version=len(self.versions(item.ref)) + 1)
            self._rows("INSERT INTO items VALUES (?, ?, ?)", item.ref, item.version, _encoded(item))
        return item

    def update(self, item: Item, **changes: Any) -> Item:
        item = structs.replace(item, **changes)
        self._rows("UPDATE items SET data = ? WHERE ref = ? AND version = ?", _encoded(item), item.ref, item.version)
        return item

    def disabled(self) -> set[str]:
        return {ref for (ref,) in self._rows("SELECT ref FROM disabled")}

    def switch(self, ref: str, *, on: bool) -> None:
        self._rows("DELETE FROM disabled WHERE ref = ?" if on else "INSERT OR IGNORE INTO disabled VALUES (?)", ref)


def _encoded(item: Item) -> str:
    return msgspec.json.encode(item).decode()
