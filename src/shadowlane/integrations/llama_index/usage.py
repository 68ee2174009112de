"""The token counts and the ending of a LlamaIndex response, which keeps them in the provider's own form."""

from typing import Any

from shadowlane.llm.wire.endings import ending_of, failure_of, field, status_of
from shadowlane.record import Error
from shadowlane.recording.recorder import Spent


def spent(model: str, response: Any) -> Spent:
    """The provider's counts. LlamaIndex's own counter gives zero or an estimate for what is unknown."""
    raw = field(response, "raw")
    places = field(raw, "usage"), field(field(raw, "response"), "usage"), field(response, "additional_kwargs")
    for usage in places:
        read, written = (
            _count(usage, "prompt_tokens", "input_tokens"),
            _count(usage, "completion_tokens", "output_tokens"),
        )
        if read is None and written is None:
            continue
        cached, caching = _count(usage, "cache_read_input_tokens"), _count(usage, "cache_creation_input_tokens")
        if read is not None and field(usage, "prompt_tokens") is None:  # Anthropic counts these apart from the input.
            read += (cached or 0) + (caching or 0)
        if cached is None:
            details = field(usage, "prompt_tokens_details") or field(usage, "input_tokens_details")
            cached = _count(details, "cached_tokens")
        return Spent(model, read, written, None, cached, caching)
    return Spent(model, None, None)


def failure(response: Any, limit: int | None) -> Error | None:
    """Why the response is no answer. That of a stream has only its last event, which may not say how it ended."""
    if response is None:
        return None
    raw, message = field(response, "raw"), field(response, "message")
    choices = field(raw, "choices")
    choice = choices[0] if isinstance(choices, list) and choices else raw
    text = field(response, "text") or field(message, "content") or ""
    kinds = {field(block, "block_type") for block in field(message, "blocks") or ()}
    calls = field(field(message, "additional_kwargs"), "tool_calls")
    return failure_of(
        ending_of(choice) or status_of(field(raw, "response") or raw),
        empty=not (text.strip() or calls or kinds - {"text", "thinking"}),
        refused=bool(field(field(choice, "message"), "refusal")),
        limit=limit,
    )


def _count(usage: Any, *names: str) -> int | None:
    values = (field(usage, name) for name in names)
    return next((each for each in values if type(each) is int and 0 <= each < 10**15), None)
