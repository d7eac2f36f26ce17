import pytest

from tests.support.trees import broken, graph

PYPROJECT = '[project]\nname = "app"\ndependencies = [{}]\n'
LIB = {"app/__init__.py": "", "app/lib.py": "def f(a, b=1, *, c=2): ...\nONE = 1\n"}


def using(source, files=None):
    return broken(LIB | (files or {}) | {"app/use.py": source})


@pytest.mark.parametrize(
    ("importer", "source", "others", "expected"),
    [
        ("a/b/c.py", "from .. import d\nfrom .e import X", ["a/__init__.py", "a/d.py", "a/b/e.py"], "a/d.py a/b/e.py"),
        ("m.py", "from a import X", ["a/__init__.py"], "a/__init__.py"),
        ("m.py", "def f():\n  import a.b.c as c", ["a/__init__.py", "a/b/c.py"], "a/b/c.py"),
        ("tests/test_a.py", "import a, b", ["src/a/__init__.py", "tests/b.py"], "src/a/__init__.py tests/b.py"),
        ("one/app/m.py", "import app.n", ["one/app/n.py", "two/app/n.py"], "one/app/n.py"),
        ("libs/a/a/m.py", "import b", ["libs/b/b/__init__.py", "libs/b/setup.py"], "libs/b/b/__init__.py"),
        ("m.py", "from ns import x, y", ["p/ns/x.py", "q/ns/y.py"], "p/ns/x.py q/ns/y.py"),
        ("a/m.py", "import json, types", ["a/__init__.py", "a/json.py", "tools/types.py"], ""),
        ("a/m.py", "import sibling", ["a/__init__.py", "a/sibling.py"], "a/sibling.py"),
        ("m.py", "import a", ["a.py", "a/__init__.py"], "a/__init__.py"),
        ("m.py", "from fast import anything", ["fast.pyi"], "fast.pyi"),
        ("m.py", "\ufeffimport a\r\nfrom b import (\r\n  X,\r\n)\r\n", ["a.py", "b.py"], "a.py b.py"),
    ],
)
def test_edges(importer, source, others, expected):
    files = dict.fromkeys(others, "X = 1") | {importer: source}
    assert graph(files).imports(importer) == set(expected.split())
    assert broken(files) == {}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from app.gone import x\nx()", {"app.gone.x": "missing_module"}),
        ("import app.gone\napp.gone.f()", {"app.gone": "missing_module"}),
        ("from .lib import g\ng()", {".lib.g": "missing_name"}),
        ("from . import gone", {".gone": "missing_name"}),
        ("import app.lib\ndef h(): return app.lib.g.x", {"app.lib.g.x": "missing_name"}),
        ("from app import lib as l\nprint(f'{l.TWO}')", {"app.lib.TWO": "missing_name"}),
        ("from .lib import *\nf(ONE)\nprint(TWO)", {"TWO": "missing_name?"}),
        ("if TYPE_CHECKING:\n  from .lib import G", {".lib.G": "missing_name?"}),
        ("try:\n  from .lib import g\nexcept KeyError: ...", {".lib.g": "missing_name?"}),
        ("try:\n  from .gone import g\nexcept ImportError: ...\ng()", {}),
        ("with suppress(ImportError):\n  import app.gone", {}),
        ("if sys.platform == 'win32':\n  from . import windows\nelse:\n  from .lib import g", {}),
        ("from . import lib\nif hasattr(lib, 'g'): lib.g()", {}),
        ("from . import lib\nlib.g = 1\nlib.g\nlib.__file__", {".lib.g": "missing_name?"}),
        ("from . import lib\ndef h(lib): lib.g\n[lib.g for lib in []]\nlambda *lib: lib.g", {}),
        ("from . import lib\ndef h():\n  with x as (lib, y): lib.g\ndef i():\n  if lib := 1: lib.g", {}),
        ("from . import lib\ndef h():\n  global lib\n  lib = 1\nlib.g", {}),
        ("from . import lib\ndef h(x):\n  match x:\n    case [lib]: lib.g", {}),
    ],
)
def test_imports_and_uses(source, expected):
    assert using(source) == expected


@pytest.mark.parametrize(
    "files",
    [
        {"app/m.py": "def __getattr__(name): ..."},
        {"app/m.py": "for n in 'x': globals()[n] = 1"},
        {"app/m.py": "globals().update(x=1)"},
        {"app/m.py": "import sys\nsetattr(sys.modules[__name__], 'x', 1)"},
        {"app/m.py": "def set_up():\n  global x\n  x = 1"},
        {"app/m.py": "from os.path import *"},
        {"app/m.py": "from .n import *", "app/n.py": "from .m import *\nfrom .o import *", "app/o.py": "x = 1"},
        {"app/m.py": "from .lib import f as x"},
        {"app/m.py": "try:\n  a, (x, *b) = 1\nfinally: ..."},
        {"app/m.py": "type x[T] = list[T]"},
        {"app/m.py": "def broken(:"},
        {"app/m.pyx": ""},
        {"app/m.cpython-311-x86_64-linux-gnu.so": ""},
        {".gitignore": "/app/m.py\r\n"},
    ],
)
def test_a_name_that_is_there_or_may_be(files):
    assert using("from app.m import x", files) == {}


@pytest.mark.parametrize(
    "files",
    [
        {"app/m.py": "print(globals()['x'])\ndef f():\n  x = 1\nclass C:\n  x = 1"},
        {"app/m.py": "from .n import *", "app/n.py": "__all__ = ['y']\nx = y = 1"},
        {"app/m.py": "from .n import *", "app/n.py": "from .m import *"},
    ],
)
def test_a_name_that_is_not(files):
    assert using("from app.m import x", files) == {"app.m.x": "missing_name"}


