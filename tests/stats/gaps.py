"""Simulated experiments in which the candidate's worst requests go missing. The gate reads each as it grows."""

from functools import cache

import numpy as np
from msgspec.json import encode

from shadowlane.analysis.annotations import Annotations
from shadowlane.analysis.chunk import Chunk
from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.decoding import raw_summaries
from shadowlane.analysis.experiment import ExperimentData
from shadowlane.analysis.scan import Scan
from shadowlane.config import Config
from shadowlane.gate.gate import gate
from shadowlane.gate.requirements import parse
from shadowlane.ledger import Ledger
from shadowlane.record import Effects
from shadowlane.stats.anytime import Sample
from shadowlane.store.scores import split_scores
from shadowlane.store.summary import summarise
from tests.analysis.seeding import BOOM, primary, record, run
from tests.stats.experiments import NEVER

LOOKS = range(250, 3001, 250)
NOT_WORSE = "faithfulness.delta >= -0.05"

# What becomes of a hidden request, and the limit that accepts any amount of that.
FATES = {
    "lost": "loss_rate <= 100%",
    "excluded": "coverage >= 0%",
    "unpaired": "unpaired_rate <= 100%",
    "crashed": "failure_rate <= 100%",
    "unscored": "faithfulness.coverage >= 0%",
}


def worse_at_the_limit(random):
    """The true delta is just short of the requirement, so every pass is false."""
    return random.choice([-1, 0, 1], LOOKS[-1], p=[0.0801, 0.8899, 0.03])


def equal(random):
    return random.choice([-1, 0, 1], LOOKS[-1], p=[0.03, 0.94, 0.03])


def false_passes(fate, experiments, limits=()):
    """Three in four of the requests that the candidate gets wrong have this fate, and no other request has."""
    random, passes = np.random.default_rng(0), 0
    for _ in range(experiments):
        deltas = worse_at_the_limit(random)
        hidden = (deltas < 0) & (random.random(len(deltas)) < 0.75)
        passes += requests_to_pass(deltas, hidden, fate, limits) < NEVER
    return passes / experiments


def requests_to_pass(deltas, hidden=False, fate=None, limits=()):
    requirements = [parse(each) for each in (NOT_WORSE, *limits)]
    hidden = np.broadcast_to(hidden, len(deltas))
    stored = [_stored(int(delta), fate if hides else None) for delta, hides in zip(deltas, hidden, strict=True)]
    for requests in LOOKS:
        rows = {key: each for key, each in enumerate(stored[:requests], start=1) if each}
        ledger = _ledger(len(rows), requests - len(rows), fate)
        cards = {"exact": (list(rows), [card for _, card in rows.values()])}
        [pairs] = Scan(
            [Chunk(list(rows), raw_summaries(summary for summary, _ in rows.values()), cards, _no_bodies)]
        ).pairs(None)
        data = ComparisonData(pairs, Config(), Annotations(), None, ledger)
        if (
            gate(
                "e", ExperimentData(ledger, [data], [], _no_bodies, lambda _: {}, {}, {}), Config(), requirements, ()
            ).result
            == "pass"
        ):
            return requests
    return NEVER


def requests_for_the_interval_alone(deltas):
    return next((n for n in LOOKS if Sample(deltas[:n].astype(float), (-1, 1)).interval()[0] >= -0.05), NEVER)


@cache
def _stored(delta, fate):
    if fate in ("lost", "excluded"):
        return None
    fields = {"crashed": {"error": BOOM}, "unscored": {}}.get(fate, {"score": float(delta >= 0)})
    candidates = [] if fate == "unpaired" else [run(judge="exact", effects=Effects("imported"), **fields)]
    body, scores = split_scores(record(primary(score=float(delta <= 0), judge="exact"), *candidates))
    return encode(summarise(body)), encode(scores.get("exact", []))


def _ledger(processed, unseen, fate):
    if fate == "excluded":
        return Ledger(seen=processed + unseen, excluded={"too_large": unseen}, enqueued=processed, processed=processed)
    seen = processed + unseen
    return Ledger(seen=seen, enqueued=seen, processed=processed, abandoned=unseen, losses={"drain_timeout": unseen})


def _no_bodies(keys):
    return iter(())
