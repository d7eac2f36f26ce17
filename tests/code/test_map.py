import random

from metaorch.core.text import tokens
from tests.code.test_index import snapshot_of
from tests.support.trees import graph


def order(text):
    return [line for line in text.splitlines() if not line.startswith(" ")]


def test_rank_flows_from_the_task_along_imports():
    files = {f"app/m{n}.py": f"def thing{n}(): ..." for n in range(30)}
    files["api/orders.py"] = "from zone.store import save\ndef place(): ..."
    files["zone/store.py"] = "from zone.wire import send\ndef save(): ..."
    files["zone/wire.py"] = "def send(): ..."
    snapshot, chain = snapshot_of(files), ["api/orders.py", "zone/store.py", "zone/wire.py"]
    assert "zone/store.py" not in snapshot.map(60, ["api/orders.py"])
    assert order(snapshot.map(60, ["api/orders.py"], graph=graph(files)))[:3] == chain
    assert order(snapshot.map(60, ["api/new.py"], "Place orders", graph(files)))[:3] == chain


def test_private_helpers_and_tests_are_shown_only_in_focus():
    snapshot = snapshot_of(
        {
            "a.py": "class A:\n def __init__(s): ...\n def _slow(s): ...\nclass _Inner:\n def run(s): ...\n",
            "tests/test_a.py": "def make_a(): ...\ndef test_it(): ...\nclass TestA:\n def setUp(s): ...\n",
            "B.java": "class B { private void hide() {} public void show() {} }",
            "c.rs": "fn helper() {}\npub fn offered() {}",
        }
    )
    text = snapshot.map(500)
    assert all(name in text for name in ("__init__", "make_a", "show", "offered"))
    assert not any(name in text for name in ("_slow", "_Inner", "run", "test_it", "setUp", "hide", "helper"))
    assert "_slow" in snapshot.map(500, focus_text="Speed up A._slow")
    assert "test_it" in snapshot.map(500, ["tests/test_a.py"])


def test_a_ranked_map_fits_and_ignores_the_order_of_the_files():
    rng = random.Random(0)
    files = {f"m{n}.py": f"import m{rng.randrange(60)}, m{rng.randrange(9)}\ndef größe{n}(): ..." for n in range(60)}
    backwards = dict(reversed(files.items()))
    for budget in (0, 7, 50, 400):
        one, other = (snapshot_of(each).map(budget, ["m30.py"], "größe", graph(each)) for each in (files, backwards))
        assert one == other and tokens(one) <= budget and (one or budget < 50)
