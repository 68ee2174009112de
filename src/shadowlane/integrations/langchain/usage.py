"""A callback handler that adds retrievals and token counts to the current run."""

import threading
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.outputs import Generation, LLMResult
from langchain_core.tracers.context import register_configure_hook

from shadowlane.integrations._sides import contained
from shadowlane.llm.prices import load_list_prices
from shadowlane.llm.reported import ReportedCall
from shadowlane.llm.wire.allowed import REASONING
from shadowlane.llm.wire.endings import ending_of, failure_of, field, status_of
from shadowlane.llm.wire.reasoning import answer_in
from shadowlane.llm.wire.usage import spent_in
from shadowlane.record import Error
from shadowlane.recording import instrumented
from shadowlane.recording.recorder import Spent, current, record_contexts

_MOST_OPEN = 10_000


class _UsageHandler(BaseCallbackHandler):
    """The model calls and retrievals that have begun and not ended, in the whole process."""

    run_inline = True
    ignore_chain = ignore_agent = ignore_retry = ignore_custom_event = True

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[UUID, ReportedCall | None] = {}  # Model calls, and as None retrievals.

    def _begin(self, run_id: UUID, what: ReportedCall | None) -> None:
        with self._lock:
            if len(self._open) >= _MOST_OPEN:  # A cancelled call may never report its end.
                del self._open[next(iter(self._open))]
            self._open[run_id] = what

    def _end(self, run_id: UUID) -> ReportedCall | None:
        with self._lock:
            return self._open.pop(run_id, None)

    @contained()
    def on_retriever_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **__: Any) -> None:
        # What a retriever gets from another, as for reranking, is not what the model is shown.
        if current.get() is not None and parent_run_id not in self._open:
            self._begin(run_id, None)

    @contained()
    def on_retriever_end(self, documents: Sequence[Document], *, run_id: UUID, **_: Any) -> None:
        if run_id in self._open:
            self._end(run_id)
            record_contexts([getattr(each, "page_content", each) for each in documents])

    @contained()
    def on_llm_start(self, *_: Any, run_id: UUID, metadata: dict[str, Any] | None = None, **__: Any) -> None:
        if current.get() is not None:
            self._begin(run_id, ReportedCall(field(metadata, "ls_model_name"), field(metadata, "ls_max_tokens")))

    on_chat_model_start = on_llm_start

    @contained()
    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if asked := self._end(run_id):
            asked.finish(_spent(response, asked.model), failure=_failure(response, asked.limit))

    @contained()
    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if asked := self._end(run_id):
            asked.finish(Spent(asked.model or "unknown", None, None))

    on_retriever_error = on_llm_error


def first_reply(response: LLMResult) -> Generation | None:
    return next((each for choices in response.generations for each in choices), None)


def _spent(response: LLMResult, asked: str | None) -> Spent:
    message = getattr(first_reply(response), "message", None)
    output, metadata = response.llm_output or {}, getattr(message, "response_metadata", {})
    model = str(metadata.get("model_name") or asked or "unknown")
    usage = getattr(message, "usage_metadata", None) or {}
    if usage.get("total_cost") == 0:  # How LangChain marks a reply from its cache.
        return Spent(model, 0, 0, 0.0, 0)
    reply = {**metadata, **output}
    # The provider's own usage says more, but a stream has only LangChain's.
    raw = spent_in(reply | {"usage": output.get("token_usage") or output.get("usage")}, model, asked)
    if not usage or (raw.output_tokens is not None and raw.input_tokens and raw.input_tokens >= usage["input_tokens"]):
        return raw
    stated = {key: metadata[key] for key in ("cost", "cost_details", "is_byok") if key in metadata}
    return spent_in(reply | {"usage": {**usage, **_units(usage), **stated}}, model, asked)


def _units(usage: dict[str, Any]) -> dict[str, Any]:
    """LangChain's details by the price list's names. It puts a service tier before those of the cache."""
    given = usage.get("input_token_details") or {}
    details = {key.removeprefix("priority_").removeprefix("flex_"): count for key, count in given.items()}
    short, long = (details.get(key) or 0 for key in ("ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens"))
    return {
        "cache_read_tokens": details.get("cache_read"),
        "cache_write_tokens": short + long or details.get("cache_creation"),
        "cache_write_1h_tokens": long,
        "input_audio_tokens": details.get("audio"),
        "output_audio_tokens": field(usage.get("output_token_details"), "audio"),
        "service_tier": next((tier for tier in ("priority", "flex") if tier in given), None),
    }


def _failure(response: LLMResult, limit: int | None) -> Error | None:
    if (reply := first_reply(response)) is None:
        return None
    message = field(reply, "message")
    details = (reply.generation_info or {}) | (field(message, "response_metadata") or {})
    extra, content = field(message, "additional_kwargs") or {}, field(message, "content")
    kinds = {field(block, "type") for block in content} if isinstance(content, list) else set()
    calls = field(message, "tool_calls") or field(message, "invalid_tool_calls") or extra.get("function_call")
    empty = not (answer_in(reply.text).strip() or calls or extra.get("audio") or kinds - {"text", None, *REASONING})
    refused = bool(extra.get("refusal")) or "refusal" in kinds
    return failure_of(ending_of(details) or status_of(details), empty=empty, refused=refused, limit=limit)


usage_handler = _UsageHandler()


@cache
def instrument() -> None:
    """From now on, LangChain's retrievers and models record their contexts and usage inside a sampled run."""
    instrumented.functions["langchain_core"] = f"{__name__}:instrument"
    register_configure_hook(ContextVar("shadowlane_langchain_usage", default=usage_handler), inheritable=True)
    load_list_prices()
