"""The harness that compares metaorch with a single agent."""

import shutil
from dataclasses import replace
from functools import partial

import pytest

from benchmarks.tasks import __main__ as command
from benchmarks.tasks import sides, trial
from benchmarks.tasks.exercise import Exercise, Score, Task
from tests.support.project import task, unit_test
from tests.support.server import finish, write

RIGHT = 'def double(x):\n    """Twice x."""\n    return x * 2\n'
TESTS = (
    unit_test("from calc.twice import double", "double(2) == 4")
    + "\n    def test_more(self):\n        assert double(3) == 6\n"
)


def test_a_wrong_solution_scores_lower_than_a_right_one(folder, server, monkeypatch):
    folder.init({"calc/twice.py": RIGHT, "tests/__init__.py": "", "tests/test_calc.py": TESTS})
    monkeypatch.setenv("XDG_CACHE_HOME", folder.env["XDG_CACHE_HOME"])
    monkeypatch.setenv("XDG_CONFIG_HOME", folder.env["XDG_CONFIG_HOME"])
    library = Task("calc", "library", "made/up", "HEAD", "Write it again.", package="calc")
    exercise = Exercise(library, folder.scratch / "tasks/calc", str(folder.root))
    model = sides.Model("openai/scripted", 1, server.url, (1, 0.1, 5))
    side = partial(sides.metaorch, run={"proof": "off", "review": False}, checks=folder.config["checks"])
    server.on("plan", {"tasks": [task("calc", "calc/twice.py")]})
    trials = {}
    for name, body in (("wrong", RIGHT.replace("* 2", "+ 2")), ("right", RIGHT)):
        server.work("calc", [write("calc/twice.py", body), finish()])
        trials[name] = trial.run(exercise, name, side, model, folder.scratch / name)

    wrong, right = trials.values()
    assert (
        "x * 2" not in server.seen("work")[0].text
        and "test_more" not in (exercise.start / "tests/test_calc.py").read_text()
    )
    assert (wrong.score.passed, wrong.false_done, right.score.passed, right.false_done) == (0, True, 1, False)
    assert "| calc | right | 1 of 1 | 0 | 2 | 200 |" in "\n".join(trial.table([wrong, right]))
    totals = [row for row in trial.table([wrong, right, replace(right, task="other")]) if "All" in row]
    assert len(totals) == 2 and all(" of 1" in row for row in totals)

    # Right for the hidden test, and wrong for the one that was in sight.
    shutil.copytree(exercise.start, solution := folder.scratch / "half")
    (solution / "calc/twice.py").write_text(RIGHT.replace("x * 2", "6"))
    assert exercise.score(solution) == Score(passed=1, hidden=1, broken=1)


def test_a_model_with_no_price_is_refused(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["tasks", "--model", "openai/made-up"])
    with pytest.raises(SystemExit):
        command.arguments()
    assert "pass --prices" in capsys.readouterr().err
