"""Storing and undoing labels and clearances. Nothing here replaces work that the reviewer was not shown."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError
from shadowlane.feedback.references import with_reference
from shadowlane.store import schema
from shadowlane.store.annotations import Clearance, Label, Offer, Place, find, put, remove
from shadowlane.store.dialects import hold
from shadowlane.store.encryption import encryption_of
from shadowlane.store.rows import Scored
from shadowlane.store.sql import find_rows, replace_rows
from shadowlane.web.reviewers import Browser

Work = Label | Clearance


class ClashError(ShadowlaneError):
    """The store is no longer as the form showed it.

    `theirs` is the text that is in the way, by its heading. With a `way_on`, which is the words on a button and the
    form's new `seen`, the reviewer may go ahead after reading it.
    """

    def __init__(
        self, message: str, theirs: Mapping[str, str | None] | None = None, way_on: tuple[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.theirs, self.way_on = {name: text for name, text in (theirs or {}).items() if text}, way_on


def mark_of(digest: Callable[[str], str], shown: Work | str | None) -> str:
    """What a form sends as `seen`, to say that its page showed this work, or this reference."""
    return digest(f"seen {shown!r}")


def locked(connection: sa.Connection, place: Place) -> Scored:
    """The record, which no other reviewer can change until the transaction ends."""
    hold(connection, "review")
    if (row := find_rows(connection, schema.records.c.key == place[0]).get(place[0])) is None:
        raise ClashError("That record has been erased, so nothing was saved.")
    return row.decoded()


def add_label(
    connection: sa.Connection, stored: Scored, place: Place, label: Label, browser: Browser, seen: str | None
) -> None:
    """A reference becomes the record's too, and the label remembers the one that it replaced."""
    labels, record = find(connection, Label, place[:1]), stored.record
    if old := labels.get(place):
        if browser.owns(old.reviewer) and (old.preference, _texts(old)) == (label.preference, _texts(label)):
            return  # The form was sent twice.
        message = f"That pair has a label already, by {browser.calls(old.reviewer)}. It was kept, and this one was not."
        raise ClashError(message, _texts(old))
    if label.reference:
        there = record.reference
        if there and not _alike(there, label.reference) and seen != (mark := _mark(connection, there)):
            raise ClashError(
                "This request has a reference answer that your page did not show, so nothing was saved yet. "
                "To keep that one, empty yours.",
                {"Reference answer": there},
                ("Save, and replace it with mine", mark),
            )
        replace_rows(connection, {place[0]: with_reference(stored, label.reference)})
        # The times give the order in which references replaced each other, whatever two servers' clocks say.
        time = max([label.time, *(each.time + timedelta(microseconds=1) for each in labels.values())])
        label = label.replace(replaced_reference=record.reference, time=time)
    put(connection, record.experiment, [(place, label)])
    if (offer := find(connection, Offer, place[:1]).get(place)) and (offer.note or offer.reference):
        put(connection, record.experiment, [(place, offer.replace(note=None, reference=None))])


def remove_label(connection: sa.Connection, place: Place, browser: Browser, seen: str | None) -> None:
    """With its reference. The pair goes back to this reviewer's queue, with the text that the label had."""
    stored, labels = locked(connection, place), find(connection, Label, place[:1])
    if (label := labels.pop(place, None)) is None:
        return
    _check_owner(connection, label, "label", browser, seen)
    experiment, restored = stored.record.experiment, label.replaced_reference
    if label.reference:
        later = [(each.time, at) for at, each in labels.items() if each.reference and each.time >= label.time]
        if later:  # The record has moved on. The next label now puts back what this one would have.
            if _alike((heir := labels[at := min(later)[1]]).replaced_reference, label.reference):
                put(connection, experiment, [(at, heir.replace(replaced_reference=restored))])
        elif _alike(stored.record.reference, label.reference) and stored.record.reference != restored:
            replace_rows(connection, {place[0]: with_reference(stored, restored)})
    remove(connection, Label, place)
    offer = find(connection, Offer, place[:1]).get(place)
    drawn, now = offer.drawn if offer else label.time, datetime.now(UTC)
    offer = Offer(drawn=drawn, holder=browser.id, held=now, note=label.note, reference=label.reference)
    put(connection, experiment, [(place, offer)])


def add_clearance(
    connection: sa.Connection, place: Place, clearance: Clearance, browser: Browser, seen: str | None
) -> None:
    """It replaces only one that has lapsed."""
    experiment = locked(connection, place).record.experiment
    if old := find(connection, Clearance, place[:1]).get(place):
        who = browser.calls(old.reviewer)
        if set(clearance.reasons) <= set(old.reasons):
            if browser.owns(old.reviewer) and old.note == clearance.note:
                return  # The form was sent twice.
            message = f"That pair is cleared already, by {who}. That reason was kept, and this one was not saved."
            raise ClashError(message, _texts(old))
        if seen != (mark := _mark(connection, old)):
            message = f"That pair has a lapsed clearance by {who}, which your page did not show. Nothing was saved yet."
            raise ClashError(message, _texts(old), ("Clear it, and replace that reason", mark))
    put(connection, experiment, [(place, clearance)])


def remove_clearance(connection: sa.Connection, place: Place, browser: Browser, seen: str | None) -> str:
    """Returns its note."""
    locked(connection, place)
    if (clearance := find(connection, Clearance, place[:1]).get(place)) is None:
        return ""
    _check_owner(connection, clearance, "clearance", browser, seen)
    remove(connection, Clearance, place)
    return clearance.note


def _check_owner(connection: sa.Connection, work: Work, noun: str, browser: Browser, seen: str | None) -> None:
    if browser.owns(work.reviewer):
        return
    who = browser.calls(work.reviewer)
    if not browser.might_own(work.reviewer):
        raise ClashError(f"That {noun} is by {who}, and only they can undo it. It was kept.", _texts(work))
    if seen != (mark := _mark(connection, work)):
        where = ", in another browser" if work.reviewer else ""
        message = f"That {noun} was given on {work.time.date()} by {who}{where}. It may be somebody else's work."
        raise ClashError(message, _texts(work), (f"Remove the {noun}", mark))


def _mark(connection: sa.Connection, shown: Work | str) -> str:
    return mark_of(encryption_of(connection.dialect).digest, shown)


def _texts(work: Work) -> dict[str, str | None]:
    if isinstance(work, Clearance):
        return {"Reason": work.note}
    return {"Note": work.note, "Reference answer": work.reference}


def _alike(one: str | None, other: str) -> bool:
    return (one or "").strip() == other.strip()
