"""What a reply says that it took, wherever a server or a framework puts it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from shadowlane.llm.wire.endings import field
from shadowlane.recording.recorder import Billing, Pass, Spent

_MAX_COUNT = 10**12
_MOST_DETAILS = 64
_TICKS_IN_USD = 1e10

# Each count's names, as paths below the usage. The first that is there serves.
_PROMPT = ("prompt_tokens", "input_tokens", "promptTokenCount", "prompt_token_count", "prompt_eval_count", "prompt_n")
_COMPLETION = (
    *("completion_tokens", "output_tokens", "candidatesTokenCount", "candidates_token_count"),
    *("eval_count", "predicted_n"),
)
_TOTAL = ("total_tokens", "totalTokenCount", "total_token_count")
_REASONING = (
    *("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens", "reasoning_tokens"),
    *("output_token_details.reasoning", "thoughtsTokenCount", "thoughts_token_count"),
)
_CACHED = (
    *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "cache_read_input_tokens"),
    *("input_tokens_details.cache_read_input_tokens", "prompt_cache_hit_tokens", "cached_tokens", "num_cached_tokens"),
    *("cachedContentTokenCount", "cached_content_token_count", "cache_n", "cache_read_tokens"),
)
_CACHE_WRITTEN = (
    *("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens"),
    *("cache_creation_input_tokens", "prompt_tokens_details.cache_creation_input_tokens", "cache_write_tokens"),
)
_APART = ("cache_read_input_tokens", "cache_creation_input_tokens", "cache_n")  # Anthropic's and llama.cpp's.
_COST = ("cost", "cost.total_cost", "estimated_cost", "logfire_ai_gateway.cost", "pydantic_ai_gateway.cost_estimate")
_HOSTED = {"web_search_call": "web_searches", "file_search_call": "storage_searches"}

MODES = ("service_tier", "speed", "inference_geo")

Numbers = dict[str, float]


class Tokens(NamedTuple):
    input: int | None = None  # Those read from a cache and written to it included.
    output: int | None = None  # Reasoning included.
    cached: int | None = None
    cache_written: int | None = None


def read_usage(reply: Any) -> tuple[Tokens, Billing]:
    """`reply` is a reply of any API, as data or as an SDK's object. What it does not say is None."""
    usage, numbers, tokens = _find(reply)
    modes = modes_of(usage, reply)
    stated = _stated(numbers, is_byok=field(usage, "is_byok") is True)
    if not (stated or tokens.input):  # A server that does not count says 0 for this too.
        stated = None
    for item in _list(field(reply, "output")):
        unit = _HOSTED.get(str(field(item, "type")))
        if unit and field(field(item, "action"), "type") in (None, "search"):
            numbers[unit] = numbers.get(unit, 0) + 1
    if passes := _passes(usage, tokens, numbers):
        tokens = Tokens(*(sum(counts) for counts in zip(*(each.tokens for each in passes), strict=True)))
    return tokens, Billing(_details(numbers), modes, stated, passes)


def spent_in(reply: Any, model: str, asked_for: str | None = None, url: str | None = None) -> Spent:
    """The same, as a call that a framework reports."""
    (read, written, cached, caching), billing = read_usage(reply)
    return Spent(model, read, written, None, cached, caching, asked_for, url, billing=billing)


def modes_of(*holders: Any) -> tuple[tuple[str, str], ...]:
    """The service tier and the like, each from the first of these that has it."""
    found = {key: value[:50] for each in holders[::-1] for key in MODES if isinstance(value := field(each, key), str)}
    return tuple(found.items())


def output_counts(call: Spent) -> set[float | None]:
    """The call's output tokens, and the server's own count of them, which may leave out reasoning."""
    return {call.output_tokens, *(amount for path, amount in call.billing.details if path in _COMPLETION)}


