"""One request to one provider, through litellm."""

import asyncio
import gc
import logging
import os
import threading
import warnings
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from metaorch.core import events as ev
from metaorch.core.config import Config, ModelConfig

_SMALL_CONTEXT = 16_000
_OLLAMA_CONTEXT = 8192
FailureKind = Literal["credentials", "overflow", "refused", "busy"]


@dataclass(frozen=True)
class Model:
    """A model's settings, completed from litellm's catalogue."""

    config: ModelConfig
    provider: str
    context_tokens: int
    max_output_tokens: int
    prices: tuple[float, float] | None  # dollars for a token in, and out

    @property
    def prompt_tokens(self) -> int:
        return self.context_tokens - self.max_output_tokens

    @property
    def small(self) -> bool:
        return self.context_tokens < _SMALL_CONTEXT

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        return input_tokens * self.prices[0] + output_tokens * self.prices[1] if self.prices else None


@dataclass(frozen=True)
class Answer:
    text: str
    calls: tuple[ev.ToolCall, ...]
    cut_off: bool
    reasoning: dict[str, Any]
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost_usd: float | None


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str
    retry_after: float | None = None
    parameter: str | None = None  # an optional one that the message complains of
    charged: bool = False  # the provider may have done the work, and billed it


@cache
def preload() -> Future[Any]:
    """Importing litellm takes seconds, so it starts early, on a thread that cannot hold up our exit."""
    loaded: Future[Any] = Future()
    loaded.set_running_or_notify_cancel()

    def load() -> None:
        os.environ.update(LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
        gc.disable()
        try:
            import litellm

            litellm.suppress_debug_info = True
            logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)
            warnings.filterwarnings("ignore", module="pydantic|litellm")
            warnings.filterwarnings("ignore", "coroutine .* was never awaited")  # a call cancelled as it began
            loaded.set_result(litellm)
        except BaseException as error:
            loaded.set_exception(error)
        finally:
            gc.freeze()  # the collector would otherwise walk litellm's objects again and again, and at exit
            gc.enable()

    threading.Thread(target=load, daemon=True).start()
    return loaded


def preload_for(config: Config) -> None:
    if any(model.agent is None for model in config.models.values()):
        preload()


def is_small(config: ModelConfig) -> bool:
    """As far as the settings alone can tell."""
    assumed = _OLLAMA_CONTEXT if config.name.startswith("ollama") else _SMALL_CONTEXT
    return (config.context_tokens or assumed) < _SMALL_CONTEXT


async def describe(config: ModelConfig) -> Model:
    if config.agent is not None:
        context = config.context_tokens or 128_000
        return Model(config, "agent", context, min(8000, context // 4), None)
    litellm = await asyncio.wrap_future(preload())
    provider, _, bare = config.name.partition("/")
    known: dict[str, Any] = litellm.model_cost.get(config.name) or {}
    if not known and litellm.model_cost.get(bare, {}).get("litellm_provider") == provider:
        known = litellm.model_cost[bare]
    local = provider in ("ollama", "ollama_chat")
    context = config.context_tokens or known.get("max_input_tokens") or (_OLLAMA_CONTEXT if local else 128_000)
    output = config.max_output_tokens or min(known.get("max_output_tokens") or 8000, 16_000, context // 4)
    prices = None
    if config.usd_per_mtok:
        prices = (config.usd_per_mtok.input / 1e6, config.usd_per_mtok.output / 1e6)
    elif "input_cost_per_token" in known and "output_cost_per_token" in known:
        prices = (known["input_cost_per_token"], known["output_cost_per_token"])
    elif local and not bare.endswith("cloud"):
        prices = (0.0, 0.0)
    return Model(config, known.get("litellm_provider", provider), context, min(output, context // 2), prices)


async def send(model: Model, messages: list[ev.Message], headers: dict[str, str], **options: Any) -> Answer | Failure:
    litellm = await asyncio.wrap_future(preload())
    config = model.config
    key = os.environ.get(config.api_key_env, "").strip() if config.api_key_env else None
    if key == "":
        return Failure("credentials", f"{config.api_key_env} is not set")
    if key is None and config.api_base and model.provider == "openai" and not os.environ.get("OPENAI_API_KEY"):
        key = "none"  # a local server wants no key, but the client insists on one
    if model.provider.startswith("ollama"):
        options["num_ctx"] = model.context_tokens
    if model.provider == "anthropic":
        marks = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]
        options["cache_control_injection_points"] = marks
    try:
        response = await litellm.acompletion(
            model=config.name,
            messages=[dict(message) for message in messages],
            api_base=config.api_base,
            api_key=key,
            max_tokens=model.max_output_tokens,
            extra_headers=headers,
            timeout=config.timeout_s,
            num_retries=0,
            max_retries=0,
            drop_params=True,
            **options,
        )
        return _answer(litellm, model, response)
    except Exception as error:  # litellm lets through errors of every library below it
        return _failure(litellm, error, key)


def _answer(litellm: Any, model: Model, response: Any) -> Answer:
    choice, usage = response.choices[0], response.usage
    calls = tuple(
        ev.ToolCall(call.id or f"call_{i}", call.function.name or "", call.function.arguments or "{}")
        for i, call in enumerate(choice.message.tool_calls or [])
    )
    reasoning = {
        name: value
        for name in ("thinking_blocks", "reasoning_content")
        if (value := getattr(choice.message, name, None))
    }
    cost = model.cost(usage.prompt_tokens, usage.completion_tokens)
    if cost and not model.config.usd_per_mtok:
        with suppress(Exception):  # the catalogue also knows the price of cached tokens
            cost = litellm.completion_cost(response) or cost
    cached = getattr(usage.prompt_tokens_details, "cached_tokens", 0) or 0
    cut_off = choice.finish_reason in ("length", "content_filter")
    text = choice.message.content or ""
    return Answer(text, calls, cut_off, reasoning, usage.prompt_tokens, usage.completion_tokens, cached, cost)


def _failure(litellm: Any, error: Exception, key: str | None) -> Failure:
    message = str(error).partition("\nTraceback")[0].strip() or type(error).__name__
    message = " ".join((message.replace(key, "[key]") if key and len(key) > 7 else message).split())[:500]
    status = getattr(error, "status_code", None)
    if isinstance(error, litellm.ContextWindowExceededError) or status == 413 or "context_length_exceeded" in message:
        return Failure("overflow", message)
    if status in (401, 402, 403) or "api_key" in message.lower() or "insufficient_quota" in message:
        return Failure("credentials", message)
    # Ollama's refusals reach us as connection errors.
    if status in (400, 404, 422) or "does not support" in message or "not found" in message:
        return Failure("refused", message)
    wait = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "")
    # A reply that came too late, or that we could not read, was still generated.
    charged = isinstance(error, (litellm.Timeout, LookupError, AttributeError)) or "Invalid response object" in message
    return Failure("busy", message, float(wait) if wait.replace(".", "", 1).isdigit() else None, charged=charged)
