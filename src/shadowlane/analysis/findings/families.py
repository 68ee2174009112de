"""The families of slices that are searched, and how they share a measure's chance of a false finding."""

from itertools import combinations
from typing import NamedTuple

from shadowlane.analysis.findings.attributes import Attribute, Tag, Word
from shadowlane.analysis.findings.since import Since
from shadowlane.analysis.pairs import Coded, Pairs
from shadowlane.stats.clusters import Ints

MOST_SLICES = 1 << 20  # In one family.
# The parts of a measure's chance of a false finding. Time has its own, since very many starts share it.
_FOR_TIME_ALONE, _FOR_OTHERS_ALONE, _FOR_TWO = 0.2, 0.4, 0.4
# Within a part, a family weighs as its attribute does, or as the product of its two.
_TAGS_WEIGHT, _WORDS_WEIGHT, _TIME_WEIGHT = 0.75, 0.2, 0.05


class Family(NamedTuple):
    """All the slices of one attribute, or of one pair of them."""

    attributes: tuple[Attribute, ...]
    share: float


def families(pairs: Pairs, order: Ints) -> list[Family]:
    """Each attribute alone, and each two together. A word can pair with a word. The shares add up to 1."""
    weighted = attributes(pairs, order)
    time = [Family((each,), weight) for each, weight in weighted if isinstance(each, Since)]
    others = [Family((each,), weight) for each, weight in weighted if not isinstance(each, Since)]
    doubles = [Family((one, other), a * b) for (one, a), (other, b) in combinations(weighted, 2)]
    doubles += [Family((each, each), weight**2 / 4) for each, weight in weighted if isinstance(each, Word)]
    doubles = [it for it in doubles if len(it.attributes[0].values) * len(it.attributes[1].values) <= MOST_SLICES]
    return _scaled(
        [*_scaled(time, _FOR_TIME_ALONE), *_scaled(others, _FOR_OTHERS_ALONE), *_scaled(doubles, _FOR_TWO)], 1
    )


def attributes(pairs: Pairs, order: Ints) -> list[tuple[Attribute, float]]:
    """Those that tell some records from others, each with its weight."""
    first = pairs.first_trials if len(pairs.first_trials) < len(pairs.keys) else slice(None)
    columns = sorted(each for each in pairs.tags.items() if each[0] not in pairs.asked_only)
    every_tag = (Tag(name, Coded(each.codes[first], each.names), order) for name, each in columns)
    tags = [each for each in every_tag if each.values]
    weighted = [
        (Since(pairs.times[first], order), _TIME_WEIGHT),
        *((each, _TAGS_WEIGHT / len(tags)) for each in tags),
        (Word(pairs.words._replace(at=pairs.words.at[first]), order), _WORDS_WEIGHT),
    ]
    return [(each, weight) for each, weight in weighted if each.values]


def _scaled(found: list[Family], total: float) -> list[Family]:
    """In the same proportions, with shares that add up to `total`."""
    before = sum(each.share for each in found)
    return [each._replace(share=total * each.share / before) for each in found]
