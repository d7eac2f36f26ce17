"""Tool definitions going out, and tool calls coming back."""

import json
from collections.abc import Mapping
from typing import Any

from metaorch.agents.edits import Refusal
from metaorch.core import events as ev
from metaorch.llm.prompts import say

Offered = Mapping[str, Mapping[str, Any]]  # as in prompts/tools.toml
_TYPES: dict[str, type] = {"string": str, "integer": int, "boolean": bool, "array": list}


def schemas(offered: Offered) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {
                "name": name,
                "description": tool["description"].strip(),
                "parameters": {"type": "object", "properties": tool["parameters"], "required": tool["required"]},
            },
        }
        for name, tool in offered.items()
    ]


def arguments(call: ev.ToolCall) -> dict[str, Any] | None:
    try:
        parsed = json.loads(call.arguments)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def checked(offered: Offered, name: str, given: dict[str, Any]) -> dict[str, Any] | Refusal:
    """The arguments that the tool takes, or what is wrong with the call."""
    if not (tool := offered.get(name)):
        return Refusal(say("tool_unknown", name=name, tools=", ".join(offered)))
    kept = {key: value for key, value in given.items() if key in tool["parameters"] and value is not None}
    for key, spec in tool["parameters"].items():
        value = kept.get(key)
        fits = isinstance(value, _TYPES[spec["type"]])
        if isinstance(value, list) and fits:
            fits = all(isinstance(item, str) for item in value)
        if (key in kept or key in tool["required"]) and not fits:
            return Refusal(say("tool_argument", name=name, key=key, type=spec["type"]))
    return kept
