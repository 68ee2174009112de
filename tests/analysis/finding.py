"""A store in which retrieval is broken for long German questions, and better for all others."""

from datetime import UTC, datetime, timedelta

import numpy as np

from shadowlane.record import Effects
from tests.analysis.seeding import primary, record, run
from tests.stats.slices import question

MORNING = datetime(2026, 3, 2, 9, tzinfo=UTC)


def shadow(name="shadow", **fields):
    return run(name, **{"effects": Effects("imported"), "judge": "exact", **fields})


def numbered(records):
    return [each.replace(id=f"r{n}", time=MORNING + timedelta(minutes=n)) for n, each in enumerate(records)]


def broken_for_long_german(size=3000):
    """The records, and the ids of the 4% in which recall falls from 0.97 to 0.68."""
    random, records = np.random.default_rng(0), []
    for n in range(size):
        broken = n % 25 == 0
        german, long = (True, True) if broken else [(0, 0), (0, 0), (0, 1), (1, 0)][random.integers(4)]
        before, after = (n % 750 > 0, n // 25 % 25 >= 8) if broken else random.random(2) < [0.9, 0.96]
        first, second = ({"scores": {"recall": float(it)}, "judges": {"recall": "exact"}} for it in (before, after))
        asked = {"question": question(random, german, long)}
        records.append(record(primary(**first), shadow(**second)).replace(input=asked))
    return numbered(records), {f"r{n}" for n in range(0, size, 25)}


def with_a_slice(inside, outside, size=600, every=10):
    """Each function makes a record from its number. One in so many is made by the first, and is tagged plan=team."""
    made = ((inside, "team") if n % every == 0 else (outside, "free") for n in range(size))
    return numbered(make(n).replace(tags={"plan": plan}) for n, (make, plan) in enumerate(made))


def scored(before, after, judge="exact", **fields):
    return lambda _: record(primary(score=before, judge=judge), shadow(score=after, judge=judge, **fields))


def measuring(name, before, after):
    return lambda _: record(primary(**{name: before}), shadow(**{name: after}))
