"""Which changes need proof, and which mutants they get. Nothing here runs a project's tests."""

import pytest

from metaorch.core.checks import CheckResult, Step, SuiteReport
from metaorch.gates import undefined_names
from metaorch.gates.proof import edits, mutants, outcomes, purpose
from metaorch.gates.proof.changes import Change
from metaorch.gates.proof.probes import Probes
from metaorch.host.git import Entry, Git


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    repository = Git(tmp_path_factory.mktemp("repository"))
    repository("init", "-q")
    return repository


def tree(git, files):
    blobs = {path: git("hash-object", "-w", "--stdin", stdin=text.encode()) for path, text in files.items()}
    return git.edit_tree(git("mktree"), {path: Entry("100644", blob, 0) for path, blob in blobs.items()})


def change(git, path, old, new):
    return Change(git, tree(git, {path: old} if old else {}), tree(git, {path: new}))


def faults(found):
    chosen = mutants.candidates(found.files)
    assert all(map(mutants.parses, chosen))
    return [mutant.message.removeprefix("No test fails when ").removesuffix(".") for mutant in chosen]


PY = "def f(a):\n    if a:\n        raise ValueError('no')\n    return g(a, 'x')\n"
TS = "function f(a) {\n  return g(a);\n}\n"


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", PY, PY.replace("(a):", "(a: int) -> str:")),
        ("a.py", PY, PY.replace("    if", '    """Why."""\n    # How.\n    log.info("got %s", a + 1)\n    if')),
        ("a.py", PY, PY.replace("'no'", "'a must be empty'")),
        ("a.py", PY, PY.replace("(a, 'x')", '(\n        a,\n        "x",\n    )').replace("\n", "\r\n")),
        ("a.py", PY, f"\ufeffimport os\n__version__ = '2'\n{PY}if __name__ == '__main__':\n    f(1)\n"),
        ("a.ts", TS, "interface A { b: 1 }\ntype B = 2;\n" + TS.replace("(a) {", "(a: A): B {").replace("a);", "a!);")),
        ("a.js", TS, TS.replace("  return", "  console.log('here');\n  return")),
        ("a.go", "package a\n", "package a\n\n// A is a pair.\ntype A struct{ b, c int }\n"),
        ("a.rs", "fn f() {}\n", "fn f() {}\n#[cfg(test)]\nmod tests {\n    fn helper() -> u8 { 1 }\n}\n"),
        ("a.c", "int f() { return 1; }\n", "/* One. */\nint f()\n{\n  return 1;\n}\n"),
        ("README.md", "", "if a > 1"),
        ("vite.config.js", "", "export default { port: 1 };\n"),
    ],
)
def test_what_cannot_change_behaviour_needs_no_proof(git, path, old, new):
    assert not change(git, path, old, new).files


def test_code_that_only_moved_needs_no_proof(git):
    assert not Change(git, tree(git, {"a.py": PY}), tree(git, {"b.py": PY})).files


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "def fee(n):\n    if n > 9: return n\n    return 5\n"),
        ("a.js", "const fee = (n) => (n > 9 ? n : 5);\n"),
        ("a.tsx", "export function fee(n: number) { if (n > 9) { return <b>{n}</b>; } return 5; }\n"),
        (
            "a.go",
            "package a\nfunc fee(n int) (int, error) {\n\tif n > 9 {\n\t\treturn n, nil\n\t}\n\treturn 5, nil\n}\n",
        ),
        ("a.rs", "fn fee(n: u8) -> u8 { if n > 9 { n } else { 5 } }\n"),
        ("A.java", "class A { int fee(int n) { if (n > 9) { return n; } return 5; } }\n"),
    ],
)
def test_a_new_function_gets_the_same_faults_in_every_language(git, path, source):
    found = faults(change(git, path, "", source))
    assert found[0] == "the body of `fee` is emptied"
    assert {"`>` becomes `>=`", "`9` becomes `10`", "`5` becomes `6`"} <= set(found)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("'x')", "'x').strip()", "this is put back to `return g(a, 'x')`"),
        ("if a:", "if a or b:", "this is put back to `if a:`"),
        ("g(", "h(", "this is put back to `return g(a, 'x')`"),
        ("    return", "    a.close()\n    return", "`a.close()` is left out"),
        ("'no')\n", "'no')\n        a.close()\n", "`a.close()` is left out"),
    ],
)
def test_a_small_edit_is_taken_back(git, old, new, fault):
    assert faults(change(git, "a.py", PY, PY.replace(old, new)))[0] == fault


def test_a_new_entry_of_a_table_is_left_out(git):
    assert faults(change(git, "a.py", "T = [\n    A,\n]\n", "T = [\n    A,\n    (B, C),\n]\n")) == [
        "`(B, C)` is left out"
    ]


def test_a_computed_global_is_dropped_and_settings_are_left_alone(git):
    assert faults(change(git, "a.py", "", "WORDS = load(PATH)\n")) == ["`load(PATH)` becomes `None`"]
    assert faults(change(git, "shop/settings.py", "", "DEBUG = False\n")) == []


def test_equivalent_and_tuning_mutants_are_not_made(git):
    source = "def f(a, b):\n    if a > b:\n        a = b\n    return get(a, timeout=30)\n"
    assert not [fault for fault in faults(change(git, "a.py", "", source)) if "becomes" in fault]


