"""Simulated experiments with and without a harmed slice, built as columns. The tests and the benchmark share them."""

import tempfile
from dataclasses import replace
from functools import cache

import numpy as np

from shadowlane.analysis.experiment import read_experiment
from shadowlane.analysis.findings.attributes import matching
from shadowlane.analysis.findings.listed import findings
from shadowlane.analysis.input_traits import INPUT_TRAITS, input_traits
from shadowlane.analysis.pairs import NO_CODE, Coded, Scores
from shadowlane.analysis.words import CODE, Words
from shadowlane.config import Config
from shadowlane.gate.bounded import Query
from shadowlane.gate.bounds import requirable
from shadowlane.gate.requirements import parse
from shadowlane.gate.slices import broken_slices
from shadowlane.ledger import Ledger
from shadowlane.record import Effects
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import primary, record, run

PAIRS, HARMED, LOSS, GAIN = 3000, 120, 0.3, 0.03
LOOKS = (100, 200, 400, 600, 800, 1000, 1250, 1500, 1750, 2000, 2500, 3000)
START = 1_780_000_000


_ASKED = [  # A question, and what makes it long.
    ("How do I change the {} of my account?", " I have already tried the settings page, and it did not help me."),
    (
        "Wie kann ich in meinem Konto {} ändern?",
        " Ich habe es schon in den Einstellungen versucht, leider ohne Erfolg.",
    ),
]
_TOPICS = ["password", "invoice", "address", "language", "picture", "limit", "currency", "phone", "email", "plan"]


def question(random, german, long):
    short, more = _ASKED[int(german)]
    return short.format(random.choice(_TOPICS)) + more * int(long)


@cache
def made_up_questions():
    random = np.random.default_rng(0)
    return Questions([question(random, random.random() < 0.3, random.random() < 0.2) for _ in range(400)])


class Questions:
    """The inputs that requests are drawn from, with the traits and the words that the product finds in them."""

    def __init__(self, texts):
        self.records = [record(primary()).replace(input={"question": text}) for text in texts]
        traits = list(map(input_traits, self.records))
        self.words = np.frombuffer(b"".join(each.words for each in traits), CODE).reshape(len(texts), -1)
        self.traits = {name: _coded([each.values.get(name) for each in traits]) for name in INPUT_TRAITS}

    def traffic(self, random, size=PAIRS, where=None):
        """One request a minute, with three tags. Exactly `HARMED` of them match `where`, if it is given."""
        drawn = random.integers(len(self.records), size=size * (20 if where else 1))
        tags = {
            "tier": Coded(random.choice(3, len(drawn), p=[0.6, 0.3, 0.1]).astype(np.int32), ["free", "pro", "team"]),
            "region": tag(random, len(drawn), 6),
            "topic": tag(random, len(drawn), 25),
        }
        pairs = _template().pairs.take(np.zeros(len(drawn), int))
        tags |= {name: each.take(drawn) for name, each in self.traits.items()}
        pairs = replace(pairs, tags=tags, words=Words(self.words, drawn))
        if where:
            inside = matching(pairs, where)
            kept = [*np.flatnonzero(inside)[:HARMED], *np.flatnonzero(~inside)[: size - HARMED]]
            assert len(kept) == size
            pairs = pairs.take(random.permutation(kept))
        keys = np.arange(size)
        pairs = replace(pairs, keys=keys, clusters=keys, rows=2 * keys + 1, times=START + 60.0 * keys)

        def bodies(wanted):
            return [(key, self.records[pairs.words.at[key]].replace(id=f"r{key}")) for key in wanted]

        return replace(_template(), pairs=pairs, bodies=bodies)


def tag(random, size, values):
    return Coded(random.integers(values, size=size, dtype=np.int32), [str(each) for each in range(values)])


def measured(data, scores=(), subjects=None, **columns):
    """Each score and each column is the primary's values and then the candidate's."""
    reasons, sides = Coded(np.full(len(data.pairs.keys), NO_CODE, np.int32), []), {}
    for at, side in enumerate(("primary", "candidate")):
        own = {(name, "exact"): Scores(np.asarray(each[at], float), reasons) for name, each in dict(scores).items()}
        sides[side] = data.pairs.runs(side)._replace(scores=own, **{name: each[at] for name, each in columns.items()})
    clusters = data.pairs.clusters if subjects is None else subjects
    return replace(data, pairs=replace(data.pairs, clusters=clusters, **sides))


def graded(random, deltas):
    before = random.uniform(0.45, 0.8, len(deltas))
    return before, np.clip(before + deltas + random.normal(0, 0.15, len(deltas)), 0, 1)


