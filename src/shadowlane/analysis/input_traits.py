"""The traits that are worked out from a record's input and facts."""

from collections.abc import Mapping

import msgspec

from shadowlane.analysis.words import packed
from shadowlane.record import Record
from shadowlane.scoring.sample import question_text
from shadowlane.store.sql import SqlStore
from shadowlane.store.summary import InputTraits, RecordSummary, summarise

INPUT_TRAITS = ("language", "length", "turns")


def input_traits(record: Record) -> InputTraits:
    text = question_text(record.input) or ""
    return InputTraits({"length": "long" if len(text) > 80 else "short"} if text else {}, packed(text))


def completed(sql: SqlStore, summaries: Mapping[int, RecordSummary]) -> dict[int, RecordSummary]:
    """These summaries, by key, made again from their records and with traits. One that was erased is left out."""
    return {
        key: msgspec.structs.replace(summarise(record), traits=input_traits(record))
        for key, record in sql.bodies_at(list(summaries))
    }
