"""The live pages and what their forms do, as functions from a request's fields to HTML or to the next URL."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, get_args
from weakref import WeakKeyDictionary

from shadowlane.actions.rules import Rules
from shadowlane.analysis.window import window_of
from shadowlane.config import Config
from shadowlane.diffing.diff import dangers, diff
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.applying import redacted_note, redacted_reference
from shadowlane.report.compare import WORST_PAIRS
from shadowlane.store.annotations import Clearance, Label, Place, find, put, remove
from shadowlane.store.redaction import refuse_if_redacted
from shadowlane.store.sql import SqlStore
from shadowlane.web import front, overview
from shadowlane.web.cache import CachedExperiment, ExperimentCache
from shadowlane.web.filters import FilterColumns
from shadowlane.web.list_query import ListQuery
from shadowlane.web.listing import as_csv, listing, selected
from shadowlane.web.pair_page import Pair, find_pair, pair_page
from shadowlane.web.parameters import Fields, NotFoundError, whole
from shadowlane.web.rendering import render, url
from shadowlane.web.review import Choice, Queue, undo_label
from shadowlane.web.sides import sides

MOST_CHARS = 20_000  # Of a note or a reference.


class Pages:
    """The pages of one store. With an `experiment`, no other is served."""

    def __init__(self, sql: SqlStore, config: Config, experiment: str | None, judge: str | None) -> None:
        self._sql, self._config, self._only = sql, config, experiment
        self._rules, self._redact = Rules(config.tools), config.redactor()
        self._ignore = config.output.ignore
        self._cache = ExperimentCache(sql, config, judge)
        self._queues: WeakKeyDictionary[FilterColumns, Queue] = WeakKeyDictionary()

    def report(self, fields: Fields, by: Sequence[str] | None) -> bytes | Iterator[bytes]:
        """With several experiments and none chosen, the front page, in pieces."""
        self._cache.keep_only(names := self._sql.experiments())
        if not (self._only or "experiment" in fields) and len(names) != 1:
            return front.page(self._sql, self._cache, names, whole(fields, "page") or 1)
        chosen = {name: text for name in ("since", "until") if (text := fields.get(name, "").strip())}
        cached = self._cache.of(self._experiment(fields), by or (), window_of(chosen.get("since"), chosen.get("until")))
        return overview.page(cached, by, WORST_PAIRS, live=True, chosen_range=chosen)

    def pairs(self, fields: Fields) -> bytes:
        cached, columns, shared = self._comparison(fields)
        wanted = ListQuery.of(fields)
        found = listing(cached, columns, wanted, whole(fields, "before"))
        subsets = [*columns.subsets, *columns.annotated_subsets]
        query = wanted.query
        return render("pairs", wanted=wanted, query=query, listing=found, subsets=subsets, **shared)

    def csv(self, fields: Fields) -> Iterator[bytes]:
        cached, columns, _ = self._comparison(fields)
        wanted = ListQuery.of(fields)
        return as_csv(cached, columns, selected(cached, columns, wanted), wanted.text)

    def pair(self, fields: Fields) -> bytes:
        pair = self._pair(fields)
        return pair_page(self._cache.of(pair.record.experiment, [pair.listed.tag or ""]), pair)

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
        return find_pair(self._sql, self._config, self._experiment(fields), fields)

    def _url(self, pair: Pair) -> str:
        return url("/pair", pair.link)

    def _typed(self, fields: Fields) -> tuple[str | None, str | None]:
        """The note and the reference, redacted as records are."""
        note, reference = (fields.get(name, "").replace("\r\n", "\n").strip() for name in ("note", "reference"))
        if max(len(note), len(reference)) > MOST_CHARS:
            raise ShadowlaneError(f"A note or a reference can have up to {MOST_CHARS:,} characters.")
        if (note or reference) and self._redact is None:
            refuse_if_redacted(self._sql, self._experiment(fields), "a note or a reference")
        return redacted_note(note or None, self._redact), redacted_reference(reference or None, self._redact)


def _place(fields: Fields) -> Place:
    return whole(fields, "key") or 0, whole(fields, "position") or 0
