"""From the screen's leads to the slices that are proven, each under the description that fits its harm best."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shadowlane.analysis.comparison_data import ComparisonData
from shadowlane.analysis.findings.attributes import FEWEST, Word
from shadowlane.analysis.findings.families import Family, families
from shadowlane.analysis.findings.screen import Condition, Lead, Target, screen
from shadowlane.analysis.findings.since import Since
from shadowlane.analysis.pairs import Mask
from shadowlane.analysis.results import SINCE, WORD
from shadowlane.analysis.words import words_in
from shadowlane.stats.bootstrap import Floats
from shadowlane.stats.clusters import Ints

_EXAMPLES = 3
_ROUNDS = 4  # Each finds one slice of a target.
_RIVALS = 6  # How many proven descriptions of it are compared.
_FAMILIES_AGAIN = 60  # How many are screened after the first round.
_TRIED_RECORDS, _LEAST_TRIES, _MOST_TRIES = 1e7, 20, 200  # A try reads every record, so a large search has fewer.


class Suspect(NamedTuple):
    """A slice that is put to the proof."""

    conditions: tuple[Condition, ...]
    members: Mask  # For each record.
    alpha: float  # Its own chance of a false finding.

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.members))

    @property
    def by_lack(self) -> bool:
        return any(each.value is None for each in self.conditions)

    @property
    def evidence_needed(self) -> float:
        return -math.log(self.alpha)


Proof = Callable[[Suspect, Target], bool]  # The target has no values in the slices that were found before.


class Search:
    """One comparison's records in a fixed random order, and the slices that they can be put into."""

    def __init__(self, data: ComparisonData) -> None:
        self.data, pairs = data, data.pairs
        self.records = len(pairs.first_trials)
        self.order = np.random.default_rng(0).permutation(self.records)
        self._clusters: Ints | None = None
        if pairs.cluster_count < self.records:
            self._clusters = np.unique(pairs.clusters[pairs.first_trials], return_inverse=True)[1][self.order]

    def column(self, by_run: Floats) -> Floats:
        """Each record's trials, averaged."""
        pairs = self.data.pairs
        by_record = by_run if len(by_run) == self.records else pairs.by_record.means(by_run)
        return by_record[self.order]

    def runs(self, members: Mask) -> Mask:
        """For each row of the pairs."""
        by_record = np.empty_like(members)
        by_record[self.order] = members
        return np.repeat(by_record, self.data.pairs.trial_counts)

    def means(self, values: Floats, members: Mask | None = None) -> Floats:
        """One for each cluster, from those of its records that are members and have a value."""
        records = slice(None) if members is None else np.flatnonzero(members)
        known = ~np.isnan(own := values[records])
        if self._clusters is None:
            return own[known]
        counts = np.bincount(clusters := self._clusters[records][known])
        return np.asarray(np.bincount(clusters, own[known])[counts > 0] / counts[counts > 0], float)

    def proven(self, targets: Sequence[Target], proofs: Sequence[Proof]) -> list[list[Suspect]]:
        """For each target, slices that pass its proof.

        One harm makes many leads. So each round takes one slice, and the next looks again without its records.
        """
        found: list[list[Suspect]] = [[] for _ in targets]
        live = {at: each for at, each in enumerate(targets) if not each.rounded.hopeless}
        covered = {at: np.zeros(self.records, bool) for at in live}
        searched = self._families if live and self.data.pairs.cluster_count > FEWEST else []
        for _ in range(_ROUNDS):
            screened = screen(searched, list(live.values()), self.records, self._clusters)
            fruitful: list[Lead] = []
            for at, leads in zip(list(live), screened, strict=True):
                target = live.pop(at)
                if best := self._best(target, proofs[at], leads):
                    if 2 * np.count_nonzero(best.members & covered[at]) < best.size:  # Most of it is new.
                        found[at].append(best)
                    covered[at] |= best.members
                    live[at] = replace(target, values=np.where(best.members, np.nan, target.values))
                    fruitful += leads
            ranked = (each.family for each in sorted(fruitful, key=lambda each: -each.promise))
            searched = list(dict.fromkeys([*ranked, *searched]))[:_FAMILIES_AGAIN]
        return found

    def newest(self, target: Target, alpha: float) -> Suspect | None:
        """The records since the time at which the target's values seem to have risen. Nothing is proven of them."""
        for family in () if target.rounded.hopeless else self._families:
            if isinstance(since := family.attributes[0], Since):
                start = since.change(target.values, np.ones(self.records, bool))
                return None if start is None else self._suspect((Condition(since, start),), alpha)
        return None

    def examples(self, suspect: Suspect, values: Floats) -> list[str]:
        """The ids of the slice's records with the highest values. Of equal ones, the newest."""
        records = np.flatnonzero(suspect.members & ~np.isnan(values))
        places = self.order[records]
        keys = self.data.pairs.by_record.codes[places[np.lexsort((-places, -values[records]))[:_EXAMPLES]]].tolist()
        ids = {key: record.id for key, record in self.data.bodies(keys)}
        return [ids[key] for key in keys if key in ids]

    def where(self, suspect: Suspect) -> dict[str, str | None]:
        """Only the codes of words are at hand, so a record of the slice spells them. Empty if those were erased."""
        where: dict[str, str | None] = {}
        for attribute, value in suspect.conditions:
            if isinstance(attribute, Since):
                where[SINCE] = datetime.fromtimestamp(value, UTC).isoformat()
            elif not isinstance(attribute, Word):
                where[attribute.key] = value
        if not (codes := [value for attribute, value in suspect.conditions if isinstance(attribute, Word)]):
            return where
        keys = self.data.pairs.by_record.codes[self.order[np.flatnonzero(suspect.members)[:FEWEST]]]
        for _, record in self.data.bodies(keys.tolist()):
            if (words := words_in(record)).keys() >= set(codes):
                return where | {WORD: " ".join(sorted(words[code] for code in codes))}
        return {}

    @cached_property
    def _families(self) -> list[Family]:
        return families(self.data.pairs, self.order)

    def _best(self, target: Target, proof: Proof, leads: list[Lead]) -> Suspect | None:
        """Of the first few leads that are proven, the likeliest: it must fit the harm, and a large share helps it."""
        if not (rivals := self._rivals(target, proof, leads)):
            return None
        everyone = self.means(target.values)
        fits = [_fit(self.means(target.values, suspect.members), everyone) for suspect, _ in rivals]
        noise = max(max(fits)[1], float(everyone.var()), 1e-12)
        scores = [explained / noise / 2 + prior for (explained, _), (_, prior) in zip(fits, rivals, strict=True)]
        best = rivals[int(np.argmax(scores))][0]
        # What the records have tells a reader more than what they lack.
        same = (each for each, _ in rivals if not each.by_lack and np.array_equal(each.members, best.members))
        return next(same, best) if best.by_lack else best

    def _rivals(self, target: Target, proof: Proof, leads: list[Lead]) -> list[tuple[Suspect, float]]:
        """The first few slices that are proven, each with the log of how likely its description is beforehand."""
        rivals: list[tuple[Suspect, float]] = []
        tried: set[tuple[Condition, ...]] = set()
        retimed: set[tuple[Condition, ...]] = set()  # The other condition of each rival that has a time.
        for lead in leads[: int(np.clip(_TRIED_RECORDS / self.records, _LEAST_TRIES, _MOST_TRIES))]:
            for each in self._with_simpler(lead):
                timed = isinstance(each.conditions[0].attribute, Since)
                if each.conditions in tried or (timed and each.conditions[1:] in retimed):
                    continue
                tried.add(each.conditions)
                suspect = self._suspect(each.conditions, each.share * target.alpha)
                if proof(suspect, target):
                    if timed:
                        suspect = self._retimed(suspect, target, proof)
                        retimed.add(each.conditions[1:])
                    rivals.append((suspect, math.log(each.share) - len(each.conditions)))
                elif each is lead:
                    break
            if len(rivals) >= _RIVALS:
                break
        return rivals

    def _with_simpler(self, lead: Lead) -> Iterator[Lead]:
        """The lead, and then each of its two conditions alone."""
        yield lead
        for attribute, value in lead.conditions if len(lead.conditions) > 1 else ():
            family = next(each for each in self._families if each.attributes == (attribute,))
            share = family.share * attribute.shares[attribute.values.index(value)]
            yield Lead((Condition(attribute, value),), share, family)

    def _suspect(self, conditions: tuple[Condition, ...], alpha: float) -> Suspect:
        members = [attribute.having(value) for attribute, value in conditions]
        return Suspect(conditions, members[0] & members[-1], alpha)

    def _retimed(self, suspect: Suspect, target: Target, proof: Proof) -> Suspect:
        """The screen knows only a few windows. The start is moved to the change, if the slice is then still proven."""
        (since, start), *others = suspect.conditions
        assert isinstance(since, Since)
        among = others[0].attribute.having(others[0].value) if others else np.ones(self.records, bool)
        if (change := since.change(target.values, among)) is None or not (share := since.share_of(change)):
            return suspect
        moved = self._suspect((Condition(since, change), *others), suspect.alpha * share / since.share_of(start))
        return moved if proof(moved, target) else suspect


def _fit(own: Floats, everyone: Floats) -> tuple[float, float]:
    """The sum of squares that a slice explains, and the variance that is left within it."""
    if not len(own):
        return 0, 0
    rest = max(1 - len(own) / len(everyone), 0.1) if len(own) < len(everyone) else 1
    return float(len(own) * max(0, own.mean() - everyone.mean()) ** 2 / rest), float(own.var())
