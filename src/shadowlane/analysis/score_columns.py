"""Judges' scores as columns with a row for each run: those of one chunk of records, and those of several joined."""

import struct
from collections.abc import Iterator, Sequence
from itertools import compress, repeat
from math import nan
from operator import is_
from typing import Any

import msgspec
import numpy as np

from shadowlane.analysis.coding import coded, joined, without_codes
from shadowlane.analysis.decoding import floats
from shadowlane.analysis.pairs import NO_CODE, Coded, Mask, Scores
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints

_decode = msgspec.json.Decoder(list[dict[str, float | str] | None]).decode


def too_large(values: Floats) -> Mask:
    """The scores and amounts that count as unknown, because the bootstrap's sum of their cubes would overflow."""
    return (values > 1e50) | (values < -1e50)


def score_columns(cards: Sequence[bytes], first_rows: Ints, sizes: Ints, stopped: Mask) -> Iterator[tuple[str, Scores]]:
    """One judge's scores by metric. Each card is for a record with this first row and this number of runs."""
    entries, lengths = _entries(cards)
    positions = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    rows = np.repeat(first_rows, lengths) + positions
    if not (known := positions < np.repeat(sizes, lengths)).all():  # A run was added since the summary was read.
        rows, entries = rows[known], list(compress(entries, known))
    for metric in set().union(*entries):
        cells: list[Any] = list(map(dict.get, entries, repeat(metric), repeat(nan)))
        values, reasons = np.full(len(stopped), nan), without_codes(len(stopped))
        try:
            values[rows] = floats(cells)
        except struct.error:  # Some of them are reasons.
            is_reason = np.frombuffer(bytes(map(isinstance, cells, repeat(str))), np.bool_)
            objects = np.array(cells, object)
            values[rows[~is_reason]] = objects[~is_reason]
            reasons = _with(reasons, rows[is_reason], coded(objects[is_reason].tolist()))
        if len(huge := np.flatnonzero(too_large(values))):
            values[huge], reasons = nan, _with(reasons, huge, coded(["too_large"] * len(huge)))
        values[stopped] = nan  # An import may bring a score for half a run.
        yield metric, Scores(values, reasons)


def joined_scores(parts: Sequence[Scores | None], sizes: Sequence[int]) -> Scores:
    """None stands for so many runs without a score."""
    whole = [
        part or Scores(np.broadcast_to(nan, size), without_codes(size)) for part, size in zip(parts, sizes, strict=True)
    ]
    return Scores(
        np.concatenate([part.values for part in whole], dtype=float), joined([part.reasons for part in whole])
    )


def _entries(cards: Sequence[bytes]) -> tuple[list[Any], Ints]:
    """Those of all the cards, and how many each has. A list for each card would keep Python's cycle collector busy."""
    found = _decode(b"[%bnull]" % b"null,".join([card[1:-1] + b"," if len(card) > 2 else b"" for card in cards]))
    is_end = np.frombuffer(bytes(map(is_, found, repeat(None))), np.bool_)
    return list(compress(found, (~is_end).tobytes())), np.diff(np.flatnonzero(is_end), prepend=-1) - 1


def _with(reasons: Coded, rows: Ints, more: Coded) -> Coded:
    both = joined([reasons, more])
    codes = np.full(len(reasons.codes), NO_CODE, np.min_scalar_type(-len(both.names)))
    codes[:] = both.codes[: len(codes)]
    codes[rows] = both.codes[len(codes) :]
    return Coded(codes, both.names)
