"""One side on one task, and the table of all of them."""

import json
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from benchmarks.tasks import recorder
from benchmarks.tasks.exercise import Exercise, Score
from benchmarks.tasks.sides import Model, Side, Spent


@dataclass(frozen=True)
class Trial:
    task: str
    side: str
    score: Score
    spent: Spent
    seconds: float
    replayed: bool = False

    @property
    def false_done(self) -> bool:
        return self.spent.claimed_done and not self.score.right

    def save(self, folder: Path) -> None:
        (folder / "result.json").write_text(json.dumps(asdict(self)))

    @staticmethod
    def load(folder: Path) -> "Trial | None":
        if not (file := folder / "result.json").exists():
            return None
        data = json.loads(file.read_text())
        return Trial(**data | {"score": Score(**data["score"]), "spent": Spent(**data["spent"])})


def run(exercise: Exercise, name: str, side: Side, model: Model, folder: Path, key: str = "none") -> Trial:
    """With an `api_base`, the replies are recorded for `replay`."""
    folder.mkdir(parents=True, exist_ok=True)
    (replies := folder / "replies.jsonl").unlink(missing_ok=True)
    if model.api_base:
        with recorder.serving(recorder.recording(model.api_base, key, replies)) as url:
            spent, score, seconds = _attempt(exercise, side, replace(model, api_base=url), folder / "live")
    else:
        spent, score, seconds = _attempt(exercise, side, model, folder / "live")
    if model.prices:
        tokens = (spent.input_tokens - spent.cached_tokens, spent.cached_tokens, spent.output_tokens)
        spent.cost_usd = sum(count * price for count, price in zip(tokens, model.prices, strict=True)) / 1e6
    return Trial(exercise.task.name, name, score, spent, seconds)


def replay(exercise: Exercise, trial: Trial, side: Side, model: Model, folder: Path) -> Trial:
    """The trial with its time at a model's speed; or as it was, if the replay took another course."""
    with recorder.serving(recorder.replaying(folder / "replies.jsonl")) as url:
        spent, score, seconds = _attempt(exercise, side, replace(model, api_base=url), folder / "replay")
    same = (spent.claimed_done, spent.calls, score) == (trial.spent.claimed_done, trial.spent.calls, trial.score)
    return replace(trial, seconds=seconds, replayed=True) if same else trial


def _attempt(exercise: Exercise, side: Side, model: Model, folder: Path) -> tuple[Spent, Score, float]:
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(exercise.start, project := folder / "project", symlinks=True)
    began = time.monotonic()
    spent = side(exercise, project, model)
    seconds = time.monotonic() - began
    return spent, exercise.score(project), seconds


def table(trials: Sequence[Trial]) -> Iterator[str]:
    """The totals are of the tasks that every side has run."""
    yield '| Task | Side | Hidden tests | False "done" | Calls | Tokens in | Not cached | Tokens out | Cost | Seconds |'
    yield "|---|---|--:|--:|--:|--:|--:|--:|--:|--:|"
    for trial in trials:
        yield _row(trial.task, [trial])
    every_side = dict.fromkeys(trial.side for trial in trials)
    sides_of = Counter(trial.task for trial in trials)
    comparable = [trial for trial in trials if sides_of[trial.task] == len(every_side)]
    for side in every_side if comparable else ():
        yield _row("**All**", [trial for trial in comparable if trial.side == side])


def _row(title: str, trials: Sequence[Trial]) -> str:
    scores, spent = [trial.score for trial in trials], [trial.spent for trial in trials]
    broken = sum(score.broken for score in scores)
    cells = [
        title,
        trials[0].side,
        f"{sum(score.passed for score in scores)} of {sum(score.hidden for score in scores)}"
        + (f", {broken} broken" if broken else ""),
        sum(trial.false_done for trial in trials),
        sum(each.calls for each in spent),
        f"{sum(each.input_tokens for each in spent):,}",
        f"{sum(each.input_tokens - each.cached_tokens for each in spent):,}",
        f"{sum(each.output_tokens for each in spent):,}",
        f"${sum(each.cost_usd for each in spent):.2f}",
        f"{sum(trial.seconds for trial in trials):.0f}"
        + ("" if all(trial.replayed for trial in trials) else " (live)"),
    ]
    return f"| {' | '.join(map(str, cells))} |"
