"""Keeping an experiment's chunks of records up to date with its store."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from shadowlane.analysis.annotations import Annotations, read_annotations
from shadowlane.analysis.chunk import Chunk
from shadowlane.analysis.decoding import RawSummary, raw_summaries
from shadowlane.analysis.input_traits import SlowNotice, completed
from shadowlane.analysis.pairs import Fetch
from shadowlane.analysis.window import Selection, Window
from shadowlane.store.changes import CHUNK, Stamps, read_stamps
from shadowlane.store.chunks import Span, ids_in, next_key, summaries_in
from shadowlane.store.sql import SqlStore, Stored
from shadowlane.store.summary import decode_summary


class _Held(NamedTuple):
    """A chunk, and the state of the store in which it was read."""

    span: Span
    stamps: tuple[int | None, int | None]  # Of its records and of its annotations.
    last: tuple[int, str | None]  # The key and the id of its last record.
    selection: Selection | None
    chunk: Chunk | None  # None if the window leaves out every record.
    annotations: Annotations


class ChunkReader:
    """Each `read` reads the chunks that are new or have changed, and gives the same objects again for the others."""

    def __init__(self, sql: SqlStore, experiment: str, fetch: Fetch, by: Sequence[str], window: Window | None) -> None:
        self._window, self._notice = window, SlowNotice()
        self._sql, self._experiment, self._fetch, self._by = sql, experiment, fetch, by
        self._held: dict[int, _Held] = {}  # By the chunks' numbers, in ascending order.
        self._state: tuple[Stamps, int] | None = None

    def read(self, until: int) -> tuple[list[Chunk], list[Annotations], Selection | None]:
        """The records up to this key, their annotations, and what the window made of them."""
        database = self._sql.database
        # Stamps come first. What changes while the chunks are read then has another stamp the next time.
        stamps = database.read(partial(read_stamps, name=database.name, experiment=self._experiment))
        stamps = stamps._replace(origin=(stamps.origin, database.closings))
        held = self._of_this_history() if self._state and self._state[0].origin == stamps.origin else {}
        if (stamps, until) != self._state or len(held) < len(self._held):
            self._held, self._state = dict(self._renewed(held, stamps, until)), (stamps, until)
        parts, selection = self._held.values(), Selection(self._window) if self._window else None
        for each in parts:
            if selection and each.selection:
                selection.add(each.selection)
        return [each.chunk for each in parts if each.chunk], [each.annotations for each in parts], selection

    def _of_this_history(self) -> dict[int, _Held]:
        """Capturing renews no stamp, and after a restore it gives the same keys to other records.

        So the newest chunks are given up, as far back as one whose last record is still there.
        """
        held = dict(self._held)
        for number, each in reversed(self._held.items()):
            key, record_id = each.last
            if ids_in(self._sql, Span(self._experiment, key, key)) == {key: record_id}:
                break
            del held[number]
        return held

    def _renewed(self, held: dict[int, _Held], stamps: Stamps, until: int) -> Iterator[tuple[int, _Held]]:
        number = 0
        while number * CHUNK <= until:
            if number not in held:
                if (key := next_key(self._sql, Span(self._experiment, number * CHUNK, until))) is None:
                    return
                number = key // CHUNK
            span, found = Span.of_chunk(self._experiment, number, until), held.get(number)
            now = stamps.by_chunk.get(("records", number)), stamps.by_chunk.get(("annotations", number))
            if not found or (found.span, found.stamps[0]) != (span, now[0]):
                found = self._read(span, now)
            elif found.stamps != now:
                found = found._replace(stamps=now, annotations=read_annotations(self._sql, span, self._fetch))
            if found:
                yield number, found
            number += 1

    def _read(self, span: Span, stamps: tuple[int | None, int | None]) -> _Held | None:
        keys, encoded, cards, last_id = summaries_in(self._sql, span)
        if not keys:
            return None
        last, selection = (keys[-1], last_id), Selection(self._window) if self._window else None
        summaries: list[Any] = raw_summaries(encoded)
        if selection:
            inside = {each.key for each in selection.records(map(Stored, keys, summaries, repeat({})))}
            chosen = [key in inside for key in keys]
            keys, encoded = list(compress(keys, chosen)), list(compress(encoded, chosen))
            summaries = list(compress(summaries, chosen))
        if not all(map(attrgetter("traits"), summaries)):
            keys, summaries = self._with_traits(dict(zip(keys, encoded, strict=True)))
        read_ids = partial(ids_in, self._sql, span)
        chunk = Chunk(keys, summaries, cards, self._fetch, self._by, read_ids) if keys else None
        return _Held(span, stamps, last, selection, chunk, read_annotations(self._sql, span, self._fetch))

    def _with_traits(self, encoded: dict[int, bytes]) -> tuple[list[int], list[RawSummary]]:
        """Without the records that were erased meanwhile."""
        summaries = {key: decode_summary(each) for key, each in encoded.items()}
        lacking = {key: each for key, each in summaries.items() if each.traits is None}
        summaries |= completed(self._sql, lacking, self._notice)
        kept = {key: each for key, each in summaries.items() if each.traits}
        return list(kept), raw_summaries(map(msgspec.json.encode, kept.values()))
