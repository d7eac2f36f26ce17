"""The full-text index.

BM25 depends on every row of the table, so the table is made to hold exactly the tree that is asked about, in the
transaction that asks. Trees of one repository differ in few files, so that is cheap.
"""

import math
import sqlite3
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from metaorch import __version__

_FORMAT = 1  # raise it when the same bytes give other passages or terms
_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, version TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS places (id INTEGER PRIMARY KEY, path TEXT NOT NULL, first INTEGER, last INTEGER)",
    "CREATE INDEX IF NOT EXISTS places_by_path ON places (path)",
    "CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(path, names, body, tokenize = 'porter unicode61')",
)
_MATCHES = """SELECT places.path, first, last, -bm25(words, 3, 3, 1) FROM words JOIN places ON id = words.rowid
              WHERE words MATCH ?"""
_MOST_TERMS = 48  # of a long query, the rarest

Place = tuple[str, int, int]  # a path, and a passage's first and last line
Row = tuple[Place, str, str, str]  # and the terms of its path, of the names that it defines, and of its text


@dataclass(frozen=True)
class Term:
    text: str
    rarity: float  # 1 for a term that one passage has, or none; towards 0 for one that all have
    strengths: Mapping[Place, float]  # BM25's factor for how often a passage has it


class Store:
    """Safe to share between threads and processes."""

    def __init__(self, folder: Path) -> None:
        self._file = folder / f"search-{_FORMAT}.db"
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None

    def look_up(
        self, terms: Sequence[str], blobs: Mapping[str, str], read: Callable[[list[str]], Iterable[Row]]
    ) -> list[Term]:
        """`blobs` is the tree, by path; `read` gives the rows of the paths that the index lacks."""

        def ask(db: sqlite3.Connection) -> list[Term]:
            db.execute("BEGIN IMMEDIATE")
            with db:
                _update(db, blobs, read)
                return _match(db, terms)

        with self._lock:
            try:
                self._db = self._db or self._open()
                return ask(self._db)
            except (OSError, sqlite3.DatabaseError) as error:
                # Busy, read-only or damaged: this process goes on in memory, and the next starts a damaged file anew.
                if self._db:
                    self._db.close()
                if getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    with suppress(OSError):
                        self._file.unlink()
                self._db = _connect(":memory:")
                return ask(self._db)

    def _open(self) -> sqlite3.Connection:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return _connect(self._file)


def _connect(file: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(file, timeout=30, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA synchronous = OFF")
    for statement in _SCHEMA:
        db.execute(statement)
    return db


def _update(db: sqlite3.Connection, blobs: Mapping[str, str], read: Callable[[list[str]], Iterable[Row]]) -> None:
    wanted = {(path, f"{__version__}/{blob}") for path, blob in blobs.items()}
    held = set(db.execute("SELECT path, version FROM files"))
    stale = [(path,) for path, _ in held - wanted]
    db.executemany("DELETE FROM words WHERE rowid IN (SELECT id FROM places WHERE path = ?)", stale)
    db.executemany("DELETE FROM places WHERE path = ?", stale)
    db.executemany("DELETE FROM files WHERE path = ?", stale)
    if new := sorted(wanted - held):
        db.executemany("INSERT INTO files VALUES (?, ?)", new)
        for place, *columns in read([path for path, _ in new]):
            row = db.execute("INSERT INTO places VALUES (NULL, ?, ?, ?)", place).lastrowid
            db.execute("INSERT INTO words (rowid, path, names, body) VALUES (?, ?, ?, ?)", (row, *columns))


def _match(db: sqlite3.Connection, terms: Sequence[str]) -> list[Term]:
    (total,) = db.execute("SELECT count(*) FROM places").fetchone()
    if not total:
        return []
    quoted = {term: '"{}"'.format(term.replace('"', '""')) for term in terms}
    counts = {
        term: db.execute("SELECT count(*) FROM words WHERE words MATCH ?", (quoted[term],)).fetchone()[0]
        for term in terms
    }
    present = sorted((term for term in terms if counts[term]), key=counts.__getitem__)[:_MOST_TERMS]
    found = [Term(term, 1, {}) for term in terms if not counts[term]]
    for term in present:
        # FTS5's own weight is nil for a term that half of the rows have, which in a small repository is most terms.
        theirs = math.log((total - counts[term] + 0.5) / (counts[term] + 0.5))
        theirs = theirs if theirs > 0 else 1e-6
        strengths = {(path, a, b): score / theirs for path, a, b, score in db.execute(_MATCHES, (quoted[term],))}
        found.append(Term(term, math.log(1 + total / counts[term]) / math.log(1 + total), strengths))
    return found
