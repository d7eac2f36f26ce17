"""That a runner's old failure hides nothing, and that its tests get what they would get in CI."""

import json
import shutil

import pytest

from metaorch.core.checks import CheckResult, Step, SuiteReport, objections, regressions
from metaorch.gates import chosen_tests


def messages(before, after):
    return [finding.message for finding in regressions(before, after)]


def test_checks_are_told_nothing_about_colours(repo):
    checker = repo.checker(test='echo "$CI/${NO_COLOR-unset}/${TERM-unset}"')
    assert repo.check(checker, {}).steps[0].output.strip() == "true/unset/unset"


def test_every_suite_of_a_chain_runs(repo):
    checker = repo.checker(test="cd a && python -m pytest -q && cd ../b && python -m pytest -q")
    files = {"a/test_x.py": "def test_it(): assert 0", "b/test_x.py": "def test_it(): pass"}
    base = repo.check(checker, files)
    assert base.summary == "1 passed, 1 failed" and base.steps[0].failed
    after = repo.check(checker, files | {"b/test_x.py": "def test_it(): assert 0"})
    assert messages(base, after) == ["1 newly failing: test_x::test_it #2"]


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_every_line_of_a_make_target_runs(repo):
    checker, files = repo.checker(), {"Makefile": "test:\n\tsh a\n\tsh b\n", "a": "exit 1", "b": ""}
    base = repo.check(checker, files)
    assert not messages(base, repo.check(checker, files | {"c": ""}))
    assert messages(base, repo.check(checker, files | {"b": "exit 1"}))


@pytest.mark.skipif(not shutil.which("ctest"), reason="needs CMake")
def test_ctest_is_compared_test_by_test(repo):
    lists = (
        "cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\noption(P_BUILD_TESTS tests OFF)\nif(P_BUILD_TESTS)\n"
    )
    lists += "enable_testing()\nadd_test(old false)\nadd_test(good sh ${CMAKE_SOURCE_DIR}/good)\nendif()\n"
    checker, files = repo.checker(), {"CMakeLists.txt": lists, "good": ""}
    base = repo.check(checker, files)
    assert base.summary.startswith("1 passed, 1 failed")
    [finding] = regressions(base, repo.check(checker, files | {"good": "echo it differs; exit 1"}))
    assert finding.message == "1 newly failing: good" and "it differs" in finding.evidence


@pytest.mark.trial
@pytest.mark.parametrize("version", ["6", "11"])
def test_mocha_is_compared_test_by_test(repo, version):
    manifest = json.dumps({"scripts": {"test": "mocha --bail -R dot"}, "devDependencies": {"mocha": version}})
    tests = "describe('sum', () => { it('old', () => { throw Error() }); it('good', () => {}); it('later') })"
    checker, files = repo.checker(), {"package.json": manifest, "test/a.js": tests}
    base = repo.check(checker, files)
    assert base.summary == "1 passed, 1 failed, 1 skipped"
    after = repo.check(checker, files | {"test/a.js": tests.replace("{})", "{ throw Error() })")})
    assert messages(base, after) == ["1 newly failing: test/a.js::sum > good"]


@pytest.mark.parametrize("name", ["t::doc[README.md:{}]", "docs.md::line:{},column:1", "t::example[L{}]"])
def test_a_failure_whose_line_number_moved_is_not_new(name):
    def verdict(failing, passing):
        outcomes = {name.format(n): "failed" for n in failing} | {name.format(n): "passed" for n in passing}
        return CheckResult((Step("", "tests", "t", 1, report=SuiteReport(outcomes)),))

    base = verdict([8], [10, 30])
    assert not messages(base, verdict([10], [12, 32])) and not messages(base, verdict([12], [2, 14, 34]))
    assert messages(base, verdict([10, 12], [32])) and messages(base, verdict([32], [10, 12]))


def test_a_formatters_count_is_no_new_objection():
    def verdict(output):
        return CheckResult((Step("", "black", "black --check .", 1, output, complaints=objections(output)),))

    base = verdict("would reformat ./errors.py\n\nOh no!\n1 file would be reformatted, 1 file would be left unchanged.")
    same = "would reformat ./errors.py\n\nOh no!\n1 file would be reformatted, 2 files would be left unchanged."
    assert not messages(base, verdict(same)) and messages(base, verdict(f"would reformat ./a.py\n{same}"))


def test_a_new_lint_complaint_is_named_with_its_place_and_without_the_old_ones():
    def result(output):
        return CheckResult((Step("", "ruff", "ruff check .", 1, "", complaints=objections(output)),))

    old = "I001 Import block is un-sorted\n --> cli.py:1:1\n  |\n\nB006 Mutable default\n --> cli.py:{}:9\n"
    assert not regressions(result(old.format(20)), result(old.format(25)))
    [finding] = regressions(result(old.format(20)), result(old.format(25) + "F401 Unused\n --> cli.py:3:8\n"))
    assert finding.evidence.splitlines()[1:] == ["F401 Unused --> cli.py:3:8"]


def test_a_suite_that_could_not_start_had_no_passing_test_to_break(repo):
    checker = repo.checker(test="sh test.sh")
    tests = "def test_one(): pass\ndef test_two(): assert 0"
    files = {"test.sh": "python -m pytest", "conftest.py": "raise NotImplementedError", "test_x.py": tests}
    stuck, started = repo.check(checker, files), repo.check(checker, files | {"conftest.py": ""})
    assert started.summary == "1 passed, 1 failed"
    assert not messages(stuck, started) and not chosen_tests.new_failures(stuck, started)
    assert messages(started, stuck)
