"""What a candidate's failed runs failed with."""

from collections import Counter

import numpy as np

from shadowlane.analysis.pairs import NO_CODE, Fetch, Pairs
from shadowlane.analysis.results import ErrorCount
from shadowlane.record import Error
from shadowlane.stats.clusters import Ints

MOST_ERRORS = 5


def errors(pairs: Pairs, fetch: Fetch) -> list[ErrorCount]:
    """The commonest types, each with the message of its first run."""
    codes, counts = pairs.error_types.codes, Counter(pairs.error_types.counts())
    typed = np.flatnonzero(codes != NO_CODE)
    examples = _errors_at(pairs, typed[np.unique(codes[typed], return_index=True)[1]], fetch)
    # A summary of format 1 does not hold the type, so those records are read whole.
    untyped = _errors_at(pairs, np.flatnonzero(pairs.candidate.failed & (codes == NO_CODE)), fetch)
    counts.update(error.type for error in untyped)
    messages = {error.type: error.message for error in reversed([*untyped, *examples])}
    commonest = sorted(counts.items(), key=lambda each: (-each[1], each[0]))[:MOST_ERRORS]
    return [ErrorCount(name, count, messages.get(name, "")) for name, count in commonest]


def _errors_at(pairs: Pairs, rows: Ints, fetch: Fetch) -> list[Error]:
    places = set(zip(pairs.keys[rows].tolist(), pairs.positions[rows].tolist(), strict=True))
    return [
        run.error
        for key, _, runs in fetch(sorted({key for key, _ in places}))
        for position, run in enumerate(runs)
        if run.error and (key, position) in places
    ]
