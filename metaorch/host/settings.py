"""Layering the configuration: flags, environment, METAORCH_CONFIG, the repository's file, the user's."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metaorch.core.config import AGENT_PREFIX, Config
from metaorch.core.errors import UserError
from metaorch.host import documents, trust
from metaorch.host.folders import Folders, user_config

FILE_NAME = ".metaorch.toml"
_WAYS = ("command", "acp", "agent")
_VARIABLES = {"model": "METAORCH_MODEL", "jobs": "METAORCH_JOBS", "budget": "METAORCH_BUDGET"}


def files(folders: Folders | None) -> list[Path]:
    """The config files in effect, lowest first."""
    optional = [user_config() / "config.toml", *([folders.root / FILE_NAME] if folders else [])]
    named = os.environ.get("METAORCH_CONFIG")
    return [path for path in optional if path.exists()] + ([Path(named).expanduser()] if named else [])


def load(folders: Folders | None, flags: Mapping[str, Any]) -> Config:
    merged: dict[str, Any] = {}
    sources = files(folders)
    # A file that the user names is their own word, even if it is the repository's.
    own = sources[-1].resolve() if os.environ.get("METAORCH_CONFIG") else None
    for path in sources:
        layer = documents.read_data(path)
        if folders and path == folders.root / FILE_NAME and path.resolve() != own:
            trust.require(folders, layer)
        merged = _merge(merged, layer)
    given = {name: value for name, variable in _VARIABLES.items() if (value := os.environ.get(variable))}
    given |= {name: value for name, value in flags.items() if value is not None}
    if "agent" in given:
        if flags.get("model"):
            raise UserError("Give --agent or --model, not both.", "To mix them, set `agent` under [agents.ROLE].")
        given["model"] = AGENT_PREFIX + given["agent"]
    if "model" in given and isinstance(merged.get("models", {}), dict):
        merged["models"] = _only_model(merged.get("models", {}), given["model"])
    run: dict[str, Any] = {
        key: given[name] for name, key in (("jobs", "jobs"), ("budget", "budget_usd")) if name in given
    }
    run |= {"cache": False} if given.get("no_cache") else {}
    run |= {"scope": given["scope"]} if given.get("scope") else {}
    merged = _merge(merged, {"run": run} if run else {})
    if given.get("no_sandbox"):
        merged = _merge(merged, {"sandbox": {"level": "none"}})
    config = documents.require(Config, merged, " or ".join(map(str, sources)) or "The settings")
    if config.models and "default" not in config.models:
        raise UserError("The config has models, but no [models.default].", "Add it: the other tiers fall back to it.")
    for tier, model in config.models.items():
        if model.fallback and model.fallback not in config.models:
            raise UserError(f"models.{tier}.fallback names {model.fallback!r}, which is not under [models].")
        if model.fallback and any(each.agent is not None for each in (model, config.models[model.fallback])):
            raise UserError(f"models.{tier}.fallback cannot lead to or from an outside agent.", "Remove it.")
    return _all_outside(config) if "agent" in given else config


def _all_outside(config: Config) -> Config:
    """No role keeps a worker of its own."""
    agents = {
        name: role.model_copy(update={"command": (), "acp": (), "agent": None}) for name, role in config.agents.items()
    }
    return config.model_copy(update={"agents": agents})


def _only_model(models: dict[str, Any], name: str) -> dict[str, Any]:
    """Every tier uses the named model. The default's endpoint is kept only for the same provider."""
    tiers = {tier: model for tier, model in models.items() if isinstance(model, dict)}
    chosen = tiers.get(name) or next((model for model in tiers.values() if model.get("name") == name), None)
    if chosen is None:
        default = tiers.get("default", {})
        if "name" not in default:
            chosen = default | {"name": name}
        elif str(default["name"]).partition("/")[0] == name.partition("/")[0]:
            kept = ("api_base", "api_key_env", "timeout_s")
            chosen = {key: default[key] for key in kept if key in default} | {"name": name}
        else:
            chosen = {"name": name}
    return dict.fromkeys(("default", *tiers), chosen)


def _merge(low: dict[str, Any], high: dict[str, Any]) -> dict[str, Any]:
    merged = dict(low)
    for key, value in high.items():
        below = merged.get(key)
        both = isinstance(value, dict) and isinstance(below, dict)
        # A table that names another model starts afresh: one model's key must not follow another's name.
        fresh = both and "name" in value and value["name"] != low[key].get("name", value["name"])
        # Nor does one way to start a role's worker stay beside another.
        if both and any(isinstance(value.get(way), (list, str)) for way in _WAYS):
            low = low | {key: {name: kept for name, kept in low[key].items() if name not in _WAYS}}
        merged[key] = _merge(low[key], value) if both and not fresh else value
    return merged
