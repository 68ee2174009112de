"""What a run says about itself while it runs. Nothing here raises, and outside a run nothing happens."""

import math
import zlib
from collections.abc import Collection, Iterator, Sized
from contextlib import suppress
from contextvars import ContextVar
from numbers import Real
from typing import Annotated, Any, NamedTuple, Protocol, TypeVar

import msgspec

from shadowlane.plain import as_json_data, as_text, map_texts
from shadowlane.record import Amount, Count, Effects, Error, Run, ToolStep, Usage
from shadowlane.recording import strays
from shadowlane.recording.journal import Journal
from shadowlane.recording.log import OnceLog
from shadowlane.recording.snapshot import MAX_BYTES, snapshot

T = TypeVar("T")

_log = OnceLog()


class Ending(NamedTuple):
    """How one model call ended."""

    started: float  # By `perf_counter`. Calls are not recorded in the order in which they were made.
    failure: Error | None  # Why its reply is no answer.
    text: int | None = None  # The `checksum` of its reply's text, if that is known and not empty.


def checksum(text: str) -> int | None:
    return zlib.crc32(text.strip().encode(errors="replace")) or None


# A sandbox's child may send any numbers, and these limits refuse them as they are decoded.
_Number = Annotated[float, msgspec.Meta(ge=0, lt=1e15)]
_Whole = Annotated[int, msgspec.Meta(ge=0, lt=10**15)]


class Pass(NamedTuple):
    """One of several passes through a model that a server made for one call."""

    model: str | None  # None for the one that answered.
    tokens: tuple[_Whole, _Whole, _Whole, _Whole]  # Input, output, read from a cache, and written to it.
    details: tuple[tuple[str, _Number], ...] = ()


class Billing(NamedTuple):
    """What bears on a call's price, besides its model and its token counts."""

    details: tuple[tuple[str, _Number], ...] = ()  # The amounts in the reply's usage, by their dotted paths.
    modes: tuple[tuple[str, str], ...] = ()  # Such as ("service_tier", "flex").
    stated_usd: _Number | None = None  # The cost, if the reply gave it.
    passes: tuple[Pass, ...] = ()  # If there are any, each is priced apart.


class Spent(NamedTuple):
    """What one model call took, and how it ended."""

    model: str
    input_tokens: Amount | None
    output_tokens: Amount | None
    cost_usd: Amount | None = None
    cached_tokens: Amount | None = None
    cache_write_tokens: Amount | None = None
    asked_for: str | None = None  # The name in the request, which a reply may spell otherwise.
    url: str | None = None
    at_most: tuple[Count, Count] | None = None  # The tokens to charge to a budget if the counts are unknown.
    ending: Ending | None = None  # None if only its usage is known.
    billing: Billing = Billing()


class Watcher(Protocol):
    """An integration's view of one run, for what it cannot record as it happens. Neither method raises."""

    def requested(self, body: bytes) -> None:
        """An instrumented client is sending a request, and will record its usage."""

    def closing(self, recorder: "Recorder") -> None: ...


class Recorder(msgspec.Struct, eq=False):
    """What one run has recorded so far. It holds lists, because appending is safe from several threads."""

    outer: "Recorder | None" = None  # The sampled request of another experiment that this one runs inside.
    strays_before: int | None = None  # `strays.count` when it began, if its code runs in this process.
    missed_calls: bool = False  # It may have made a model call that it has not recorded.
    in_candidate: bool = False
    open: bool = True
    size: int = 0
    retrievals: list[list[str] | None] = []
    calls: list[Spent] = []
    attachments: dict[type, list[Any]] = {}  # See `attached`.
    tags: list[dict[str, str]] = []
    journal: Journal | None = None
    watchers: dict[type, Watcher] = {}

    def close(self) -> None:
        if self.open:
            self.open, self.missed_calls = False, self.strays_before not in (None, strays.count)
        while self.watchers:
            self.watchers.popitem()[1].closing(self)

    def attached(self, kind: type[T]) -> list[T]:
        """The list in which a higher layer keeps its objects of one class with the run, such as its HTTP calls."""
        return self.attachments.setdefault(kind, [])

    def journal_now(self) -> Journal:
        self.journal = self.journal or Journal()
        return self.journal

    def note(self, entry: object, step: ToolStep) -> None:
        """Add a tool call, or bring it up to date. Raises SnapshotError if its result is not data."""
        if self.open and (self.size <= MAX_BYTES or self.in_candidate):
            entries = self.journal_now().entries
            result, size = snapshot(step.result)
            self.size += size + (0 if entry in entries else len(msgspec.json.encode(step.args)) + 256)
            entries[entry] = step.replace(result=result)

    def run(self, name: str, output: Any, error: Error | None, seconds: float | None, **more: Any) -> Run:
        if calls := list(self.calls):
            models, *amounts = list(zip(*calls, strict=True))[:5]
            read, written, more["cost_usd"], cached = map(_sum, amounts)
            more["usage"] = Usage(*(None if count is None else int(count) for count in (read, written, cached)))
            more["models"] = list(dict.fromkeys(map(as_text, models)))
            error = error or last_failure(calls) or _returned_failure(calls, output)
            if self.missed_calls:
                more |= {"usage": None, "cost_usd": None}
        if journal := self.journal:
            more["steps"] = journal.stored_steps() if journal.entries else []
            if journal.stopped:  # Whatever it did afterwards, it did on an answer that it never got.
                more["stopped"], output, error = journal.stopped, None, None
        if self.in_candidate:
            more["effects"] = more.get("effects", Effects()).replace(blocked=list(journal.blocked) if journal else [])
        retrievals = [texts for texts in self.retrievals if texts is not None]
        known = retrievals and len(retrievals) == len(self.retrievals)
        return Run(
            name=name,
            output=as_json_data(output),
            error=error,
            contexts=[as_text(text) for texts in retrievals for text in texts] if known else None,
            latency_ms=None if seconds is None else round(seconds * 1000, 3),
            **more,
        )


