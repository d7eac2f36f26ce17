"""Running metaorch or mini-swe-agent on one task, and reading what it claimed and spent."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import tomlkit
from uv import find_uv_bin

from benchmarks.tasks.exercise import IDENTITY, Exercise, git
from metaorch.host import folders

MINI = "mini-swe-agent==2.4.6"
_PATIENCE_S = 3600  # for one reply
_COMMAND_S = 300  # for one of mini-swe-agent's commands: its usual 30 would cut a test suite short on a busy machine


@dataclass(frozen=True)
class Model:
    name: str
    budget_usd: float
    api_base: str | None = None
    prices: tuple[float, float, float] | None = None  # dollars a million tokens: in, from the cache, out


@dataclass
class Spent:
    claimed_done: bool = False
    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0.0
    repairs: int = 0

    def add_call(self, input_tokens: int, cached_tokens: int, output_tokens: int, cost_usd: float | None) -> None:
        self.calls += 1
        self.input_tokens += input_tokens
        self.cached_tokens += cached_tokens
        self.output_tokens += output_tokens
        self.cost_usd += cost_usd or 0.0


def metaorch(exercise: Exercise, project: Path, model: Model, **tables: dict[str, Any]) -> Spent:
    """It finds and installs the project's checks itself. Work that it holds back is scored too."""
    settings: dict[str, Any] = {"name": model.name, "timeout_s": _PATIENCE_S}
    if model.api_base:
        settings |= {
            "api_base": model.api_base,
            "api_key_env": "RECORDER_KEY",
            "context_tokens": 200_000,
            "max_output_tokens": 16_000,
        }
    if model.prices:
        settings["usd_per_mtok"] = {"input": model.prices[0], "output": model.prices[2]}
    config = project.with_name("config.toml")
    config.write_text(tomlkit.dumps({"models": {"default": settings}} | tables))
    env = os.environ | IDENTITY | {"METAORCH_CONFIG": str(config), "RECORDER_KEY": "none"}
    command = [
        sys.executable,
        "-P",
        "-m",
        "metaorch",
        "build",
        exercise.task.request,
        "--yes",
        "--no-cache",
        "--events",
    ]
    command += ["--budget", str(model.budget_usd)]
    with project.with_name("events.jsonl").open("w") as out, project.with_name("output.log").open("w") as log:
        code = subprocess.run(
            command, cwd=project, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=log
        ).returncode
    spent = Spent(claimed_done=code == 0)
    for event in map(json.loads, project.with_name("events.jsonl").read_text().split("\n")[:-1]):
        data = event["data"]
        if event["kind"] == "CallAnswered":
            spent.add_call(data["input_tokens"], data["cached_tokens"], data["output_tokens"], data["cost_usd"])
        elif event["kind"] == "AttemptFailed":
            spent.repairs += 1
        elif event["kind"] == "TipMoved" and code:
            git(project, "checkout", "-q", "--detach", data["tip"])
    return spent


def install_mini(venv: Path) -> None:
    if not (venv / "bin/mini").exists():
        subprocess.run([find_uv_bin(), "venv", "-q", "--clear", "--python", sys.executable, venv], check=True)
        subprocess.run([find_uv_bin(), "pip", "install", "-q", "--compile", "-p", venv, MINI], check=True)


def mini(exercise: Exercise, project: Path, model: Model, venv: Path) -> Spent:
    """It is given the project's environment ready made, can write only to its own folder, and sees no solution."""
    home, steps = project.parent, project.with_name("steps.json")
    env = os.environ | IDENTITY | exercise.environment(project) | {"HOME": str(home), "TMPDIR": str(home)}
    env |= {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    if model.api_base:
        env |= {
            "OPENAI_API_BASE": model.api_base,
            "OPENAI_API_KEY": "none",
            "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
        }
    if model.prices:
        prices = {"input_cost_per_token": model.prices[0] / 1e6, "output_cost_per_token": model.prices[2] / 1e6}
        (registry := home / "prices.json").write_text(
            json.dumps({model.name: prices | {"litellm_provider": model.name.partition("/")[0]}})
        )
        env["LITELLM_MODEL_REGISTRY_PATH"] = str(registry)
    walls: list[str | Path] = ["bwrap", "--ro-bind", "/", "/", "--dev", "/dev"]
    # Beside its own environment are upstream's code and the other sides' work, and metaorch's cache has copies.
    for hidden in filter(Path.exists, (Path("/tmp"), venv.parent, folders.user_cache())):
        walls += ["--tmpfs", hidden]
    walls += [
        "--ro-bind",
        venv.resolve(),
        venv.resolve(),
        "--ro-bind",
        exercise.venv,
        exercise.venv,
        "--bind",
        home,
        home,
    ]
    options = [
        "-y",
        "--exit-immediately",
        "--agent-class",
        "default",
        "--cost-limit",
        str(model.budget_usd),
        "-o",
        steps,
    ]
    options += ["-c", "mini.yaml", "-c", f"environment.timeout={_COMMAND_S}"]
    # Its own libraries must not be looked for in the project.
    program = [venv.resolve() / "bin/python", "-E", "-P", venv.resolve() / "bin/mini"]
    with project.with_name("output.log").open("w") as log:
        command = [*walls, *program, "-m", model.name, *options, "-t", exercise.task.request]
        subprocess.run(command, cwd=project, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    trajectory = json.loads(steps.read_text())
    spent = Spent(claimed_done=trajectory["info"]["exit_status"] == "Submitted")
    for extra in (message.get("extra") or {} for message in trajectory["messages"]):
        if usage := extra.get("response", {}).get("usage"):
            cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            spent.add_call(usage["prompt_tokens"], cached, usage["completion_tokens"], extra.get("cost"))
    return spent


Side = Callable[[Exercise, Path, Model], Spent]


def all_sides(mini_venv: Path) -> dict[str, Side]:
    return {
        "metaorch": metaorch,
        "serial": partial(metaorch, run={"jobs": 1, "proof": "off"}),
        "mini": partial(mini, venv=mini_venv),
    }
