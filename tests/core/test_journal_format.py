"""What an earlier release stored opens whole."""

import json
import sqlite3
from pathlib import Path

import msgspec
import pytest

from metaorch.core import events as ev
from metaorch.core.config import Config
from metaorch.core.errors import UserError
from metaorch.host.journal import Journal


@pytest.fixture
def stored(tmp_path):
    database = sqlite3.connect(tmp_path / "journal.db")
    database.executescript(Path(__file__).with_name("journal-v1.sql").read_text(encoding="utf-8"))
    yield database
    database.close()


def test_runs_of_format_1_stand_as_they_did(stored, tmp_path):
    journal = Journal(tmp_path)
    done, asking = map(journal.load, journal.runs())
    assert (done.status, done.request, bool(done.undone)) == ("succeeded", "Add a, b and c", True)
    assert {task.id: task.attempts for task in done.in_phase("landed")} == {"a": 2, "b": 1, "c": 1}
    assert done.decisions() == ["Which colour? red"]
    assert (asking.status, [each.text for each in asking.questions.values()]) == ("paused", ["Which size?"])
    assert Config.model_validate(asking.config).run.attempts == 2


def test_no_stored_field_is_dropped(stored):
    for kind, data in stored.execute("SELECT kind, data FROM events"):
        event = msgspec.json.decode(data, type=ev.KINDS[kind])
        assert json.loads(data).keys() <= msgspec.to_builtins(event).keys()


def test_a_newer_format_is_refused(stored, tmp_path):
    stored.execute("PRAGMA user_version = 99")
    with pytest.raises(UserError, match="newer metaorch"):
        Journal(tmp_path)
