"""Records the contexts and the usage of LlamaIndex's query engines, chat engines and retrievers."""

import threading
from collections.abc import Callable
from inspect import BoundArguments
from typing import Any

from shadowlane.errors import missing_extra
from shadowlane.recording import instrumented
from shadowlane.recording.recorder import current

try:
    from llama_index.core.instrumentation import get_dispatcher  # type: ignore[attr-defined]
    from llama_index.core.instrumentation.event_handlers import BaseEventHandler
    from llama_index.core.instrumentation.span_handlers import BaseSpanHandler
except ImportError as error:
    raise missing_extra("The LlamaIndex integration", "llama-index") from error

from shadowlane.integrations.llama_index.watch import RunWatcher

__all__ = ["instrument"]

_lock = threading.Lock()


def instrument() -> None:
    """From now on, in this process, record what LlamaIndex retrieves and spends inside a sampled run."""
    instrumented.functions["llama_index.core"] = f"{__name__}:instrument"
    root = get_dispatcher()
    with _lock:
        if not any(isinstance(each, _Spans) for each in root.span_handlers):
            root.add_span_handler(_Spans())
        if not any(isinstance(each, _Events) for each in root.event_handlers):
            root.add_event_handler(_Events())


def _tell(step: Callable[..., None], *args: Any) -> None:
    """Pass a span or an event to each open run's watcher. The handlers serve the whole process, and keep nothing."""
    recorder = current.get()
    while recorder:
        if recorder.open:
            watch: Any = recorder.watchers.get(RunWatcher) or recorder.watchers.setdefault(RunWatcher, RunWatcher())
            watch.guarded(step, recorder, *args)
        recorder = recorder.outer


class _Spans(BaseSpanHandler[Any]):
    def new_span(
        self,
        id_: str,
        bound_args: BoundArguments,
        instance: Any = None,
        parent_span_id: str | None = None,
        tags: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        _tell(RunWatcher.span_started, id_, parent_span_id, instance, bound_args)

    def prepare_to_exit_span(
        self, id_: str, bound_args: BoundArguments, instance: Any = None, result: Any = None, **_: Any
    ) -> None:
        _tell(RunWatcher.span_ended, id_, result)

    def prepare_to_drop_span(
        self, id_: str, bound_args: BoundArguments, instance: Any = None, err: BaseException | None = None, **_: Any
    ) -> None:
        _tell(RunWatcher.span_ended, id_, None)


class _Events(BaseEventHandler):
    def handle(self, event: Any, **_: Any) -> None:
        _tell(RunWatcher.on_event, event)
