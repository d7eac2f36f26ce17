import asyncio
import json

import pytest

from metaorch.core.checks import CheckJob, regressions
from metaorch.core.errors import UserError


def node(**dependencies):
    return json.dumps({"scripts": {"test": "node --test"}, "dependencies": dependencies})


MONOREPO = {
    "README.md": "",
    "api/go.mod": "module api\nrequire lib v0.0.0\nreplace lib => ../lib\n",
    "api/Makefile": "test:",
    "api/testdata/go.mod": "",
    "cli/go.mod": "module cli\nreplace api => ../api\n",
    "lib/go.mod": "module lib",
    "ml/requirements.txt": "",
    "ml/test_a.py": "",
    "rust/Cargo.toml": "[workspace]\nmembers = ['a']",
    "rust/a/Cargo.toml": "",
    "site/package.json": node(ui="file:../ui"),
    "ui/package.json": node(),
    "examples/a/package.json": node(),
    "vendor/b/go.mod": "",
    "notes/requirements.txt": "",
}
ALL = {"api", "cli", "lib", "ml", "rust", "site", "ui"}


def folders(parts):
    return {part.path for part in parts}


def test_a_change_affects_its_part_and_those_that_depend_on_it(repo):
    checker, commit = repo.checker("none"), repo.commit(MONOREPO)
    parts = checker.parts(commit)
    order = [part.path for part in parts]
    assert sorted(order) == sorted(ALL) and order.index("ui") < order.index("site")
    for path, expected in {
        "lib/a.go": {"lib", "api", "cli"},
        "cli/a.go": {"cli"},
        "rust/a/src/lib.rs": {"rust"},
        "site/a.js": {"site", "ui"},  # which has to be installed and built
        "library/a.go": ALL,
    }.items():
        assert folders(checker.affected(parts, [path], commit)) == expected, path


def test_scope_and_configuration_choose_the_parts(repo):
    commit = repo.commit(MONOREPO)
    assert folders(repo.checker("none", ["api/internal", "./site/"]).parts(commit)) == {"api", "site", "ui"}
    off = {"setup": "", "build": "", "test": ""}
    paths = {"ml": off, "examples/a": {}}
    assert folders(repo.checker("none", paths=paths).parts(commit)) == ALL - {"ml"} | {"examples/a"}
    assert folders(repo.checker("none", test="./all").parts(commit)) == {""}
    with pytest.raises(UserError, match="--scope"):
        repo.checker("none", [".."])


def test_a_makefile_needs_the_parts_below_it(repo):
    checker, commit = repo.checker("none"), repo.commit({"Makefile": "test:", "web/package.json": node()})
    assert folders(checker.affected(checker.parts(commit), ["Makefile"], commit)) == {"", "web"}


def test_modules_of_a_go_workspace_depend_on_each_other(repo):
    checker = repo.checker("none")
    commit = repo.commit({"go.work": "use (\n./a\n./b\n)", "a/go.mod": "", "b/go.mod": "", "c/Makefile": "test:"})
    assert folders(checker.affected(checker.parts(commit), ["a/x.go"], commit)) == {"a", "b"}


def test_the_root_does_not_collect_the_tests_of_a_python_part(repo):
    commit = repo.commit({"test_a.py": "", "ml/requirements.txt": "", "ml/test_b.py": ""})
    tests = {part.path: part.test for part in repo.checker("none").parts(commit)}
    assert tests == {"": "python -m pytest -q --ignore=ml", "ml": "python -m pytest -q"}


def test_a_partial_verdict_is_completed_from_the_tip(repo):
    checker = repo.checker(paths={name: {"test": "grep good state"} for name in "abc"})
    tip = repo.check(checker, {"a/state": "good", "b/state": "good", "c/state": "good"})
    commit = repo.commit({"a/state": "bad", "b/state": "good"})
    parts = checker.parts(commit)
    partial = asyncio.run(checker.run(CheckJob(commit, checker.affected(parts, ["a/state"], commit), 60)))
    assert [step.part for step in partial.steps] == ["a"]
    whole = tip.updated(partial, parts, parts[:1])
    assert tip.updated(partial, parts, parts).steps == partial.steps  # b was run, and had nothing to run
    assert whole.steps == (partial.steps[0], tip.steps[1])
    assert [finding.path for finding in regressions(tip, whole)] == ["a", "c"]


def test_named_gates_blame_only_what_is_new(repo):
    checker = repo.checker(
        gates={"lint": "! grep -Hn TODO *.c", "style": "! grep -l '\t' *.c", "size": "test ! -e big"}
    )
    base = repo.check(checker, {"a.c": "TODO\t"})
    assert base.unrunnable is None and base.verification == "unverified"
    assert not regressions(base, repo.check(checker, {"a.c": "\n\nTODO\t", "b.c": ""}))
    found = regressions(base, repo.check(checker, {"a.c": "TODO\t", "b.c": "TODO\t", "big": ""}))
    assert [finding.gate for finding in found] == ["lint", "style", "size"]
    assert found[0].evidence.splitlines()[1] == "b.c:1:TODO"
    with pytest.raises(UserError, match="'build'"):
        repo.checker(gates={"build": "x"})
