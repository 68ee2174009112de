"""The model, the tokens and the cost that a span reports."""

from contextlib import suppress
from typing import Any

import msgspec

from shadowlane.importing.native import MAX_COUNT, if_known
from shadowlane.importing.traces.attributes import first, text_of
from shadowlane.llm.wire.usage import counted
from shadowlane.record import Amount, Count, Usage

_TOKENS = {
    "input_tokens": ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cached_input_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "llm.token_count.prompt_details.cache_read",
    ),
}
_OTHER_TOKENS = {
    "total_tokens": ("gen_ai.usage.total_tokens", "llm.token_count.total", "llm.usage.total_tokens"),
    "reasoning_tokens": (
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "llm.usage.reasoning_tokens",
        "llm.token_count.completion_details.reasoning",
    ),
    "cache_creation_input_tokens": (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "llm.token_count.prompt_details.cache_write",
    ),
}
_COST = ("llm.cost.total", "operation.cost", "gen_ai.usage.cost")


def model_of(attrs: dict[str, Any]) -> str | None:
    return text_of(first(attrs, "gen_ai.response.model", "llm.model_name", "gen_ai.request.model"))


def amounts(attrs: dict[str, Any]) -> dict[str, Any]:
    counts = {name: if_known(first(attrs, *keys), MAX_COUNT) for name, keys in _TOKENS.items()}
    try:
        usage = msgspec.convert(counts, Usage, strict=False)
        cost = msgspec.convert(if_known(first(attrs, *_COST)), Amount | None, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(
            f"a token count must be a whole number, and neither it nor a cost may be negative: {error}"
        ) from None
    if usage.input_tokens == 0 and not usage.output_tokens:  # A library's default, when the provider told it nothing.
        usage, cost = Usage(), cost or None
    elif usage.input_tokens:
        usage = usage.replace(output_tokens=_with_reasoning(usage, attrs))
    return {"usage": None if usage == Usage() else usage, "cost": cost, "model": model_of(attrs)}


def _with_reasoning(usage: Usage, attrs: dict[str, Any]) -> int | None:
    """The output tokens. A library copies the server's count of them, which may leave out reasoning."""
    numbers: dict[str, float] = {"input_tokens": usage.input_tokens or 0}
    if usage.output_tokens is not None:
        numbers["output_tokens"] = usage.output_tokens
    for name, keys in _OTHER_TOKENS.items():
        with suppress(msgspec.ValidationError):
            numbers[name] = msgspec.convert(if_known(first(attrs, *keys), MAX_COUNT), Count, strict=False)
    # Some libraries leave the cache out of the input and not out of the total.
    numbers["cache_read_input_tokens"] = usage.cached_input_tokens or 0
    return counted(numbers).output
