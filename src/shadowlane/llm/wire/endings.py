"""Whether a reply that arrived is an answer. The wire, the frameworks and the imports all ask here."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from shadowlane.record import Count, Error

ENDING_KEYS = ("finish_reason", "stop_reason")
LIMIT_KEYS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
FEW_TOKENS = 16  # A request for no more, as a classifier makes, means to reach its limit. Responses takes no fewer.

# Any ending that is in neither of these two is a failure. LangChain joins the endings of a stream's chunks.
_NORMAL = re.compile(
    "(stop|stop_?sequence|end|end_?turn|eos|eos_?token|tool_?calls?|tool_?use|function_?call"
    "|completed?|done|finish|finished|success|unknown|none|null|finish_reason_unspecified|[0-9])*"
)
_CONTINUED = {"pause_turn", "compaction", "steered", "queued", "in_progress"}  # The answer comes in another call.

# These only choose the failure's type.
_AT_LIMIT = {"length", "max_tokens", "max_output_tokens"}
_CUT_OFF = _AT_LIMIT | {
    "incomplete",
    "max_messages",
    "model_context_window_exceeded",
    "model_length",
    "reasoning_deadline_exceeded",
    "server_timeout",
}
_ENUM_NAME = re.compile(r"^[\w.]+\.(?=\w+$)")  # As in "FinishReason.STOP".
_FILTERED = re.compile("filter|safety|guardrail|prohibited|blocklist|recitation")


def failure_of(ending: str | None, *, empty: bool, refused: bool = False, limit: int | None = None) -> Error | None:
    """Why a reply is no answer, or None if it is one.

    Args:
        ending: The provider's word for why the reply ended, if it gave one.
        empty: The reply has no text, tool call or media.
        refused: The reply has a refusal in the field that its API has for one.
        limit: The most tokens that the request allowed.
    """
    word = _word(ending)
    if refused or word == "refusal":
        return Error("RefusedReply", "The model refused to answer.")
    if word in _CONTINUED or (word in _AT_LIMIT and not empty and limit is not None and limit <= FEW_TOKENS):
        return None
    if _NORMAL.fullmatch(word):
        return Error("EmptyReply", "The reply has no text and no tool call.") if empty else None
    kind = "CutOffReply" if word in _CUT_OFF else "FilteredReply" if _FILTERED.search(word) else "ProviderError"
    return Error(kind, f"The reply ended with {word!r}.")


def is_continued(ending: str | None) -> bool:
    """Whether the answer is still to come, in another call."""
    return _word(ending) in _CONTINUED


def ending_of(holder: Any) -> str | None:
    """The ending of a choice of Chat Completions, or of a message of Anthropic's."""
    return _first_text(field(holder, "finish_reason"), field(holder, "stop_reason"))


def status_of(response: Any) -> str | None:
    """The ending of a reply of Responses."""
    return _first_text(field(field(response, "incomplete_details"), "reason"), field(response, "status"))


def token_limit(request: Any) -> int | None:
    """The most tokens that a request allows. A logger may have written the number as text, or with a point."""
    for key in LIMIT_KEYS:
        if (given := field(request, key)) is not None:
            if type(given) is int and given >= 0:
                return given
            with suppress(ValueError, msgspec.ValidationError):
                limit: int = msgspec.convert(given, Count, strict=False)
                return limit
    return None


def field(owner: Any, name: str) -> Any:
    """A provider's data is a mapping on the wire, and an object of its SDK in a framework."""
    if type(owner) is dict:
        return owner.get(name)
    if owner is None:
        return None
    return owner.get(name) if isinstance(owner, Mapping) else getattr(owner, name, None)


@lru_cache(maxsize=64)
def _word(ending: str | None) -> str:
    return _ENUM_NAME.sub("", (ending or "").strip().lower()[:200]).replace("-", "_")[:50]


def _first_text(*values: Any) -> str | None:
    for each in values:
        if each and isinstance(each, str):
            return each
    return None
