"""The token counts and the ending of a LlamaIndex response, which keeps them in the provider's own form."""

from typing import Any

from shadowlane.llm.wire.endings import ending_of, failure_of, field, status_of
from shadowlane.llm.wire.reasoning import answer_in
from shadowlane.llm.wire.usage import spent_in
from shadowlane.record import Error
from shadowlane.recording.recorder import Spent


def spent(model: str, response: Any) -> Spent:
    """The provider's counts. LlamaIndex's own counter gives zero or an estimate for what is unknown."""
    raw = field(response, "raw")
    for place in (raw, field(raw, "response"), {"usage": field(response, "additional_kwargs")}):
        answered = field(place, "model")
        call = spent_in(place, answered[:200] if answered and isinstance(answered, str) else model, model)
        if call.input_tokens is not None or call.output_tokens is not None:
            return call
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
        empty=not (answer_in(text).strip() or calls or kinds - {"text", "thinking"}),
        refused=bool(field(field(choice, "message"), "refusal")),
        limit=limit,
    )
