"""The span of time that `--since` and `--until` choose, and the records and processes that belong to it."""

import math
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, timedelta

from shadowlane.errors import ShadowlaneError
from shadowlane.record import Frozen
from shadowlane.store.process import Missed, Process
from shadowlane.store.sql import Stored
from shadowlane.store.summary import RecordSummary

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?)([smhdw])")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class Window(Frozen, frozen=True):
    """From `since`, and before `until`. Both are in UTC, and None is no limit."""

    since: datetime | None = None
    until: datetime | None = None

    @property
    def ends(self) -> tuple[float, float]:
        """In seconds since 1970."""
        return self.since.timestamp() if self.since else -math.inf, self.until.timestamp() if self.until else math.inf

    def __str__(self) -> str:
        ends = {"from": self.since, "until": self.until}
        return " ".join(f"{word} {at.replace(tzinfo=None)}" for word, at in ends.items() if at) + " UTC"


class WindowUsed(Window, frozen=True, kw_only=True):
    """A window, with what it held and what it left out."""

    records: int
    records_outside: int
    records_without_time: int  # They are in no window.
    examples_without_time: list[str]  # The ids of the first few.
    ledger_exact: bool  # Otherwise the ledger also has requests from outside the window.


def window_of(since: str | None, until: str | None, now: datetime | None = None) -> Window | None:
    """A time without a zone is in UTC, a duration counts back from now, and a date stands for all of that day."""
    if since is None and until is None:
        return None
    now = (now or datetime.now(UTC)).replace(microsecond=0)
    start = None if since is None else _moment("--since", since, now, timedelta())
    end = None if until is None else _moment("--until", until, now, timedelta(days=1))
    if start and end and start >= end:
        raise ShadowlaneError(
            f"--since {since} is not before --until {until}, so the window would run {Window(start, end)}. "
            "--since takes the earlier time, as in --since 7d --until 1d."
        )
    return Window(start, end)


def _moment(option: str, text: str, now: datetime, after_date: timedelta) -> datetime:
    text = text.strip()
    try:
        if duration := _DURATION.fullmatch(text):
            return now - timedelta(**{_UNITS[duration[2]]: float(duration[1])})
        if _DATE.fullmatch(text):
            return datetime.combine(date.fromisoformat(text), datetime.min.time(), UTC) + after_date
        if _DATE.match(text) and text[10] in "Tt ":
            moment = datetime.fromisoformat(text.upper().replace(" UTC", "Z"))
            return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        pass
    raise ShadowlaneError(
        f"{option} cannot read {text!r}. Give a date (2026-03-01), a time (2026-03-01T14:30 in UTC, or "
        "2026-03-01T14:30+02:00), or a duration before now (90s, 30m, 24h, 7d, 2w)."
    )


class Selection:
    """One reading's way through a window. Records outside it never reach the scan, so no figure can count them."""

    _EXAMPLES = 3

    def __init__(self, window: Window) -> None:
        self.window = window
        self.inside = self.outside = self.untimed = 0
        self.untimed_keys: list[int] = []

    def records(self, summaries: Iterable[Stored[RecordSummary]]) -> Iterator[Stored[RecordSummary]]:
        since, until = self.window.ends
        for each in summaries:
            if (time := each.value.time) is None:
                self.untimed += 1
                if len(self.untimed_keys) < self._EXAMPLES:
                    self.untimed_keys.append(each.key)
            elif since <= time < until:
                self.inside += 1
                yield each
            else:
                self.outside += 1

    def add(self, later: "Selection") -> None:
        self.inside += later.inside
        self.outside += later.outside
        self.untimed += later.untimed
        self.untimed_keys = (self.untimed_keys + later.untimed_keys)[: self._EXAMPLES]

    def used(self, processes: Iterable[Process], untimed_ids: Iterable[str]) -> WindowUsed:
        return WindowUsed(
            self.window.since,
            self.window.until,
            records=self.inside,
            records_outside=self.outside,
            records_without_time=self.untimed,
            examples_without_time=list(untimed_ids),
            ledger_exact=not any(reaches_outside(self.window, each) for each in processes),
        )


def processes_in(window: Window, processes: Iterable[Process]) -> list[Process]:
    """Those that may have seen a request in the window. One that counts no request, such as a rerun, has no time."""
    since, until = window.ends
    return [
        each.replace(missed=_missed_since(each, since))
        for each in processes
        if not each.ledger.seen or (span(each)[0] < until and span(each)[1] >= since)
    ]


def _missed_since(process: Process, since: float) -> Missed:
    """Without the counts that last rose before the window."""
    return {
        tag: {value: n for value, n in values.items() if process.missed_at.get(tag, {}).get(value, math.inf) >= since}
        for tag, values in process.missed.items()
    }


def reaches_outside(window: Window, process: Process) -> bool:
    (since, until), (first, last) = window.ends, span(process)
    return bool(process.ledger.seen) and (first < since or last >= until)


def span(process: Process) -> tuple[float, float]:
    """The earliest and the latest time of a request that its ledger counts."""
    # An imported id may hold no time.
    first = -math.inf if process.started == process.updated else process.started
    return first, process.updated + (0.999 if process.updated % 1 == 0 else 0)  # An export holds whole seconds.
