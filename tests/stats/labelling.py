"""Simulated review, through the report's own estimator. The tests and the benchmark share it.

A label or a judge's choice is 1 for the candidate, -1 for the primary and 0 for neither. NaN is no choice.
"""

import json
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from shadowlane.analysis.annotations import Annotations
from shadowlane.analysis.experiment import read_experiment
from shadowlane.analysis.labels import DELTA, label_rate, strata
from shadowlane.analysis.pairs import NO_CODE, Coded, Scores
from shadowlane.config import Config
from shadowlane.diffing.diff import RISK_CLASSES
from shadowlane.store.sql import SqlStore
from tests.analysis.reviewing import label, pairs

PAIRS = 5000
JUDGE = "pairwise/model"
PREFERENCES = {1: "candidate_better", -1: "primary_better", 0: "both_fine"}


@cache
def _stored():
    with tempfile.TemporaryDirectory() as folder, SqlStore(Path(folder) / "labels.db", create=True) as sql:
        sql.save(pairs(other=PAIRS))
        return read_experiment(sql, sql.experiment(None), Config()).comparisons[0]


def comparison(truth, labelled, choices=None, subjects=None, unsafe=None):
    """One disagreement for each of `truth`, with a label on those `labelled`. `choices` is by metric."""
    size, stored = len(truth), _stored()
    found = stored.pairs.take(np.arange(PAIRS) < size)
    unsafe = np.zeros(size, bool) if unsafe is None else unsafe
    no_reasons = Coded(np.full(size, NO_CODE), [])
    scores = {(name, JUDGE): Scores((each + 1) / 2, no_reasons) for name, each in (choices or {}).items()}
    classes = np.where(unsafe, RISK_CLASSES.index("unsafe"), found.tool_calls["risk_class"])
    found = replace(
        found,
        primary=found.primary._replace(scores=scores),
        candidate=found.candidate._replace(scores=scores),
        clusters=found.clusters if subjects is None else subjects,
        tool_calls=found.tool_calls | {"risk_class": classes},
    )
    given = {(int(at) + 1, 1): label(PREFERENCES[truth[at]], "unsafe" if unsafe[at] else "other") for at in labelled}
    return replace(stored, pairs=found, annotations=Annotations(given))


def estimate(data, rate=DELTA):
    return label_rate(data, rate, list(strata(data).values()))


def sides(random, share=0.5, size=PAIRS):
    return np.where(random.random(size) < share, 1.0, -1.0)


def judged(random, truth, right=0.95):
    return truth * sides(random, right, len(truth))


def recorded(path, subset, judge):
    """For each of LLMBar's pairs: 1 if the judge was right in both orders, -1 if wrong in both, and otherwise 0."""
    rows = [row for row in map(json.loads, path.read_text("utf-8").splitlines()) if row["subset"] == subset]
    votes = [(row["label"], *row["votes"][judge]) for row in rows]
    return np.array([0.0 if a != b or a is None else 1.0 if a == better else -1.0 for better, a, b in votes])


# Each of these gives the comparison at every look. People prefer neither side, so any verdict is false.


def many_metrics_and_two_groups(random, looks):
    unsafe = np.arange(PAIRS) % 5 == 0
    truth = sides(random, np.where(unsafe, 0.1, 0.6))
    choices = {f"m{right}": judged(random, truth, right) for right in (0.95, 0.8, 0.5, 0.2)}
    queues = [random.permutation(np.flatnonzero(each)) for each in (unsafe, ~unsafe)]
    return (comparison(truth, np.r_[queues[0][:60], queues[1][:n]], choices, unsafe=unsafe) for n in looks)


def a_judge_that_favours_light_users(random, looks):
    """Half of the pairs are from 100 heavy users, who are far more likely to have a label."""
    heavy = random.random(PAIRS) < 0.5
    subjects = np.where(heavy, random.integers(100, size=PAIRS), 100 + np.arange(PAIRS))
    truth, queue = sides(random), random.permutation(PAIRS)
    choices = {"preference": np.where(heavy, -1.0, judged(random, truth) + 1).clip(-1, 1)}
    choices["preference"][~heavy & (random.random(PAIRS) < 0.8)] = 1
    return (comparison(truth, queue[:n], choices, subjects) for n in looks)


def a_backlog_after_labelling(random, looks):
    """The labelled pairs all have a score from a biased judge, and the pairs stored since have none."""
    truth, queue = sides(random), random.permutation(1000)
    choices = np.where(random.random(PAIRS) < 0.7, 1, truth)
    choices[1000:] = np.nan
    return (comparison(truth, queue[:n], {"preference": choices}) for n in looks)


def a_judge_that_drifts_after_labelling(random, looks):
    """It was right on the pairs that existed during review, and has favoured the candidate ever since."""
    truth, queue = sides(random), random.permutation(1000)
    choices = np.where(np.arange(PAIRS) < 1000, judged(random, truth), 1)
    return (comparison(truth, queue[:n], {"preference": choices}) for n in looks)


def a_judge_that_fails_where_the_candidate_loses(random, looks):
    truth, queue = sides(random), random.permutation(PAIRS)
    choices = np.where((truth < 0) & (random.random(PAIRS) < 0.7), np.nan, judged(random, truth))
    return (comparison(truth, queue[:n], {"preference": choices}) for n in looks)


def labels_on_most_of_a_growing_store(random, looks):
    """The judge's own mean is then hardly better known than the labels'."""
    truth, places = sides(random), random.random(PAIRS)
    for n in looks:
        size = n * 3 // 2
        yield comparison(truth[:size], np.argsort(places[:size])[:n], {"preference": truth[:size]})


HARD_CASES = [
    many_metrics_and_two_groups,
    a_judge_that_favours_light_users,
    a_backlog_after_labelling,
    a_judge_that_drifts_after_labelling,
    a_judge_that_fails_where_the_candidate_loses,
    labels_on_most_of_a_growing_store,
]


def false_verdicts(case, experiments, looks):
    random = np.random.default_rng(0)
    return np.mean([any(estimate(data).side for data in case(random, looks)) for _ in range(experiments)])
