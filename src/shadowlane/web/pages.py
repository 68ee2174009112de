"""The live pages and what their forms do, as functions from a request's fields to HTML or to the next URL."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, get_args
from weakref import WeakKeyDictionary

from shadowlane.actions.rules import Rules
from shadowlane.analysis.pairs import Variant
from shadowlane.config import Config
from shadowlane.diffing.diff import RISK_CLASSES, dangers, diff
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.applying import redacted_note, redacted_reference
from shadowlane.record import Record, Run
from shadowlane.report.compare import WORST_PAIRS
from shadowlane.store.annotations import Clearance, Label, Outcomes, Place, find, put, remove
from shadowlane.store.explanations import Explained, explained
from shadowlane.store.redaction import refuse_if_redacted
from shadowlane.store.scores import against, join_scores
from shadowlane.store.sql import SqlStore, record_named
from shadowlane.web import overview
from shadowlane.web.cache import CachedExperiment, ExperimentCache
from shadowlane.web.filters import FilterColumns
from shadowlane.web.list_query import ListQuery
from shadowlane.web.listing import as_csv, listing, selected
from shadowlane.web.rendering import render, url
from shadowlane.web.review import Choice, Queue, undo_label
from shadowlane.web.sides import sides

MOST_CHARS = 20_000  # Of a note or a reference.

Fields = Mapping[str, str]


class NotFoundError(ShadowlaneError):
    pass


class Pair(NamedTuple):
    """The record and the trial that a URL names."""

    key: int
    record: Record
    runs: list[Run]  # With the config file's classes and policy.
    position: int
    trials: dict[int, int]  # The positions of this candidate's runs, by trial.
    at: dict[str, str]  # The comparison, as a URL names it.
    explained: list[Explained]

    @property
    def place(self) -> Place:
        return self.key, self.position


class Pages:
    """The pages of one store. With an `experiment`, no other is served."""

    def __init__(self, sql: SqlStore, config: Config, experiment: str | None, judge: str | None) -> None:
        self._sql, self._only = sql, experiment
        self._rules, self._redact = Rules(config.tools), config.redactor()
        self._ignore = config.output.ignore
        self._cache = ExperimentCache(sql, config, judge)
        self._queues: WeakKeyDictionary[FilterColumns, Queue] = WeakKeyDictionary()

    def report(self, fields: Fields, by: Sequence[str] | None) -> bytes:
        if not (self._only or "experiment" in fields) and len(names := self._sql.experiments()) != 1:
            return render("experiments", live=True, at=None, experiments=names)
        cached = self._cache.of(self._experiment(fields), by or ())
        return overview.page(cached, by, WORST_PAIRS, live=True)

    def pairs(self, fields: Fields) -> bytes:
        cached, columns, shared = self._comparison(fields)
        wanted = ListQuery.of(fields)
        found = listing(cached, columns, wanted, _whole(fields, "before"))
        subsets = [*columns.subsets, *columns.annotated_subsets]
        query = wanted.query
        return render("pairs", wanted=wanted, query=query, listing=found, subsets=subsets, **shared)

    def csv(self, fields: Fields) -> Iterator[bytes]:
        cached, columns, _ = self._comparison(fields)
        wanted = ListQuery.of(fields)
        return as_csv(cached, columns, selected(cached, columns, wanted), wanted.text)

    def pair(self, fields: Fields) -> bytes:
        pair = self._pair(fields)
        label, clearance, outcomes = self._sql.database.read(
            lambda connection: (
                find(connection, Label, [pair.key]).get(pair.place),
                find(connection, Clearance, [pair.key]).get(pair.place),
                find(connection, Outcomes, [pair.key]).get((pair.key, 0)),
            )
        )
        candidate = pair.runs[pair.position]
        runs = against(pair.runs[0], candidate), candidate
        shown = sides(pair.record, *runs, self._ignore)._replace(explained=pair.explained)
        cleared = clearance is not None and dangers(shown.found) <= set(clearance.reasons)
        notes = {"label": label, "clearance": clearance if cleared else None, "outcomes": outcomes}
        return render("pair", live=True, at=pair.at, pair=pair, runs=runs, sides=shown, **notes)

    def review(self, fields: Fields) -> bytes:
        cached, columns, shared = self._comparison(fields)
        queue = self._queue(cached, columns)
        progress, shown, seal, saved = queue.progress(), None, None, None
        if place := progress.next:
            for _, record in self._sql.bodies_at(place[:1]):
                runs, swapped = self._rules.ruled(record), queue.swapped(place)
                shown = sides(record, runs[0], runs[place[1]], self._ignore, blind=True, swapped=swapped)
                seal = queue.seal(record, place[1], swapped)
        if "key" in fields:  # The pair that was just labelled, whose sides may now be named.
            last = _place(fields)
            label = self._sql.database.read(lambda connection: find(connection, Label, last[:1])).get(last)
            for _, record in self._sql.bodies_at(last[:1] if label else []):
                pair = {"id": record.id, "trial": record.runs[last[1]].trial}
                saved = {"label": label, "swapped": queue.swapped(last), "pair": pair}
        return render("review", progress=progress, sizes=queue.sizes, sides=shown, seal=seal, saved=saved, **shared)

    def save_label(self, fields: Fields) -> str:
        cached, columns, shared = self._comparison(fields)
        choice: Any = fields.get("choice")
        if choice not in get_args(Choice):
            raise ShadowlaneError(f"The choice must be one of {', '.join(get_args(Choice))}.")
        place = _place(fields)
        self._queue(cached, columns).label(place, fields.get("seal"), choice, *self._typed(fields))
        return url("/review", shared["at"], key=place[0], position=place[1])

    def undo_label(self, fields: Fields) -> str:
        undo_label(self._sql, (pair := self._pair(fields)).place)
        return url("/review", pair.at) if "from_queue" in fields else self._url(pair)

    def clear(self, fields: Fields) -> str:
        pair, (note, _) = self._pair(fields), self._typed(fields)
        if not (reasons := dangers(diff(pair.runs[0], pair.runs[pair.position]))):
            raise ShadowlaneError("That pair is not unsafe, so there is nothing to clear.")
        if not note:
            raise ShadowlaneError("Say why the pair is acceptable. The note goes into the gate's decision file.")
        clearance = Clearance(reasons=sorted(reasons), note=note, time=datetime.now(UTC))
        self._sql.database.write(lambda connection: put(connection, pair.record.experiment, [(pair.place, clearance)]))
        return self._url(pair)

    def undo_clearance(self, fields: Fields) -> str:
        pair = self._pair(fields)
        self._sql.database.write(lambda connection: remove(connection, Clearance, pair.place))
        return self._url(pair)

    def _experiment(self, fields: Fields) -> str:
        if self._only and fields.get("experiment", self._only) != self._only:
            raise NotFoundError(f"This server shows only the experiment {self._only!r}.")
        return self._only or self._sql.experiment(fields.get("experiment"))

    def _comparison(self, fields: Fields) -> tuple[CachedExperiment, FilterColumns, dict[str, Any]]:
        cached = self._cache.of(self._experiment(fields), [fields.get("tag", "")])
        columns = cached.comparison(fields.get("primary"), fields.get("candidate"))
        at = {"experiment": cached.experiment} | columns.names
        return cached, columns, {"live": True, "at": at, "cached": cached, "columns": columns}

    def _queue(self, cached: CachedExperiment, columns: FilterColumns) -> Queue:
        return self._queues.get(columns) or self._queues.setdefault(columns, Queue(cached, columns))

    def _pair(self, fields: Fields) -> Pair:
        """By default, the worst trial."""
        if (stored := record_named(self._sql, self._experiment(fields), fields.get("id", ""))) is None:
            raise NotFoundError("No record has that id. It may have been erased.")
        runs = self._rules.ruled(record := join_scores(stored.value, stored.scores_by_judge))
        names = [str(Variant(run.name, run.version)) for run in runs]
        candidate = fields.get("candidate", names[:2][-1])
        trials = dict(sorted((run.trial, at) for at, run in enumerate(runs) if at and names[at] == candidate))
        trial = _whole(fields, "trial")
        if not (positions := [at for number, at in trials.items() if trial in (None, number)]):
            raise NotFoundError("That record has no such run.")
        position = max(positions, key=lambda at: RISK_CLASSES.index(diff(runs[0], runs[at]).risk_class))
        at = {"experiment": record.experiment, "primary": names[0], "candidate": candidate}
        return Pair(stored.key, record, runs, position, trials, at, explained(self._sql, stored, position))

    def _url(self, pair: Pair) -> str:
        return url("/pair", pair.at, id=pair.record.id, trial=pair.runs[pair.position].trial)

    def _typed(self, fields: Fields) -> tuple[str | None, str | None]:
        """The note and the reference, redacted as records are."""
        note, reference = (fields.get(name, "").replace("\r\n", "\n").strip() for name in ("note", "reference"))
        if max(len(note), len(reference)) > MOST_CHARS:
            raise ShadowlaneError(f"A note or a reference can have up to {MOST_CHARS:,} characters.")
        if (note or reference) and self._redact is None:
            refuse_if_redacted(self._sql, self._experiment(fields), "a note or a reference")
        return redacted_note(note or None, self._redact), redacted_reference(reference or None, self._redact)


def _whole(fields: Fields, name: str) -> int | None:
    if not (text := fields.get(name)):
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 18):
        raise ShadowlaneError(f"{name} must be a whole number.")
    return int(text)


def _place(fields: Fields) -> Place:
    return _whole(fields, "key") or 0, _whole(fields, "position") or 0
