"""A callback handler that adds retrievals and token counts to the current run."""

import threading
from collections.abc import Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.outputs import LLMResult
from langchain_core.tracers.context import register_configure_hook

from shadowlane.integrations._sides import contained
from shadowlane.llm.prices import load_list_prices
from shadowlane.llm.reported import ReportedCall
from shadowlane.llm.wire.allowed import REASONING
from shadowlane.llm.wire.endings import ending_of, failure_of, field, status_of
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


def _spent(response: LLMResult, asked: str | None) -> Spent:
    message = next((getattr(each, "message", None) for choices in response.generations for each in choices), None)
    output = response.llm_output or {}
    model = str(getattr(message, "response_metadata", {}).get("model_name") or asked or "unknown")
    if usage := getattr(message, "usage_metadata", None):
        if usage.get("total_cost") == 0:  # How LangChain marks a reply from its cache.
            return Spent(model, 0, 0, 0.0, 0)
        details = usage.get("input_token_details") or {}
        counts = usage.get("input_tokens"), usage.get("output_tokens")
        return Spent(model, *counts, None, details.get("cache_read"), details.get("cache_creation"), asked)
    usage = output.get("token_usage") or {}
    return Spent(model, usage.get("prompt_tokens"), usage.get("completion_tokens"), asked_for=asked)


def _failure(response: LLMResult, limit: int | None) -> Error | None:
    if (reply := next((each for choices in response.generations for each in choices), None)) is None:
        return None
    message = field(reply, "message")
    details = (reply.generation_info or {}) | (field(message, "response_metadata") or {})
    extra, content = field(message, "additional_kwargs") or {}, field(message, "content")
    kinds = {field(block, "type") for block in content} if isinstance(content, list) else set()
    calls = field(message, "tool_calls") or field(message, "invalid_tool_calls") or extra.get("function_call")
    empty = not (reply.text.strip() or calls or extra.get("audio") or kinds - {"text", None, *REASONING})
    refused = bool(extra.get("refusal")) or "refusal" in kinds
    return failure_of(ending_of(details) or status_of(details), empty=empty, refused=refused, limit=limit)


usage_handler = _UsageHandler()


@cache
def instrument() -> None:
    """From now on, LangChain's retrievers and models record their contexts and usage inside a sampled run."""
    instrumented.functions["langchain_core"] = f"{__name__}:instrument"
    register_configure_hook(ContextVar("shadowlane_langchain_usage", default=usage_handler), inheritable=True)
    load_list_prices()
