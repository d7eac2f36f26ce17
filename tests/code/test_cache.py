import pickle
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from metaorch.host.cache import Cache


def test_values_outlive_the_object_and_threads_share_it(tmp_path):
    cache = Cache(tmp_path)
    values = {str(n): {"n": [n, "é\ud800" * 100 * n]} for n in range(40)}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(cache.set, values, values.values()))
    assert Cache(tmp_path).get_many([*values, "absent"]) == values


def test_a_pickled_row_is_a_miss(tmp_path):
    Cache(tmp_path).set_many({"a": 1, "b": 2})
    with closing(sqlite3.connect(tmp_path / "cache.db")) as db, db:
        db.execute("UPDATE Cache SET mode = 4, value = ? WHERE key = 'a'", [pickle.dumps("3")])
    assert Cache(tmp_path).get_many("ab") == {"b": 2}


def test_a_damaged_or_unwritable_cache_is_a_miss(tmp_path):
    (tmp_path / "cache.db").write_bytes(b"not a database" * 100)
    for cache in (Cache(tmp_path), Cache(tmp_path / "cache.db" / "below")):
        cache.set("a", 1)
        assert cache.get("a") is None


def test_the_oldest_entries_make_room(tmp_path):
    cache = Cache(tmp_path, max_bytes=500_000)
    for n in range(100):
        cache.set(str(n), "x" * 20_000)
    kept = cache.get_many(map(str, range(100)))
    assert "0" not in kept and "99" in kept and len(kept) <= 25
