"""Finding a model when none is configured."""

import json
import os
import urllib.request
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from metaorch.core.config import ModelConfig
from metaorch.core.errors import UserError

PROVIDERS = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-5",
    "OPENAI_API_KEY": "openai/gpt-6.2-sol",
    "GEMINI_API_KEY": "gemini/gemini-pro-latest",
    "DEEPSEEK_API_KEY": "deepseek/deepseek-v4-pro",
    "MISTRAL_API_KEY": "mistral/mistral-large-latest",
    "XAI_API_KEY": "xai/grok-4.7",
    "OPENROUTER_API_KEY": "openrouter/anthropic/claude-fable-5.2",
}
# Ollama allocates memory for the whole context, so a model's own maximum is often more than the machine has.
_OLLAMA_CONTEXT = 32_768


@dataclass(frozen=True)
class Found:
    model: ModelConfig
    source: str


def discover() -> Found:
    for variable, name in PROVIDERS.items():
        if os.environ.get(variable, "").strip():
            return Found(ModelConfig(name=name, api_key_env=variable), f"{variable} is set")
    if found := _ollama():
        return found
    raise UserError(
        "No model is configured, no provider key is set, and no Ollama with a chat model is running.",
        f"Set one of {', '.join(PROVIDERS)}; or start Ollama and pull a model; "
        "or use a coding agent that you are logged in to, with --agent NAME; "
        "or name any model with `metaorch init`. `metaorch demo` needs none.",
    )


def _ollama() -> Found | None:
    host = os.environ.get("OLLAMA_API_BASE") or os.environ.get("OLLAMA_HOST") or "127.0.0.1"
    try:
        base = (
            host.rstrip("/") if "://" in host else f"http://{host}" + ("" if urlsplit(f"//{host}").port else ":11434")
        )
        models = sorted(_fetch(f"{base}/api/tags")["models"], key=lambda model: -model.get("size", 0))
    except (OSError, ValueError, KeyError):
        return None
    for name in (model["name"] for model in models if "embed" not in model["name"]):
        try:
            details = _fetch(f"{base}/api/show", {"model": name})
        except (OSError, ValueError):
            details = {}
        abilities = details.get("capabilities", ["completion"])
        if "completion" in abilities:
            lengths = [size for key, size in details.get("model_info", {}).items() if key.endswith(".context_length")]
            context = min(lengths[0], _OLLAMA_CONTEXT) if lengths else None
            model = ModelConfig(
                name=f"ollama_chat/{name}", api_base=base, tool_calls="tools" in abilities, context_tokens=context
            )
            return Found(model, f"the largest model of the Ollama at {base}")
    return None


def _fetch(url: str, body: object = None) -> Any:
    request = urllib.request.Request(
        url, json.dumps(body).encode() if body else None, {"Content-Type": "application/json"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=3) as response:
        return json.load(response)