def test_a_statement_is_tuning_by_what_it_does_and_not_by_the_names_in_it(git):
    found = faults(change(git, "a.py", PY, PY.replace("    return", "    time.sleep(a)\n    cache[a] = a\n    return")))
    assert [fault for fault in found if "left out" in fault] == ["`cache[a] = a` is left out"]


def test_a_name_that_only_gained_quotes_is_not_a_new_constant(git):
    assert faults(change(git, "a.py", "T = dict(a=1)\n", "T = {'a': 1}\n")) == []


@pytest.mark.parametrize(
    ("subjects", "expected"),
    [
        (["fix(cart): keep the order"], "behaviour"),
        (["cart: Allow an empty one", "Tidy the cart"], "behaviour"),
        (["Rename fee", "perf: sort once"], "refactoring"),
        (["Rename fee", ""], "unknown"),
        (["Simplify the cart and fix its total"], "unknown"),
        (["Fix the type hints"], "unknown"),
        ([], "unknown"),
    ],
)
def test_subject_lines_say_what_a_change_is_for(subjects, expected):
    assert purpose.of(subjects) == expected


def test_probes_leave_python_as_it_behaves(git):
    source = (
        '"""Top."""\nfrom __future__ import annotations\n\n\nclass A:\n    def f(self, n):\n        "Doc."\n'
        "        if n: return 1\n        for x in (2,):\n            return x\n"
    )
    found = change(git, "a.py", "", source)
    probed, emptied = {}, {}
    exec(Probes(found).files()["a.py"], probed)
    exec(edits.applied(found.files[0].new, mutants.candidates(found.files)[0].edits), emptied)
    assert (probed["__doc__"], probed["A"].f.__doc__, probed["A"]().f(1), probed["A"]().f(0)) == ("Top.", "Doc.", 1, 2)
    assert emptied["A"]().f(1) is None


def ran(code=0, output="", report=None, **more):
    return CheckResult((Step("", "tests", "test", code, output, report=report, **more),))


PASSING = SuiteReport({"t": "passed"})


@pytest.mark.parametrize(
    ("usual", "result", "kind"),
    [
        (PASSING, ran(1, report=SuiteReport({"t": "failed"})), "noticed"),
        (PASSING, ran(1, report=SuiteReport(complete=False), timed_out=True), "noticed"),
        (PASSING, ran(1, report=SuiteReport({"t": "failed"}, {"t": "ImportError: no f"})), "broken"),
        (PASSING, ran(1, report=SuiteReport({"module": "unloadable"})), "broken"),
        (PASSING, ran(1, "coverage is below 100%", PASSING), "unnoticed"),
        (SuiteReport({"t": "passed", "u": "failed"}), ran(1, report=SuiteReport({"u": "failed"})), "unnoticed"),
        (None, ran(2, "a.c:3:1: error: expected ';'"), "broken"),
        (None, ran(2, "demo: a.c:3: main: Assertion `x' failed."), "noticed"),
    ],
)
def test_only_a_failure_of_behaviour_counts(usual, result, kind):
    assert outcomes.of(result, ran(report=usual)).kind == kind


@pytest.mark.parametrize(
    ("old", "new", "names"),
    [
        ({}, {"a.py": "def f():\n    return totl\n"}, ["totl"]),
        ({"a.py": "import os\nos.sep\n"}, {"a.py": "os.sep\n"}, ["os"]),
        ({"b.py": "_('old')\n"}, {"a.py": "_('new')\n"}, []),
        ({}, {"a.py": "from b import *\nanything\n"}, []),
        (
            {},
            {"a.mjs": "export const f = ({ a, b: [c] }, d = 1) => <Row x={fetch(a, c, d, totl)} />;\n"},
            ["Row", "totl"],
        ),
        ({}, {"a.js": "import d, { a as b } from 'x';\ntry { b(d, <p />) } catch (e) { new ResizeObserver(e) }\n"}, []),
        ({}, {"a.js": "shared();\n", "b.js": "function shared() {}\n"}, []),
        ({}, {"a.js": "new Chart();\n", "i.html": '<script src="https://cdn.example/chart.js"></script>'}, []),
        ({}, {"a.js": "/* global jQ */\nif (typeof Other !== 'undefined') Other(jQ);\n"}, []),
        ({}, {"a.js": "async function f(g) { return g ? await (0, g)(1) : gone; }\n"}, ["gone"]),
        ({}, {"a.py": "from compat import Literal\ndef f(a: Literal['auto'], b: 'f8[:, :]'): pass\n"}, []),
        ({}, {"a.py": "def f(a: 'Gone'):\n    return Gone, f'{lost}'\n"}, ["Gone", "lost"]),
        ({}, {"a.py": "def f(xs):\n    at: int\n    for x in xs:\n        x and print(at)\n        at = x\n"}, []),
        ({}, {"a.py": "def f(xs):\n    for x in xs:\n        x and print(at)\n        at, gone.b = x\n"}, ["gone"]),
        ({}, {"a.py": "column: list\nreveal_type(column.pop())\n"}, []),
        ({}, {"a.py": "class Item:\n    price: int\n    def total(self):\n        return price\n"}, ["price"]),
        ({}, {"a.py": "def f():\n    at: int\ndef g():\n    return at\n"}, ["at"]),
    ],
)
def test_only_new_undefined_names_are_refused(git, old, new, names):
    before, after = tree(git, old), tree(git, old | new)
    findings = undefined_names.check(git, git.changes(before, after), before, after)
    assert [finding.message.split("`")[1] for finding in findings] == names