current: ContextVar[Recorder | None] = ContextVar("shadowlane_run", default=None)

# In a sandbox's child, every thread belongs to the candidate, whatever its context says.
whole_process: Recorder | None = None


def running() -> Recorder | None:
    return current.get() or whole_process


def candidate_run() -> Recorder | None:
    run = running()
    return run if run is not None and run.in_candidate else None


def record_contexts(texts: Collection[str]) -> None:
    """Add retrieved passages, best first, to the current run."""
    if current.get() is None:
        return
    copy = None
    if not isinstance(texts, Sized) or isinstance(texts, Iterator):
        _log.once("record_contexts needs a list. It leaves an iterator unread, or your code would find it empty.")
    else:
        with suppress(Exception):
            copy = [texts] if isinstance(texts, str) else [str(text) for text in texts]
    for recorder in listening(sum(map(len, copy or ()))):
        recorder.retrievals.append(copy)


def record_usage(
    *, model: str, input_tokens: int | None, output_tokens: int | None, cost_usd: float | None = None
) -> None:
    """Add one model call to the current run. A total is unknown if any call's part of it is."""
    if running() is None:
        strays.note_stray_call()
        return
    call = Spent("unknown", None, None, None)
    with suppress(Exception):
        call = Spent(str(model), _amount(input_tokens), _amount(output_tokens), _amount(cost_usd))
    spend(call)


def spend(call: Spent) -> None:
    """A sandbox's child may send any numbers, so they are checked here."""
    call = Spent._make([call.model, *map(_amount, call[1:6]), *call[6:]])
    for recorder in listening(len(call.model)):
        recorder.calls.append(call)


def tag(*, subject: object = None, request_id: object = None, **labels: object) -> None:
    """Label the current request. Values are stored as text. A candidate's tags are ignored."""
    if current.get() is None:
        return
    texts = {}
    for key, value in {"subject": subject, "request_id": request_id, **labels}.items():
        if value is not None:
            with suppress(Exception):  # One by one: a record that lost its subject could not be forgotten.
                texts[key] = str(value)
    for recorder in listening(sum(map(len, texts.values()))):
        recorder.tags.append(texts)


def listening(size: int) -> Iterator[Recorder]:
    recorder = running()
    while recorder:
        if recorder.open:
            recorder.size += size + 64
            if recorder.size <= MAX_BYTES:
                yield recorder
        recorder = recorder.outer


def last_failure(calls: list[Spent]) -> Error | None:
    """The call that began last decides, since a run that asked again and got an answer has recovered."""
    endings = sorted((call.ending for call in calls if call.ending), key=lambda ending: ending.started)
    return endings[-1].failure.shortened() if endings and endings[-1].failure else None


def _returned_failure(calls: list[Spent], output: Any) -> Error | None:
    """A run that returns a failed reply has not recovered, whatever it asked a model afterwards."""
    if not any(call.ending and call.ending.failure for call in calls):
        return None
    texts: list[str] = []
    map_texts(as_json_data(output), lambda text: texts.append(text) or text)  # type: ignore[func-returns-value]
    returned = set(map(checksum, texts)) - {None}
    return last_failure([call for call in calls if call.ending and call.ending.text in returned])


def _amount(value: Any) -> float | None:
    number = float(value) if isinstance(value, Real) or hasattr(value, "as_integer_ratio") else math.nan
    return number if 0 <= number < 1e15 else None


def _sum(parts: tuple[Any, ...]) -> float | None:
    return None if None in parts else math.fsum(parts)