def test_a_broken_re_export_is_reported_once_where_it_stands():
    files = {"app/__init__.py": "from . import gone\nfrom .lib import g"}
    assert using("from app import g", files) == {".gone": "missing_name", ".lib.g": "missing_name"}


CLASSES = """
from dataclasses import dataclass
class Base:
    def __init__(self, a): self.size = a
    def add(self, x): ...
    @classmethod
    def make(cls, x): ...
    @staticmethod
    def plain(x): ...
class Store(Base): ...
class Meta(Base, metaclass=M): ...
@dataclass(frozen=True)
class Point:
    x: int
    y: int = 0
@wrapped
def decorated(): ...
def loose(a, /, *rest, **more): ...
store = Store(1)
"""


@pytest.mark.parametrize(
    ("calls", "fits"),
    [
        ("f(1); f(1, 2, c=3); f(b=1, a=2); f(*x); f(**x); f(x for x in y); f(*x.y())", True),
        ("decorated(1); loose(1, 2, a=3); Meta(); Point(1); Point(y=1, x=2); Store(1).size(1)", True),
        ("Store(a=1).add(1); Store.make(1); Store.plain(1); store.plain(1); Store.add(store, 1)", True),
        ("with pytest.raises(TypeError): f()", True),
        *((call, False) for call in ("f()", "f(1, 2, 3)", "f(1, d=1)", "f(1, a=1)", "loose(a=1)", "Store()")),
        *((call, False) for call in ("Point()", "Point(1, z=1)", "store.add()", "s = Store(1)\ns.make(1, 2)")),
    ],
)
def test_calls(calls, fits):
    source = f"from .lib import f\nfrom .m import Store, Meta, Point, decorated, loose, store\n{calls}"
    assert list(using(source, {"app/m.py": CLASSES}).values()) == ([] if fits else ["bad_call"])


def test_a_call_that_a_stub_may_allow_is_doubtful():
    assert using("from .lib import f\nf()", {"app/lib.pyi": "def f(): ..."}) == {".lib.f()": "bad_call?"}


def test_a_missing_method_is_doubtful():
    assert using("from .m import store\nstore.gone()", {"app/m.py": CLASSES}) == {".m.store.gone": "missing_name?"}


@pytest.mark.parametrize(
    ("files", "module", "status"),
    [
        ({"pyproject.toml": PYPROJECT.format("")}, "yaml", "undeclared"),
        ({"pyproject.toml": PYPROJECT.format('"requests>=2"')}, "numpy", "undeclared"),
        ({"pyproject.toml": PYPROJECT.format('"PyYAML>=6"')}, "yaml", None),
        ({"pyproject.toml": PYPROJECT.format('"Flask[async]"')}, "markupsafe", None),
        ({"pyproject.toml": PYPROJECT.format('"python-slugify"')}, "slugify", None),
        ({"pyproject.toml": PYPROJECT.format('"odd-name"')}, "other", "undeclared?"),
        ({"pyproject.toml": '[tool.poetry.group.dev.dependencies]\nthing = {version = "1"}'}, "thing", None),
        ({"pyproject.toml": '[dependency-groups]\ndev = ["thing"]'}, "thing", None),
        ({"uv.lock": '[[package]]\nname = "thing"'}, "thing", None),
        ({"requirements/dev.txt": "\ufeffThing==1 # why\r\n"}, "thing", None),
        ({"setup.py": "setup(install_requires=['thing>1'])"}, "thing", None),
        ({"setup.cfg": "[options]\ninstall_requires =\n  thing"}, "thing", None),
        ({}, "requests", "undeclared?"),
        ({}, "nowhere", "undeclared"),
        ({}, "tomllib", None),
    ],
)
def test_third_party_imports(files, module, status):
    assert using(f"import {module}", files).get(module) == status


def test_a_folder_named_like_a_dependency_does_not_hide_it():
    files = {"requirements.txt": "alembic\ncelery", "alembic/env.py": "from alembic import op"}
    assert broken(files | {"web/celery.py": "", "web/tasks.py": "from celery import shared_task"}) == {}


def test_what_could_supply_a_broken_import():
    tree = graph(LIB | {"app/use.py": "from app.views import x\nfrom app.lib import g\nimport models"})
    module, name, top = (link.wanted for link in tree.links("app/use.py"))
    assert (module, name) == (("app/views.py", "app/views/"), ("app/lib.py",))
    assert {"models.py", "models/"} <= set(top)


def test_importers_and_what_a_change_affects():
    tree = graph({"a.py": "", "b.py": "import a", "c.py": "import b, c", "d.py": ""})
    assert (tree.importers("a.py"), tree.affected(["a.py"]), tree.imports("c.py")) == (
        {"b.py"},
        {"b.py", "c.py"},
        {"b.py"},
    )


@pytest.mark.parametrize(("conftest", "expected"), [("import pytest", "undeclared"), ("import uvicorn", "undeclared?")])
def test_tests_whose_packages_are_listed_elsewhere_are_doubted(conftest, expected):
    files = {"pyproject.toml": "[project]\nname = 'app'", "tests/conftest.py": conftest, "app.py": "import theirs"}
    found = broken(files | {"tests/test_app.py": "import trustme"})
    assert (found["trustme"], found["theirs"]) == (expected, "undeclared")
