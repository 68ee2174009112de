"""The traits that are worked out from a record's input and facts. They are stored in its summary."""

import logging
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import msgspec
from msgspec.structs import replace

from shadowlane.actions.traits import TRAITS
from shadowlane.analysis.language import language_of, model_failed
from shadowlane.analysis.prose import length_of
from shadowlane.analysis.question import question_of
from shadowlane.analysis.words import packed
from shadowlane.privacy.masking import masked
from shadowlane.privacy.pseudonyms import is_dropped
from shadowlane.record import Record
from shadowlane.store.renewal import renew_summaries
from shadowlane.store.rows import Row, to_row
from shadowlane.store.sql import SqlStore, pages
from shadowlane.store.summary import InputTraits, RecordSummary, decode_summary, summarise

INPUT_TRAITS = ("language", "length", "turns")
MOST_FACTS, LONGEST_FACT = 12, 64
MANY_RECORDS = 10_000  # Their traits take a second or more.


def _ranges(starts: Sequence[int], unit: str = "") -> list[str]:
    closed = [f"{start}-{end - 1}" if end - start > 1 else str(start) for start, end in pairwise(starts)]
    return [name + unit for name in (*closed, f"{starts[-1]}+")]


_LENGTH_STARTS, _TURN_STARTS = (1, 40, 80, 200, 1000, 5000), (1, 2, 3, 6, 11)
LENGTHS, TURNS = _ranges(_LENGTH_STARTS, " characters"), _ranges(_TURN_STARTS)

_PAGE = 500  # Records in one transaction, which a service's write may have to wait for.


def input_traits(record: Record) -> InputTraits:
    """A trait that the record does not show is left out."""
    text, turns = question_of(record.input)
    values = {}
    if text := text.strip():
        if language := language_of(text):
            values["language"] = language
        values["length"] = LENGTHS[bisect_right(_LENGTH_STARTS, length_of(text[: _LENGTH_STARTS[-1]])) - 1]
    if turns:
        values["turns"] = TURNS[bisect_right(_TURN_STARTS, turns) - 1]
    for path, value in islice(_facts(record.facts, ""), MOST_FACTS) if record.facts else ():
        values[f"facts.{path}" if path in TRAITS or path in INPUT_TRAITS else path] = value
    return InputTraits(values, packed(text))


def row_with_traits(record: Record) -> Row:
    row, traits = to_row(record), input_traits(record)
    if model_failed():
        return row
    return row._replace(summary=msgspec.json.encode(replace(decode_summary(row.summary), traits=traits)))


class SlowNotice:
    """Says once why a command takes long, when it has worked out the traits of many records."""

    def __init__(self) -> None:
        self._records = 0

    def count(self, records: int) -> None:
        if self._records < MANY_RECORDS <= self._records + records:
            logging.getLogger("shadowlane").warning(
                "Working out the language, length and words of the records that lack them, which can take minutes "
                "for a million. This is done only once, unless the store is read-only or busy."
            )
        self._records += records


def completed(
    sql: SqlStore, summaries: Mapping[int, RecordSummary], notice: SlowNotice | None = None
) -> dict[int, RecordSummary]:
    """These summaries, by key, with traits. They are stored if the store takes them now. An erased one is left out."""
    made: dict[int, RecordSummary] = {}
    for keys in pages(summaries, _PAGE):
        page = {key: _completed(summaries[key], record) for key, record in sql.bodies_at(keys)}
        if page and not model_failed():
            renew_summaries(sql, summaries, page)
        if notice:
            notice.count(len(page))
        made |= page
    return made


def store_traits(sql: SqlStore, experiment: str) -> None:
    """Do now what the next report would have to."""
    notice = SlowNotice()
    for page in pages((key, summary) for key, summary, _ in sql.summaries(experiment) if summary.traits is None):
        completed(sql, dict(page), notice)


def _completed(summary: RecordSummary, record: Record) -> RecordSummary:
    if summary.structured is None:  # An earlier release made it, with fewer fields, and left credentials in the facts.
        summary = summarise(record)
        record = record.replace(facts=masked(record).facts) if record.facts else record
    return replace(summary, traits=input_traits(record))


def _facts(facts: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    """By name, so that which ones are kept does not depend on the order in which a hook gave them."""
    for name in sorted(facts):
        path, value = prefix + name, facts[name]
        if len(path) > LONGEST_FACT:
            continue
        if isinstance(value, dict):
            yield from _facts(value, f"{path}.")
        elif value is not None and not isinstance(value, list) and not is_dropped(value):
            whole = isinstance(value, float) and value.is_integer()
            text = value if isinstance(value, str) else msgspec.json.encode(int(value) if whole else value).decode()
            if len(text) <= LONGEST_FACT:
                yield path, text
