"""The token counts in a LlamaIndex response, which keeps them in the provider's own form."""

from collections.abc import Mapping
from typing import Any

from shadowlane.recording.recorder import Spent


def spent(model: str, response: Any) -> Spent:
    """The provider's counts. LlamaIndex's own counter gives zero or an estimate for what is unknown."""
    raw = _field(response, "raw")
    places = _field(raw, "usage"), _field(_field(raw, "response"), "usage"), _field(response, "additional_kwargs")
    for usage in places:
        read, written = (
            _count(usage, "prompt_tokens", "input_tokens"),
            _count(usage, "completion_tokens", "output_tokens"),
        )
        if read is None and written is None:
            continue
        cached, caching = _count(usage, "cache_read_input_tokens"), _count(usage, "cache_creation_input_tokens")
        if read is not None and _field(usage, "prompt_tokens") is None:  # Anthropic counts these apart from the input.
            read += (cached or 0) + (caching or 0)
        if cached is None:
            details = _field(usage, "prompt_tokens_details") or _field(usage, "input_tokens_details")
            cached = _count(details, "cached_tokens")
        return Spent(model, read, written, None, cached, caching)
    return Spent(model, None, None)


def _field(owner: Any, name: str) -> Any:
    return owner.get(name) if isinstance(owner, Mapping) else getattr(owner, name, None)


def _count(usage: Any, *names: str) -> int | None:
    values = (_field(usage, name) for name in names)
    return next((each for each in values if type(each) is int and 0 <= each < 10**15), None)
