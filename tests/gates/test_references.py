import shutil

import pytest

from metaorch.code.index import Index
from metaorch.gates import contracts, references
from metaorch.host.git import Git

BASE = {"app/__init__.py": "", "app/lib.py": "def f(a): ...\n", "app/use.py": "from app.lib import f\nf(1)\n"}


class Repository:
    def __init__(self, folder):
        self.root = folder / "files"
        self.git = Git(folder)
        self.git("init", "-q")
        self.index = Index(self.git, folder / "cache", lambda path: path == "app/secret.py")

    def tree(self, files):
        shutil.rmtree(self.root, ignore_errors=True)
        for path, text in files.items():
            if text is not None:
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                (self.root / path).write_text(text)
        self.git(f"--work-tree={self.root}", "add", "--all")
        return self.git("write-tree")

    def introduced(self, before, change):
        trees = self.tree(BASE | before), self.tree(BASE | before | change)
        return [(each.path, each.line) for each in references.check(self.git, self.index, *trees)]


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


@pytest.mark.parametrize(("lib", "line"), [(None, 1), ("def g(a): ...", 1), ("def f(a, b): ...", 2)])
def test_a_break_is_reported_at_the_unchanged_file_that_uses_it(repository, lib, line):
    assert repository.introduced({}, {"app/lib.py": lib}) == [("app/use.py", line)]


def test_an_old_break_stays_old_when_it_shifts_or_moves(repository):
    old = "from app.lib import gone\n" + "".join(f"A{n} = {n}\n" for n in range(20))
    for change in (
        {"app/old.py": f"\n\n{old}"},
        {"app/old.py": None, "app/new.py": old},
        {"app/old.py": "", "app/split.py": "from app.lib import gone"},
    ):
        assert repository.introduced({"app/old.py": old}, change) == []
    assert repository.introduced({"app/old.py": old}, {"app/copy.py": old}) == [("app/copy.py", 1)]


def test_a_doubtful_link_counts_only_if_it_resolved_before(repository):
    typed = {"app/use.py": "if TYPE_CHECKING:\n  from app.lib import f"}
    assert repository.introduced(typed, {"app/lib.py": ""}) == [("app/use.py", 2)]
    assert repository.introduced({"app/lib.py": "", "app/use.py": ""}, typed) == []


def test_a_manifest_alone_can_break_an_import(repository):
    before = {"requirements.txt": "pyyaml", "app/config.py": "import yaml"}
    assert repository.introduced(before, {"requirements.txt": ""}) == [("app/config.py", 1)]


def test_a_package_that_was_already_used_undeclared_is_tolerated(repository):
    before = {"requirements.txt": "", "app/config.py": "import yaml"}
    assert repository.introduced(before, {"app/more.py": "import yaml\nimport numpy"}) == [("app/more.py", 2)]


def test_unread_files_and_samples_raise_no_alarm(repository):
    change = {"app/secret.py": "", "app/a.py": "from app.secret import KEY", "tests/fixtures/a.py": "import app.gone"}
    assert repository.introduced({}, change) == []


@pytest.mark.parametrize(
    ("entry", "symbol"),
    [
        ("blog/c.py: class Comment(id: int)", "Comment"),
        ("a.py: Store.add(x) -> None", "Store.add"),
        ("a.py: ONE", "ONE"),
        ("a.py: ONE: int = 1", "ONE"),
        ("a.py: @dataclass class Point", "Point"),
        ("a.py: `async def default_name()`", "default_name"),
        ("a.ts: export async function f(x)", "f"),
        ("a.ts: export interface Todo { id: number }", "Todo"),
        ("a.go: func (s *S) Do()", "S.Do"),
        ("a.go: type S struct", "S"),
        ("a.rs: pub(crate) fn run<T>(x: T)", "run"),
        ("A.java: public static List<String> names(int n)", "names"),
        ("A.java: public final class A extends B", "A"),
        ("GET /todos", None),
        ("a.py: GET /todos", None),
        ("a.py: helpers for parsing", None),
        ("a.py: function that adds (two numbers)", None),
        ("a.js: export default function App()", None),
        ("README.md: usage", None),
        ("../a.py: f", None),
    ],
)
def test_reading_a_contract(entry, symbol):
    assert contracts.parse(entry) == (symbol and (entry.partition(":")[0], symbol))


def test_contracts(repository):
    files = {
        "app/__init__.py": "from .lib import f",
        "app/store.py": "class Store:\n  def add(self): ...\n# remove\n",
        "app/lazy.py": "def __getattr__(name): ...",
        "a.ts": "export { f } from './b'\n// g\n",
        "all.ts": "export * from './a'",
    }
    met = ["app/__init__.py: f", "app/store.py: Store.add(x)", "app/store.py: add(x)", "app/lazy.py: x", "a.ts: f"]
    unmet = ["app/none.py: f", "app/store.py: Store.remove()", "app/lib.py: class Comment", "a.ts: function g()"]
    provides = [*met, "all.ts: f", "GET /todos", *unmet]
    found = contracts.check(repository.git, repository.index, repository.tree(BASE | files), provides)
    assert [each.message.split("`")[1] for each in found] == unmet
