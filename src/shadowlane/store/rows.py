"""A record in the form in which the tables hold it."""

import math
from typing import NamedTuple

import msgspec

from shadowlane.errors import ShadowlaneError
from shadowlane.plain import MAX_DEPTH, too_deep
from shadowlane.record import Record
from shadowlane.store.cards import Card, split_scores
from shadowlane.store.outline import outline

decode_record = msgspec.json.Decoder(Record).decode
decode_card = msgspec.json.Decoder(Card).decode


class Scored(NamedTuple):
    """A record without scores, and its cards by judge."""

    record: Record
    cards: dict[str, Card]


class Row(NamedTuple):
    experiment: str
    id: str
    outline: bytes
    body: bytes
    cards: dict[str, Card]

    def decoded(self) -> Scored:
        return Scored(decode_record(self.body), self.cards)


def to_row(record: Record) -> Row:
    """Raises for a record that would not read back, so that it can never spoil a batch or a later report."""
    facts, cards = split_scores(record)
    if not all(math.isfinite(score) for run in record.runs for score in run.scores.values()):
        raise ShadowlaneError("A score must be a finite number. Leave out one that is unknown.")
    body = msgspec.json.encode(facts)
    if body.count(b"[") + body.count(b"{") > MAX_DEPTH and too_deep(msgspec.json.decode(body)):
        raise ShadowlaneError(f"The record is nested more than {MAX_DEPTH} levels deep.")
    checked = decode_record(body)
    return Row(checked.experiment, checked.id, msgspec.json.encode(outline(checked)), body, cards)
