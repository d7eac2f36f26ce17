"""Real coding agents from the registries, each planning, working and reviewing through its preset.

Each trial installs its agent, then runs itself again in a network namespace that has only a loopback, where the model
is scripted. TRIAL_INSTALLS names a folder in which to keep the installs between runs.
"""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from metaorch.host import process
from tests.trials import agent_server

PACKAGES = {
    "aider": ["aider-chat==0.86.2"],
    "opencode": ["opencode-ai@1.19.5", "@opencode-ai/plugin@1.19.3"],
    "claude": ["@anthropic-ai/claude-code@2.1.328"],
    "codex": ["@openai/codex@0.169.0"],
    "gemini": ["@google/gemini-cli@0.61.0"],
}


def install(name, folder):
    programs = folder / ("bin" if name == "aider" else "node_modules/.bin")
    if not (programs / name).exists() and name == "aider":
        uv = [sys.executable, "-m", "uv"]
        subprocess.run([*uv, "venv", "-q", "--python", "3.11", folder], check=True)
        subprocess.run([*uv, "pip", "install", "-q", "--python", programs / "python", *PACKAGES[name]], check=True)
    elif not (programs / name).exists():
        subprocess.run(["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, *PACKAGES[name]], check=True)
    return programs


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def aider(home, url, programs):
    model = {"openai/scripted": {"max_input_tokens": 100_000, "litellm_provider": "openai", "mode": "chat"}}
    put(home / ".aider.conf.yml", "model: openai/scripted\nedit-format: whole\n")
    put(home / ".aider.model.metadata.json", model)
    put(home / ".aider/caches/model_prices_and_context_window.json", model)  # or it would fetch one
    return {"OPENAI_API_BASE": f"{url}/v1", "OPENAI_API_KEY": "none", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


def opencode(home, url, programs):
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1"}, "models": {"scripted": {}}}
    folder = home / ".config/opencode"
    put(folder / "opencode.json", {"provider": {"trial": provider}, "model": "trial/scripted", "share": "disabled"})
    # It would install its plugin library here.
    (folder / "node_modules").symlink_to(programs.parent)
    for name in ("package.json", "package-lock.json"):
        shutil.copy(programs.parents[1] / name, folder)
    return {f"OPENCODE_DISABLE_{name}": "1" for name in ("MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")}


def claude(home, url, programs):
    put(home / ".claude/settings.json", {"env": {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}})
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "none"}


def codex(home, url, programs):
    settings = 'model = "scripted"\nmodel_provider = "trial"\ncheck_for_update_on_startup = false\n'
    settings += "[analytics]\nenabled = false\n[features]\nplugins = false\napps = false\n"
    put(home / ".codex/config.toml", f'{settings}[model_providers.trial]\nname = "trial"\nbase_url = "{url}/v1"\n')
    return {}


def gemini(home, url, programs):
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    put(home / ".gemini/settings.json", settings)
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "none", "GEMINI_MODEL": "gemini-2.5-flash"}


@pytest.mark.trial
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("name", PACKAGES)
def test_it_completes_a_parallel_plan(name, project, tmp_path, request):
    if "TRIAL_PROGRAMS" not in os.environ:
        programs = install(name, Path(os.environ.get("TRIAL_INSTALLS", tmp_path)) / name)
        (home := tmp_path / "home").mkdir()
        # Nothing of the user's own: no login, no key and no proxy.
        env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "TRIAL_PROGRAMS": str(programs)}
        again = (sys.executable, "-m", "pytest", "-qm", "trial", f"--basetemp={tmp_path}/inside", request.node.nodeid)
        done = asyncio.run(process.run(process.Launch(again, private_network=True), request.config.rootpath, env, 1200))
        assert done.code == 0, done.output
        return

    assert [interface for _, interface in socket.if_nameindex()] == ["lo"]
    programs, home = Path(os.environ["TRIAL_PROGRAMS"]), Path.home()
    # Only the agent itself goes on PATH, as a link, which is how pipx and npm install one.
    (links := home / ".local/bin").mkdir(parents=True)
    (links / name).symlink_to(programs / name)
    del project.env["XDG_CONFIG_HOME"]
    project.env["PATH"] = f"{links}{os.pathsep}{project.env['PATH']}"
    project.config = {"checks": project.config["checks"], "run": {"protected": ["base.py"], "attempts": 1}}
    with agent_server.serve() as url:
        project.env |= globals()[name](home, url, programs)
        running = project.start("build", "--agent", name, "Add three modules", "--json", installed=True)
        running.process.wait()

    result = running.wait().expect(0)
    assert result.states == dict.fromkeys(agent_server.FILES, "landed")
    assert result.json["usage"]["calls"] == 8 and result.json["usage"]["cost_usd"] is None
    assert project.git("diff", "--name-only", result.json["base"]).split() == ["both.py", "left.py", "right.py"]
    assert {each: project.read(f"{each}.py") for each in agent_server.FILES} == agent_server.FILES
