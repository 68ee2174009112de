"""From what a side returned or streamed to the output that is stored. Both sides take this one way."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from shadowlane.llm.wire.framing import is_framed, unframed
from shadowlane.plain import as_json_data
from shadowlane.record import Run
from shadowlane.recording.log import OnceLog
from shadowlane.recording.snapshot import SnapshotError, snapshot
from shadowlane.running.backends.base import MAX_STUCK_THREADS
from shadowlane.threads import CallThreads, StuckError, count_stuck

OUTPUT_SECONDS = 15.0

OutputFunction = Callable[[Any], Any]


class OutputError(Exception):
    """`output=` gave nothing to store. The message holds no text of the request."""

    def __init__(self, cause: str, kind: str) -> None:
        super().__init__(f"output= {cause}, so that run is lost as output_error.")
        self.kind = kind


def with_plain_output(run: Run, *, streamed: bool) -> Run:
    """Without `output=`: a provider's chunks are read, and any others that are not text are marked."""
    output = unframed(run.output)
    if streamed and isinstance(output, list):
        return run.replace(output_form="chunks")
    return run if output is run.output else run.replace(output=output)


class Outputs:
    """Gives runs their outputs. It calls `output=` in threads of this process, and leaves behind a call that hangs."""

    def __init__(self, function: OutputFunction | None, threads: int, log: OnceLog) -> None:
        self._function, self._log, self._stuck = function, log, set[threading.Thread]()
        self._threads = CallThreads(0 if function is None else threads)

    def given_to(self, run: Run, result: Any, *, streamed: bool, mapped: bool) -> Run:
        """The run with its output. The result of a stream is its list of chunks. Raises OutputError."""
        if not mapped:
            run = with_plain_output(run, streamed=streamed)
        elif run.error or run.stopped:  # It stays a failure, whatever the function would make of half an answer.
            run = run.replace(output=None, output_form="mapped")
        else:
            run = run.replace(output=self._mapped(result, streamed), output_form="mapped")
        if is_framed(run):
            self._log.once(
                "An output is a stream of events, which no judge will score. Pass output= a function that takes the "
                "list of chunks and returns the answer, or wrap the generator that yields the text."
            )
        return run

    def stop(self) -> None:
        self._threads.stop()

    def _mapped(self, result: Any, streamed: bool) -> Any:
        if self._function is None:
            raise OutputError("mapped the primary's output, and this process does not have it", "LookupError")
        if count_stuck(self._stuck) < MAX_STUCK_THREADS:
            try:
                return self._threads.call(partial(_call, self._function, result, streamed), OUTPUT_SECONDS)
            except StuckError as error:
                self._stuck.add(error.thread)
        raise OutputError(f"did not return within {OUTPUT_SECONDS:g} s", "TimeoutError")


def _call(function: OutputFunction, result: Any, streamed: bool) -> Any:
    """The function gets a copy as JSON holds it, since that is how a sandbox's result arrives."""
    given = as_json_data(result)
    if streamed:
        given = [chunk if isinstance(chunk, bytes) else plain for chunk, plain in zip(result, given, strict=True)]
    try:
        output = function(given)
    except BaseException as error:
        kind = type(error).__name__
        cause = f"raised {kind}. It gets plain data, such as a dict for an object, and for a stream the list of chunks"
        raise OutputError(cause, kind) from None
    if output is None and result is not None:  # A forgotten `return` would make every pair equal.
        raise OutputError('returned None. For an empty answer it must return ""', "TypeError")
    try:
        return as_json_data(snapshot(output)[0])
    except SnapshotError as error:
        raise OutputError(f"returned a value that cannot be stored: {error}", type(error).__name__) from None
