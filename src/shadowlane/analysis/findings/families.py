"""The families of slices that are searched, and how they share a measure's chance of a false finding."""

from itertools import combinations
from typing import NamedTuple

from shadowlane.analysis.findings.attributes import Attribute, Tag, Word
from shadowlane.analysis.findings.since import Since
from shadowlane.analysis.pairs import Coded, Pairs
from shadowlane.stats.clusters import Ints

MOST_SLICES = 1 << 20  # In one family.
_FOR_TAGS, _FOR_WORDS, _FOR_TIME = 0.7, 0.2, 0.1


class Family(NamedTuple):
    """All the slices of one attribute, or of one pair of them."""

    attributes: tuple[Attribute, ...]
    share: float


def families(pairs: Pairs, order: Ints) -> list[Family]:
    """Single attributes have half of the chance, and pairs of them the other half. A word can pair with a word."""
    weighted = attributes(pairs, order)
    singles = [Family((each,), weight) for each, weight in weighted]
    doubles = [Family((one, other), a * b) for (one, a), (other, b) in combinations(weighted, 2)]
    doubles += [Family((each, each), weight**2 / 4) for each, weight in weighted if isinstance(each, Word)]
    doubles = [it for it in doubles if len(it.attributes[0].values) * len(it.attributes[1].values) <= MOST_SLICES]
    halves = [(half, sum(each.share for each in half)) for half in (singles, doubles) if half]
    return [each._replace(share=each.share / total / len(halves)) for half, total in halves for each in half]


def attributes(pairs: Pairs, order: Ints) -> list[tuple[Attribute, float]]:
    """Those that tell some records from others, each with its weight."""
    first = pairs.first_trials if len(pairs.first_trials) < len(pairs.keys) else slice(None)
    columns = sorted(each for each in pairs.tags.items() if each[0] not in pairs.asked_only)
    every_tag = (Tag(name, Coded(each.codes[first], each.names), order) for name, each in columns)
    tags = [each for each in every_tag if each.values]
    weighted = [
        (Since(pairs.times[first], order), _FOR_TIME),
        *((each, _FOR_TAGS / len(tags)) for each in tags),
        (Word(pairs.words._replace(at=pairs.words.at[first]), order), _FOR_WORDS),
    ]
    return [(each, weight) for each, weight in weighted if each.values]
