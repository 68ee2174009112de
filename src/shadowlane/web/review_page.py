"""The review queue's page, the Review card of a pair's page, and what their forms do."""

from datetime import UTC, datetime
from typing import Any, NamedTuple, get_args
from weakref import WeakKeyDictionary

import sqlalchemy as sa

from shadowlane.actions.rules import Rules
from shadowlane.config import Config
from shadowlane.diffing.diff import dangers, diff
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.applying import redacted_note, redacted_reference
from shadowlane.store.annotations import Clearance, Label, Place, Reviewer, find
from shadowlane.store.redaction import is_redacted, refuse_if_redacted
from shadowlane.store.sql import SqlStore
from shadowlane.web.cache import CachedExperiment
from shadowlane.web.filters import FilterColumns
from shadowlane.web.pair_page import Pair
from shadowlane.web.parameters import Fields, whole
from shadowlane.web.rendering import render, url
from shadowlane.web.review import HELD_FOR, Choice, Queue
from shadowlane.web.review_forms import LIMITS, typed
from shadowlane.web.review_work import (
    ClashError,
    add_clearance,
    add_label,
    locked,
    mark_of,
    remove_clearance,
    remove_label,
)
from shadowlane.web.reviewers import BROWSER, Browser
from shadowlane.web.sides import sides


class Card(NamedTuple):
    """What the Review card needs besides the pair."""

    browser: Browser
    clearance: Clearance | None  # As it is stored, even if it has lapsed.
    seal: str
    seen: str | None
    note: str  # To fill the form with.
    limits: dict[str, int] = LIMITS


