"""Days and hours in UTC, which `--by` takes as it does a tag."""

from datetime import UTC, datetime

import numpy as np

from shadowlane.analysis.pairs import NO_CODE, Coded, Pairs
from shadowlane.stats.bootstrap import Floats

PERIODS = {"day": 86_400, "hour": 3_600}  # In seconds.
MAX_PERIODS = 1000


def is_period(pairs: Pairs, tag: str) -> bool:
    """A tag or a fact of the same name comes first."""
    return tag in PERIODS and not (tag in pairs.tags and pairs.tags[tag].names)


def labels_of(pairs: Pairs, tag: str) -> Coded:
    """Each row's value of a tag or a trait, or the name of its period. Periods are coded in the order of time."""
    if not is_period(pairs, tag):
        return pairs.tags[tag]
    known, codes = ~np.isnan(pairs.times), np.full(len(pairs.times), NO_CODE, np.int32)
    starts, codes[known] = np.unique(_starts(pairs.times[known], tag), return_inverse=True)
    names = np.datetime_as_string(starts.astype("datetime64[s]"), "D" if tag == "day" else "m").tolist()
    return Coded(codes, names)


def start_of(name: str) -> datetime:
    return datetime.fromisoformat(name).replace(tzinfo=UTC)


def offered(pairs: Pairs) -> list[str]:
    """The periods that these pairs can be sliced by."""
    times = pairs.times[~np.isnan(pairs.times)]
    return [
        tag
        for tag, seconds in (PERIODS.items() if len(times) else ())
        if np.ptp(times) < (MAX_PERIODS - 1) * seconds or len(np.unique(_starts(times, tag))) <= MAX_PERIODS
    ]


def _starts(times: Floats, tag: str) -> Floats:
    return np.floor(times / PERIODS[tag]) * PERIODS[tag]
