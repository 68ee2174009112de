"""How a candidate's trials of one record differ from each other."""

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.pairs import Pairs
from shadowlane.analysis.results import Trials
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import mean

MOST_K = 10


def trials(data: ComparisonData) -> Trials | None:
    pairs = data.pairs
    repeated = int(np.count_nonzero(pairs.trial_counts > 1))
    if not repeated:
        return None

    def average(by_record: Floats) -> float | None:
        return mean(pairs.records_clustered(by_record).means)

    return Trials(
        pairs=repeated,
        varied_writes_rate=average(varied_writes(pairs)),
        score_range={name: average(spread(pairs, each.candidate.values)) for name, each in pairs.metrics.items()},
        pass_hat_k={name: list(map(average, pass_hat_k(data, name))) for name in success_scores(data)},
    )


def spread(pairs: Pairs, values: Floats) -> Floats:
    """For each record, the highest value less the lowest, where two trials have one."""
    first = pairs.first_trials
    known = np.add.reduceat(~np.isnan(values), first, dtype=int)
    return np.where(known > 1, np.fmax.reduceat(values, first) - np.fmin.reduceat(values, first), np.nan)


def varied_writes(pairs: Pairs) -> Floats:
    varied: Floats = np.sign(spread(pairs, pairs.tool_calls["writes"]))
    return varied


def success_scores(data: ComparisonData) -> list[str]:
    """The metrics with `success` in their name whose every score is 0 or 1."""
    return [
        name
        for name, judged in data.pairs.metrics.items()
        if "success" in name.lower()
        and np.isin(judged.candidate.values[~np.isnan(judged.candidate.values)], (0, 1)).all()
    ]


def pass_hat_k(data: ComparisonData, metric: str, unscored: float = np.nan) -> list[Floats]:
    """For k from 1, the chance that k of the record's trials, drawn without replacement, all succeeded.

    It is NaN for a record outside the judge's sample, even if its runs failed.
    """
    pairs, judged = data.pairs, data.pairs.metrics[metric]
    scores = judged.candidate.values
    scores = np.where(np.isnan(scores) & judged.drawn, np.where(pairs.candidate.failed, 0, unscored), scores)
    tried = np.add.reduceat(~np.isnan(scores), pairs.first_trials, dtype=int)
    won = np.add.reduceat(np.nan_to_num(scores), pairs.first_trials)
    chance, found = np.ones(len(tried)), []
    for drawn in range(min(MOST_K, tried.max())):
        chance = chance * np.maximum(won - drawn, 0) / np.where(tried > drawn, tried - drawn, np.nan)
        found.append(chance)
    return found
