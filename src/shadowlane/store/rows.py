"""A record in the form in which the tables hold it."""

import math
from typing import NamedTuple

import msgspec
import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError
from shadowlane.plain import MAX_DEPTH, too_deep
from shadowlane.privacy.pseudonyms import subject_key_id
from shadowlane.record import Record
from shadowlane.store.encryption import encryption_of
from shadowlane.store.scores import JudgeScores, split_scores
from shadowlane.store.summary import summarise

decode_record = msgspec.json.Decoder(Record).decode
decode_scores = msgspec.json.Decoder(JudgeScores).decode


class Scored(NamedTuple):
    """A record without scores, and its scores by judge."""

    record: Record
    scores_by_judge: dict[str, JudgeScores]


class Row(NamedTuple):
    """A record that is checked and encoded, ready to be stored."""

    experiment: str
    id: str
    time: float | None
    subject: str | None
    request_id: str | None  # Only on the way in.
    summary: bytes
    body: bytes
    scores_by_judge: dict[str, JudgeScores]

    def decoded(self) -> Scored:
        return Scored(decode_record(self.body), self.scores_by_judge)


def to_row(record: Record) -> Row:
    """Raises for a record that would not read back, so that it can never spoil a batch or a later report."""
    unscored, scores_by_judge = split_scores(record)
    if scores_by_judge and not all(math.isfinite(score) for run in record.runs for score in run.scores.values()):
        raise ShadowlaneError("A score must be a finite number. Leave out one that is unknown.")
    body = msgspec.json.encode(unscored)
    brackets = len(body) - len(body.replace(b"[", b"").replace(b"{", b""))  # Far faster than `count`.
    if brackets > MAX_DEPTH and too_deep(msgspec.json.decode(body)):
        raise ShadowlaneError(f"The record is nested more than {MAX_DEPTH} levels deep.")
    checked = decode_record(body)
    brief = summarise(checked)
    request_id, encoded = (checked.request_id or "").strip() or None, msgspec.json.encode(brief)
    return Row(checked.experiment, checked.id, brief.time, brief.subject, request_id, encoded, body, scores_by_judge)


def request_digest(connection: sa.Connection, request_id: str | None) -> str | None:
    """The stored form of a request id. It differs from that of a subject with the same text."""
    return request_id and encryption_of(connection.dialect).digest(f"request\0{request_id}")


def subject_digest(connection: sa.Connection, subject: str | None) -> str | None:
    """The stored form of a subject. It names a pseudonym's key, so that `forget` can tell what it cannot search."""
    return subject and f"{subject_key_id(subject) or ''}:{encryption_of(connection.dialect).digest(subject.strip())}"