class Reviewing:
    """All review of one store."""

    def __init__(self, sql: SqlStore, config: Config) -> None:
        self._sql, self._ignore = sql, config.output.ignore
        self._rules, self._redact = Rules(config.tools), config.redactor()
        self._queues: WeakKeyDictionary[FilterColumns, Queue] = WeakKeyDictionary()

    def page(self, cached: CachedExperiment, columns: FilterColumns, fields: Fields) -> bytes:
        queue, now, browser = self._queue(cached, columns), cached.present(columns), BROWSER.get()
        progress, form, shown = queue.progress(now), None, None
        while drawn := queue.draw(progress, browser.id):
            place, offer = drawn
            progress.open.pop(place, None)
            if record := dict(self._sql.bodies_at(place[:1])).get(place[0]):
                runs = self._rules.ruled(record)
                shown = sides(record, runs[0], runs[place[1]], self._ignore, blind=True, swapped=queue.swapped(place))
                query = {"key": place[0], "position": place[1], "seal": queue.seal(record, place)}
                query["seen"] = self._mark(record.reference)
                form = {"query": query, "offer": offer, "reference": record.reference}
                break
            progress.done.add(place)  # It was erased since the experiment was read.
        return render(
            "review",
            live=True,
            at=cached.link(columns),
            cached=cached,
            columns=columns,
            sides=shown,
            form=form,
            saved=self._saved(queue, _place(fields)) if "key" in fields else None,
            follows_a_label="key" in fields,
            browser=browser,
            limits=LIMITS,
            sizes=queue.sizes,
            labelled=progress.labelled,
            yours=sum(browser.owns(each.reviewer) for each in now.review.labels.values()),
            with_others=sum(each.holder != browser.id for each in progress.open.values()),
            minutes=HELD_FOR.seconds // 60,
            questions=queue.questions(now) if any(queue.sizes.values()) else [],
            to_clear=queue.to_clear(now),
        )

    def take_over(self, cached: CachedExperiment, columns: FilterColumns) -> str:
        queue = self._queue(cached, columns)
        queue.draw(queue.progress(cached.present(columns)), BROWSER.get().id, take_over=True)
        return url("/review", cached.link(columns))

    def label(self, cached: CachedExperiment, columns: FilterColumns, fields: Fields) -> str:
        choice: Any = fields.get("choice")
        if choice not in get_args(Choice):
            raise ShadowlaneError(f"The choice must be one of {', '.join(get_args(Choice))}.")
        queue, place = self._queue(cached, columns), _place(fields)
        note, reference, reviewer = self._typed(cached.experiment, fields)
        progress = queue.progress(cached.present(columns))

        def write(connection: sa.Connection) -> None:
            stored = locked(connection, place)
            if fields.get("seal") not in (None, queue.seal(stored.record, place)):
                raise ClashError("The store was replaced after that pair was shown, so nothing was saved.")
            if (group := queue.group(place)) is None:
                raise ClashError("That pair is no longer in the queue, so nothing was saved.")
            label = Label(
                preference=queue.preference(place, choice),
                group=group,
                chance=queue.chance(progress, place, group),
                time=datetime.now(UTC),
                note=note,
                reference=reference,
                reviewer=reviewer,
            )
            add_label(connection, stored, place, label, BROWSER.get(), fields.get("seen"))

        self._sql.database.write(write)
        return url("/review", cached.link(columns), key=place[0], position=place[1])

    def undo_label(self, pair: Pair, fields: Fields) -> str:
        self._sql.database.write(lambda each: remove_label(each, pair.place, BROWSER.get(), fields.get("seen")))
        return url("/review", pair.at) if "from_queue" in fields else url("/pair", pair.link)

    def card(self, pair: Pair, note: str = "") -> Card:
        clearance = self._sql.database.read(lambda each: find(each, Clearance, [pair.key])).get(pair.place)
        return Card(BROWSER.get(), clearance, self._seal(pair), self._mark(clearance), note)

    def clear(self, pair: Pair, fields: Fields) -> str:
        note, _, reviewer = self._typed(pair.record.experiment, fields)
        if not (reasons := _dangers(pair)):
            raise ClashError("That pair is not unsafe, so there is nothing to clear.")
        if fields.get("seal") not in (None, self._seal(pair)):
            raise ClashError("The store or the tools' rules changed after that pair was shown. Read it again first.")
        if not note:
            raise ShadowlaneError("Say why the pair is acceptable. The note goes into the gate's decision file.")
        new = Clearance(reasons=reasons, note=note, time=datetime.now(UTC), reviewer=reviewer)
        self._sql.database.write(lambda each: add_clearance(each, pair.place, new, BROWSER.get(), fields.get("seen")))
        return url("/pair", pair.link)

    def undo_clearance(self, pair: Pair, fields: Fields) -> str:
        """Returns its note."""
        browser, seen = BROWSER.get(), fields.get("seen")
        return self._sql.database.write(lambda each: remove_clearance(each, pair.place, browser, seen))

    def _queue(self, cached: CachedExperiment, columns: FilterColumns) -> Queue:
        return self._queues.get(columns) or self._queues.setdefault(columns, Queue(cached, columns))

    def _saved(self, queue: Queue, place: Place) -> dict[str, Any] | None:
        """The pair that this reviewer has just labelled, whose sides may now be named."""
        label = self._sql.database.read(lambda connection: find(connection, Label, place[:1])).get(place)
        if label and BROWSER.get().owns(label.reviewer):
            for _, record in self._sql.bodies_at(place[:1]):
                pair = {"id": record.id, "trial": record.runs[place[1]].trial}
                return {
                    "label": label,
                    "swapped": queue.swapped(place),
                    "pair": pair,
                    "seal": queue.seal(record, place),
                }
        return None

    def _seal(self, pair: Pair) -> str:
        """Stands for the run that a form showed, and for what made it unsafe."""
        return self._sql.database.encryption.digest(f"clear {pair.record.id} {pair.place} {_dangers(pair)}")

    def _mark(self, shown: Clearance | str | None) -> str | None:
        return mark_of(self._sql.database.encryption.digest, shown) if shown else None

    def _typed(self, experiment: str, fields: Fields) -> tuple[str | None, str | None, Reviewer]:
        """The note, the reference and the reviewer's name, redacted as records are."""
        texts, redact, browser = typed(fields), self._redact, BROWSER.get()
        note, reference, name = texts.get("note") or None, texts.get("reference") or None, browser.name or None
        if redact is None and (note or reference):
            refuse_if_redacted(self._sql, experiment, "a note or a reference")
        elif redact is None and name and self._sql.database.read(lambda each: is_redacted(each, experiment)):
            name = None
        reviewer = Reviewer(browser.id, redacted_note(name, redact))
        return redacted_note(note, redact), redacted_reference(reference, redact), reviewer


def _dangers(pair: Pair) -> list[str]:
    return sorted(dangers(diff(pair.runs[0], pair.runs[pair.position])))


def _place(fields: Fields) -> Place:
    return whole(fields, "key") or 0, whole(fields, "position") or 0