def binary(random, deltas, rate=0.95):
    """The two sides are right or wrong independently of each other."""
    return random.random(len(deltas)) < rate, random.random(len(deltas)) < rate + deltas


def related(random, deltas):
    """The primary is right in 80% of the requests. In four of five, the two sides have the same luck."""
    luck = random.random(len(deltas))
    return luck < 0.8, np.where(random.random(len(deltas)) < 0.8, luck, random.random(len(deltas))) < 0.8 + deltas


SCORES = {
    "graded, deviation 0.15": graded,
    "0 or 1, from 0.95, independent": binary,
    "0 or 1, from 0.8, related": related,
    "0 or 1, from 0.8, independent": lambda random, deltas: binary(random, deltas, 0.8),
}


def with_the_usual(random, data, scores, subjects=None):
    """With failures, latency and cost that are alike on both sides. They take their part of the 5%."""
    shape = 2, len(data.pairs.keys)
    return measured(
        data,
        scores,
        subjects,
        failed=random.random(shape) < 0.02,
        latency_ms=300 * (1 + random.pareto(1.1, shape)),
        cost_usd=random.lognormal(-6, 1, shape),
    )


def _by_subject(random, size):
    """Each subject leans one way, and the leanings average 0. A few subjects send most of the requests."""
    subjects = random.zipf(1.2, size) % size
    delta = 0.4 * random.choice([-1, 1], size)[subjects] + random.uniform(-0.1, 0.1, size)
    return {"a": (np.full(size, 0.5), 0.5 + delta)}, subjects


# Each gives the scores, and the subject of each pair. No slice has a true delta other than that of all pairs.
NULLS = {
    "graded, with a delta of 0": lambda random, size: ({"a": graded(random, np.zeros(size))}, None),
    "0 or 1 at even odds": lambda random, size: ({"a": binary(random, np.zeros(size), 0.5)}, None),
    "five scores": lambda random, size: ({name: binary(random, np.zeros(size), 0.8) for name in "abcde"}, None),
    "small gains and rare large losses": lambda random, size: (
        {"a": (np.full(size, 0.98), np.where(random.random(size) < 0.02, 0, 1))},
        None,
    ),
    "subjects who each lean one way": _by_subject,
    "worse by 0.2 everywhere": lambda random, size: ({"a": binary(random, np.full(size, -0.2), 0.8)}, None),
}


def unharmed(questions, null, seed):
    random = np.random.default_rng(seed)
    return with_the_usual(random, questions.traffic(random), *null(random, PAIRS))


def at_looks(data, looks=LOOKS):
    return (replace(data, pairs=data.pairs.take(np.arange(size))) for size in looks)


def ever_shows_a_finding(data, looks=LOOKS):
    return any(map(findings, at_looks(data, looks)))


def holds_back(data, limit=-0.02):
    """Whether some slice breaks this limit on the score's delta."""
    query = Query(data, parse(f"a.delta >= {limit}"), {"failure_rate"})
    return bool(broken_slices(data, [query], requirable(Ledger(), data.config, [data])))


def harmed(questions, where, score, seed):
    """The slice loses `LOSS`, and the others gain so much that the mean improves."""
    random = np.random.default_rng(seed)
    data = questions.traffic(random, where=where)
    return with_the_usual(random, data, {"a": score(random, np.where(matching(data.pairs, where), -LOSS, GAIN))})


def lately_worse(questions, seed, size=1000, last=100):
    """The candidate falls from 0.85 to 0.5 in the last requests."""
    random = np.random.default_rng(seed)
    deltas = np.where(np.arange(size) < size - last, 0, -0.35)
    return with_the_usual(random, questions.traffic(random, size), {"a": binary(random, deltas, 0.85)})


def finds_a_time(data):
    return any(each.measure == "a" and "@since" in each.where for each in findings(data))


def is_much_the_same(rows, others):
    return (rows & others).sum() >= 0.8 * (rows | others).sum()


def finds_it_first(data, where):
    """Under any description that has much the same pairs."""
    first = [each for each in findings(data)[:1] if each.measure == "a"]
    return any(is_much_the_same(matching(data.pairs, each.where), matching(data.pairs, where)) for each in first)


def _coded(values):
    names = sorted(set(values) - {None})
    return Coded(np.array([NO_CODE if each is None else names.index(each) for each in values], np.int32), names)


@cache
def _template():
    with tempfile.TemporaryDirectory() as folder, SqlStore(f"{folder}/one.db", create=True) as sql:
        sql.save([record(primary(), run(effects=Effects("imported")))])
        return replace(read_experiment(sql, "support", Config()).comparisons[0], ledger=None, compared=())
