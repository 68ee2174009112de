"""Follows LlamaIndex's spans and events through one run."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from inspect import BoundArguments
from time import perf_counter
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

from shadowlane.integrations.llama_index._private_api import stream_being_read
from shadowlane.integrations.llama_index.passages import Passage, Passages, passages, rereadable
from shadowlane.integrations.llama_index.usage import failure, spent
from shadowlane.llm.wire.endings import token_limit
from shadowlane.recording.log import OnceLog
from shadowlane.recording.recorder import Ending, Recorder, Spent

_MODEL_METHODS = {
    f"{a}{stream}{verb}" for a in ("", "a") for stream in ("", "stream_") for verb in ("chat", "complete")
}
_STRUCTURED = {"structured_predict", "astructured_predict"}  # Some models send these themselves, and keep no counts.
_ENDS = (events.LLMChatEndEvent, events.LLMCompletionEndEvent, ExceptionEvent)

_log = OnceLog()


@dataclass(eq=False)
class _ModelCall:
    """A call of a model that has begun and not ended."""

    model: str
    method: str
    limit: int | None  # The most tokens that it may answer with.
    started: float
    counted_elsewhere: bool = False  # By an instrumented client, or as the call that this one hands on to.


class _Place(NamedTuple):
    """What a span is inside of."""

    retrieving: bool = False  # A retriever or a post-processor, whose own result is what counts.
    combining: bool = False  # An engine whose synthesizer is given the answers of other engines.
    call: _ModelCall | None = None


class RunWatcher:
    """The open spans, the model calls and the passages of one run."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._places: dict[str | None, _Place] = {}
        self._retrievals: dict[str, list[Passage]] = {}  # The open ones, each with the passages that it replaces.
        self._calls: dict[str | None, _ModelCall] = {}
        self._passages = Passages()
        self._broken = False

    def guarded(self, step: Callable[..., None], *args: Any) -> None:
        try:
            with self._lock:
                step(self, *args)
        except Exception as error:
            self._broken = True
            _log.once(
                f"Recording LlamaIndex raised {type(error).__name__}, so the run's contexts and usage are unknown."
            )

    def span_started(self, _: Recorder, span: str, parent: str | None, owner: Any, bound: BoundArguments) -> None:
        place = self._places.get(parent, _Place())
        method = span.partition("-")[0].rpartition(".")[2]
        is_model = isinstance(owner, BaseLLM) and not isinstance(owner, StructuredLLM)
        if is_model and method in _MODEL_METHODS | _STRUCTURED:
            self._handed_on(place)
            if not place.retrieving and method in _MODEL_METHODS:
                self._passages.prompted(_prompt(bound))
            limit = token_limit(bound.kwargs) or token_limit(vars(owner))
            call = self._calls[span] = _ModelCall(_name(owner), method, limit, perf_counter())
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

    def span_ended(self, recorder: Recorder, span: str, result: Any) -> None:
        """`result` is None after an error."""
        if (replaced := self._retrievals.pop(span, None)) is not None:
            if result is not None:
                self._passages.retrieved(passages(result), replaced)
            elif replaced:
                self._passages.doubted = True
        elif (call := self._calls.get(span)) and (result is None or "stream" not in call.method):
            self._finish(recorder, self._calls.pop(span), None if call.method in _STRUCTURED else result)

    def on_event(self, recorder: Recorder, event: Any) -> None:
        if isinstance(event, _ENDS) and (call := self._calls.get(event.span_id)) and "stream" in call.method:
            self._finish(recorder, self._calls.pop(event.span_id), getattr(event, "response", None))

    def _finish(self, recorder: Recorder, call: _ModelCall, response: Any) -> None:
        if not call.counted_elsewhere:
            recorder.size += len(call.model) + 64
            ending = Ending(call.started, failure(response, call.limit))
            recorder.calls.append(spent(call.model, response)._replace(ending=ending))

    def requested(self, body: bytes) -> None:
        self._handed_on(self._places.get(active_span_id.get(), _Place()))

    def _handed_on(self, place: _Place) -> None:
        """What is starting now will be counted, so the call that started it must not be."""
        if self._calls and (call := place.call or self._calls.get(stream_being_read() or "")):
            call.counted_elsewhere = True

    def closing(self, recorder: Recorder) -> None:
        self.guarded(RunWatcher._record, recorder)
        if self._broken:
            recorder.retrievals.append(None)
            recorder.calls.append(Spent("unknown", None, None))

    def _record(self, recorder: Recorder) -> None:
        for call in self._calls.values():
            if not call.counted_elsewhere:
                recorder.calls.append(Spent(call.model, None, None))
        texts = self._passages.contexts({text for each in recorder.retrievals for text in each or ()})
        if self._passages.unknown():
            recorder.retrievals.append(None)
        elif texts is not None:
            recorder.size += sum(map(len, texts)) + 64
            recorder.retrievals.append(texts)


def _name(llm: BaseLLM) -> str:
    """The model's name. `metadata` comes second, because it is a property that may ask the model's server."""
    name = vars(llm).get("model")
    return str(name if name and isinstance(name, str) else llm.metadata.model_name)[:200]


def _argument(bound: BoundArguments, name: str, position: int) -> Any:
    """A subclass may rename a parameter, or take `*args`."""
    return bound.arguments.get(name) or bound.kwargs.get(name) or next(iter(bound.args[position:]), ())


def _prompt(bound: BoundArguments) -> str:
    given = _argument(bound, "messages", 0) or _argument(bound, "prompt", 0)
    if isinstance(given, str):
        return given
    return "\n".join(str(getattr(each, "content", "")) for each in rereadable(given))
