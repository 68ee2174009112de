"""Follows LlamaIndex's spans and events through one run."""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from inspect import BoundArguments
from itertools import count
from typing import Any, NamedTuple

from llama_index.core.base.base_query_engine import BaseQueryEngine
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.base import BaseLLM
from llama_index.core.instrumentation.events import llm as events
from llama_index.core.instrumentation.events.exception import ExceptionEvent
from llama_index.core.instrumentation.span import active_span_id
from llama_index.core.llms.structured_llm import StructuredLLM
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.query_engine import MultiStepQueryEngine, SubQuestionQueryEngine
from llama_index.core.response_synthesizers import BaseSynthesizer, Generation

from shadowlane.integrations.llama_index.passages import Passage, Passages, passages
from shadowlane.integrations.llama_index.usage import spent
from shadowlane.recording.messages import Messages
from shadowlane.recording.recorder import Recorder, Spent

_MODEL_METHODS = {
    f"{a}{stream}{verb}" for a in ("", "a") for stream in ("", "stream_") for verb in ("chat", "complete")
}
_CHUNKS = (events.LLMChatInProgressEvent, events.LLMCompletionInProgressEvent)
_ENDS = (events.LLMChatEndEvent, events.LLMCompletionEndEvent, ExceptionEvent)

_messages = Messages()
_clock = count(1)
# A stream sends its request when it is first read, after its span has ended. This is when the task last sent one.
_stream_requested: ContextVar[int] = ContextVar("shadowlane_stream_requested", default=0)


@dataclass(eq=False)
class _Call:
    model: str
    source: tuple[int, str]  # The LLM and its method.
    started: int
    silent: bool = True
    counted_elsewhere: bool = False  # By an instrumented client, or as the call that this one hands on to.


class _Place(NamedTuple):
    """What a span is inside of."""

    retrieving: bool = False  # A retriever or a post-processor, whose own result is what counts.
    combining: bool = False  # An engine whose synthesizer is given the answers of other engines.
    call: _Call | None = None


class Watch:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._places: dict[str | None, _Place] = {}
        self._retrievals: dict[str, list[Passage]] = {}  # The open ones, each with the passages that it replaces.
        self._calls: dict[str | None, _Call] = {}
        self._ended: list[tuple[_Call, int]] = []  # With the hash of the reply.
        self._claimed: set[int] = set()
        self._passages = Passages()
        self._broken = False

    def guarded(self, step: Callable[..., None], *args: Any) -> None:
        try:
            with self._lock:
                step(self, *args)
        except Exception as error:
            self._broken = True
            _messages.once(
                f"Following LlamaIndex raised {type(error).__name__}, so such a run's contexts and usage are unknown."
            )

    def entered(self, _: Recorder, span: str, parent: str | None, owner: Any, bound: BoundArguments) -> None:
        place = self._places.get(parent, _Place())
        method = span.partition("-")[0].rpartition(".")[2]
        if isinstance(owner, BaseLLM) and method in _MODEL_METHODS and not isinstance(owner, StructuredLLM):
            if place.call:
                place.call.counted_elsewhere = True
            elif not place.retrieving:
                self._passages.prompted(_prompt(bound))
            call = self._calls[span] = _Call(str(owner.metadata.model_name)[:200], (id(owner), method), next(_clock))
            place = place._replace(call=call)
        elif place.retrieving:
            pass
        elif isinstance(owner, BaseRetriever) and method in ("retrieve", "aretrieve"):
            self._retrievals[span], place = [], place._replace(retrieving=True)
        elif isinstance(owner, BaseNodePostprocessor) and method.endswith("postprocess_nodes"):
            self._retrievals[span], place = passages(_argument(bound, "nodes", 0)), place._replace(retrieving=True)
        elif isinstance(owner, BaseQueryEngine):
            place = place._replace(combining=isinstance(owner, SubQuestionQueryEngine | MultiStepQueryEngine))
        elif isinstance(owner, BaseSynthesizer) and method in ("synthesize", "asynthesize"):
            # A model's own answers are no evidence, and `Generation` leaves its nodes out of the prompt.
            unused = place.combining or isinstance(owner, Generation)
            self._passages.synthesized([] if unused else passages(_argument(bound, "nodes", 1)))
        if any(place):
            self._places[span] = place

    def left(self, recorder: Recorder, span: str, result: Any) -> None:
        """`result` is None after an error."""
        if (replaced := self._retrievals.pop(span, None)) is not None and result is not None:
            self._passages.retrieved(passages(result), replaced)
        elif (call := self._calls.get(span)) and (result is None or "stream" not in call.source[1]):
            self._finish(recorder, self._calls.pop(span), result)

    def heard(self, recorder: Recorder, event: Any) -> None:
        call = self._calls.get(event.span_id)
        if call is None or "stream" not in call.source[1] or not isinstance(event, _CHUNKS + _ENDS):
            return
        if call.silent:
            call.silent = False
            if (requested := _stream_requested.get()) > call.started and requested not in self._claimed:
                self._claimed.add(requested)
                call.counted_elsewhere = True
        if isinstance(event, _ENDS):
            self._finish(recorder, self._calls.pop(event.span_id), getattr(event, "response", None))

    def _finish(self, recorder: Recorder, call: _Call, response: Any) -> None:
        reply = hash(getattr(getattr(response, "message", None), "content", None) or getattr(response, "text", None))
        # A stream that hands on to another method does so outside its span, and then ends with the same text.
        handed_on = "stream" in call.source[1] and any(
            inner.started > call.started and inner.source != call.source and text == reply
            for inner, text in self._ended
        )
        self._ended.append((call, reply))
        if not (call.counted_elsewhere or handed_on):
            recorder.size += len(call.model) + 64
            recorder.calls.append(spent(call.model, response))

    def requested(self, body: bytes) -> None:
        if call := self._places.get(active_span_id.get(), _Place()).call:
            call.counted_elsewhere = True
        elif b'"stream"' in body and self._calls:
            _stream_requested.set(next(_clock))

    def closing(self, recorder: Recorder) -> None:
        self.guarded(Watch._record, recorder)
        if self._broken:
            recorder.retrievals.append(None)
            recorder.calls.append(Spent("unknown", None, None))

    def _record(self, recorder: Recorder) -> None:
        for call in self._calls.values():
            if not call.counted_elsewhere:
                recorder.calls.append(Spent(call.model, None, None))
        texts = self._passages.contexts({text for each in recorder.retrievals for text in each or ()})
        if texts is not None:
            recorder.size += sum(map(len, texts)) + 64
            recorder.retrievals.append(texts)


def _argument(bound: BoundArguments, name: str, position: int) -> Any:
    """A subclass may rename a parameter, or take `*args`."""
    return bound.arguments.get(name) or bound.kwargs.get(name) or next(iter(bound.args[position:]), ())


def _prompt(bound: BoundArguments) -> str:
    given = _argument(bound, "messages", 0) or _argument(bound, "prompt", 0)
    return given if isinstance(given, str) else "\n".join(str(getattr(each, "content", "")) for each in given)
