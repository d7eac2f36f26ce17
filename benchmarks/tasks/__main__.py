"""The same model alone and with metaorch: `python -m benchmarks.tasks --model NAME`.

The sides are metaorch as it comes, `serial` (one job, proof off) and mini-swe-agent. Run it again with the same
--folder to go on: finished trials are kept. It needs git, bubblewrap and the model's usual key variable.
"""

import argparse
import os
import sys
from pathlib import Path

from benchmarks.tasks import sides, trial
from benchmarks.tasks.exercise import Exercise, catalogue
from benchmarks.tasks.trial import Trial
from metaorch.core.config import ModelConfig
from metaorch.llm import models


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tasks", description=__doc__)
    add = parser.add_argument
    add("--model", required=True)
    add("--budget", type=float, default=30, help="dollars for all the trials together")
    add("--trial-budget", type=float, default=5, help="dollars for one of them")
    add("--folder", type=Path, default=Path.home() / ".cache/metaorch-tasks", help="where results are kept")
    add("--task", action="append", choices=catalogue())
    add("--side", action="append", choices=sides.all_sides(Path()))
    add("--api-base", help="an OpenAI-compatible endpoint, with its key in OPENAI_API_KEY; its replies are recorded")
    add("--prices", type=float, nargs=3, metavar=("IN", "CACHED", "OUT"), help="dollars a million tokens")
    add("--replay", action="store_true", help="time the recorded trials again, at 80 tokens a second")
    add("--source", default="https://github.com/{owner}/{name}", help="where to clone from")
    given = parser.parse_args()
    if not given.prices and not models.describe(ModelConfig(name=given.model)).prices:
        parser.error(f"{given.model} has no known price, so --budget could not hold it; pass --prices")
    return given


def spent_so_far(folder: Path) -> float:
    """A trial that was cut short counts as all that it was allowed."""
    return sum(float(line) for file in folder.glob("*/*/charges") for line in file.read_text().split())


def main() -> None:
    given = arguments()
    root = given.folder.resolve()
    results = root / "trials" / given.model.replace("/", "-")
    every_side = sides.all_sides(root / "mini")
    tasks = [task for task in catalogue().values() if (task.name in given.task if given.task else not task.held_back)]
    trials = []
    for task, name in ((task, name) for task in tasks for name in given.side or every_side):
        exercise = Exercise(task, root / "tasks" / task.name, given.source)
        folder = results / task.name / name
        if name == "mini":
            sides.install_mini(root / "mini")
        model = sides.Model(given.model, given.trial_budget, given.api_base, given.prices)
        done = Trial.load(folder)
        if not done and not given.replay:
            if given.budget - spent_so_far(results) < given.trial_budget:
                print(f"Left out {task.name} for {name}: it could take the total past --budget.", file=sys.stderr)
                continue
            folder.mkdir(parents=True, exist_ok=True)
            with (folder / "charges").open("a", buffering=1) as charges:
                print(given.trial_budget, file=charges)
                done = trial.run(
                    exercise, name, every_side[name], model, folder, os.environ.get("OPENAI_API_KEY", "none")
                )
                print(done.spent.cost_usd - given.trial_budget, file=charges)
        elif done and given.replay and not done.replayed:
            done = trial.replay(exercise, done, every_side[name], model, folder)
        if done:
            done.save(folder)
            trials.append(done)
    print("\n".join(trial.table(trials)))


if __name__ == "__main__":
    main()