def counted(numbers: Numbers) -> Tokens:
    """The counts in a server's usage, with each token in them once."""
    read, written = _first(numbers, _PROMPT), _first(numbers, _COMPLETION)
    total, reasoning = _first(numbers, _TOTAL), _first(numbers, _REASONING)
    cached, caching = _first(numbers, _CACHED), _first(numbers, _CACHE_WRITTEN)
    if read is None and total and written is not None:
        read = max(0, total - written)
    if read is not None and (apart := sum([int(numbers[name]) for name in _APART if name in numbers])):
        # Gateways copy these fields beside a prompt's count that may hold them already. The total tells which.
        rest = total and total - read - apart - (written or 0)
        included = rest not in (0, reasoning) if total else "prompt_tokens" in numbers
        read += 0 if included and apart <= read else apart
    if read == 0:  # No prompt is empty: a server that does not count says 0.
        return Tokens()
    if read and total and total >= read:  # Gemini's reasoning shows only in the total, and xAI's is counted apart.
        written = max(written or 0, total - read)
    if written is not None and reasoning and (reasoning > written or (not total and _is_gemini(numbers))):
        written += reasoning
    return Tokens(read, written, cached, caching)


def numbers_in(usage: Any, prefix: str = "") -> Numbers:
    """The amounts in the usage, and one level below it, by their dotted paths."""
    found: Numbers = {}
    for key, value in _items(usage):
        if value is None:
            continue
        if type(value) is str and key == "cost":
            with suppress(ValueError):
                value = float(value)
        if type(value) in (int, float):
            if 0 <= value < _MAX_COUNT:
                found[f"{prefix}{key}"] = value
        elif not prefix:
            found |= numbers_in(value, f"{key}.")
    return found


def _find(reply: Any) -> tuple[Any, Numbers, Tokens]:
    """The first place that has both counts, or else the usual one."""
    found = []
    for usage in _places(reply):
        if usage is not None:
            found.append((usage, numbers := numbers_in(usage), tokens := counted(numbers)))
            if tokens.input is not None and tokens.output is not None:
                return found[-1]
    return found[0] if found else (None, {}, Tokens())


def _places(reply: Any) -> Iterator[Any]:
    yield field(reply, "usage")
    yield field(field(reply, "x_groq"), "usage")
    yield from (field(choice, "usage") for choice in _list(field(reply, "choices"))[:1])
    yield from (field(reply, key) for key in ("usageMetadata", "usage_metadata", "timings"))
    yield {key: field(reply, key) for key in ("prompt_eval_count", "eval_count")}


def _stated(numbers: Numbers, *, is_byok: bool) -> float | None:
    if "cost_in_usd_ticks" in numbers:
        return numbers["cost_in_usd_ticks"] / _TICKS_IN_USD
    cost = next((numbers[name] for name in _COST if name in numbers), None)
    if is_byok:  # With the user's own key, OpenRouter's cost is only its fee.
        upstream = numbers.get("cost_details.upstream_inference_cost")
        return upstream + (cost or 0) if upstream else None
    return cost


def _passes(usage: Any, tokens: Tokens, numbers: Numbers) -> tuple[Pass, ...]:
    """Anthropic's own counts leave out compaction, an advisor, and a model that gave way to its fallback."""
    if not (listed := _list(field(usage, "iterations"))):
        return ()
    kinds = [field(each, "type") for each in listed]
    if all(kind == "message" for kind in kinds) or tokens.output is None:
        return ()
    parts = [(field(each, "model"), numbers_in(each)) for each in listed]
    if "message" in kinds or "fallback_message" in kinds:
        parts[-1][1].update({key: n for key, n in numbers.items() if key.startswith("server_tool_use.")})
    else:
        parts.append((None, numbers))
    passes = []
    for model, each in parts:
        read, written, cached, caching = (n or 0 for n in counted(each))
        name = model[:200] if isinstance(model, str) else None
        passes.append(Pass(name, (read, written, cached, caching), _details(each)))
    return tuple(passes)


def _is_gemini(numbers: Numbers) -> bool:
    return "thoughtsTokenCount" in numbers or "thoughts_token_count" in numbers


def _first(numbers: Numbers, names: tuple[str, ...]) -> int | None:
    """A gateway may fill one name with 0, and pass on the count under another."""
    found = None
    for name in names:
        if name in numbers and (found := int(numbers[name])):
            break
    return found


def _details(numbers: Numbers) -> tuple[tuple[str, float], ...]:
    return tuple([each for each in numbers.items() if each[1] and len(each[0]) < 100][:_MOST_DETAILS])


def _items(value: Any) -> Any:
    if isinstance(value, (dict, Mapping)):
        return value.items()
    return (getattr(value, "__dict__", {}) | (getattr(value, "model_extra", None) or {})).items()


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
