"""The local judge: word overlap, corrected by an entailment model that reads the closest context sentences."""

import textwrap
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadowlane.errors import missing_extra
from shadowlane.scoring.claims import Claim, abstains, sentences
from shadowlane.scoring.judge import Judge, answer_relevance
from shadowlane.scoring.lexical import Verdict, claim_scorers, overlaps
from shadowlane.scoring.sample import Sample
from shadowlane.scoring.words import Word, telling_words, vocabulary, weight

if TYPE_CHECKING:
    from shadowlane.scoring.local_models import Models

PREMISE_SENTENCES = 2
SENTENCE_CHARACTERS = 600  # Text without full stops is cut, or the models would see only its start.
MISSING_WITHOUT_ENTAILMENT = 0.2
MISSING_WITH_ENTAILMENT = 0.6
SURE = 0.9
RESTATING_COSINE = 0.7


class _Source(NamedTuple):
    """A sentence of the contexts."""

    text: str
    vocabulary: frozenset[str]
    vector: NDArray[np.float64]


class _Evidence(NamedTuple):
    premise: str
    hypothesis: str
    missing: float  # The share of the claim's words that the contexts lack.
    cosine: float  # With the closest sentence.

    def supports(self, entailment: float, contradiction: float) -> bool:
        allowed = MISSING_WITHOUT_ENTAILMENT + entailment * (MISSING_WITH_ENTAILMENT - MISSING_WITHOUT_ENTAILMENT)
        # A translation or a free paraphrase shares no words, so both models have to vouch for it.
        restates = entailment > SURE and self.cosine > RESTATING_COSINE
        return contradiction <= SURE and (self.missing <= allowed or restates)


def local_judge() -> Judge:
    """Loads the models now, so that a missing one ends the command before any run is stored as unscored."""
    _models()
    return Judge("local/1", claim_scorers(verdicts) | {"answer_relevance": _answer_relevance})


def verdicts(sample: Sample) -> list[Verdict]:
    """One for each claim that the lexical judge finds, in the answer's order."""
    claims, sources = overlaps(sample), _sources(sample)
    undecided: dict[Claim, _Evidence] = {}
    for overlap, vector in zip(claims, _models().embed(tuple(each.text for each in claims)), strict=True):
        # The entailment model lets a changed number or name through too often to be asked.
        if not sources or overlap.lacks_exact_word:
            continue
        cosines = np.array([source.vector @ vector for source in sources])
        premise = _premise(overlap.words, sources, cosines)
        evidence = _Evidence(premise, overlap.text, overlap.missing_share, cosines.max())
        # Entailment is the slow part, and is left out where its best answer would not help.
        if evidence.supports(entailment=1, contradiction=0):
            undecided[overlap.claim] = evidence
    chances = _models().infer(tuple((evidence.premise, evidence.hypothesis) for evidence in undecided.values()))
    supported = {claim for claim, row in zip(undecided, chances, strict=True) if undecided[claim].supports(*row)}
    return [Verdict(overlap.claim, overlap.claim in supported) for overlap in claims]


def _premise(words: frozenset[Word], sources: Sequence[_Source], cosines: NDArray[np.float64]) -> str:
    """The closest sentences by meaning and by words. Words count once, so that a claim can join two facts."""
    total = weight(words)
    chosen: list[int] = []
    for _ in range(min(PREMISE_SENTENCES, len(sources))):
        held = [weight(word for word in words if word.occurs_in(source.vocabulary)) for source in sources]
        closeness = cosines + np.array(held) / total
        closeness[chosen] = -np.inf
        chosen.append(best := int(closeness.argmax()))
        words = frozenset(word for word in words if not word.occurs_in(sources[best].vocabulary))
    return " ".join(sources[at].text for at in sorted(chosen))


def _answer_relevance(sample: Sample) -> float | str:
    # A bare "Yes" has no topic to compare, and that is not the same as being off it.
    return answer_relevance(sample, _question_cosine) if overlaps(sample) or abstains(sample.answer) else "no_claims"


def _question_cosine(sample: Sample) -> list[float]:
    """In place of questions generated from the answer, the answer itself.

    "30 days" is about nothing by itself, so a sentence of the contexts that holds the whole answer may stand for it.
    """
    texts = tuple(overlap.text for overlap in overlaps(sample))
    whole, words = _models().embed(texts).sum(axis=0), telling_words("\n".join(texts))
    readings = [whole / np.linalg.norm(whole)]
    readings += [each.vector for each in _sources(sample) if all(word.occurs_in(each.vocabulary) for word in words)]
    [question] = _models().embed((sample.question or "",))
    return [float((np.array(readings) @ question).max())]


def _sources(sample: Sample) -> list[_Source]:
    """Without repeats, or overlapping chunks would fill a premise with one sentence."""
    return list({source.text: source for context in sample.contexts or [] for source in _read(context)}.values())


@lru_cache(maxsize=256)  # The runs of a record, and the metrics of a run, mostly look at the same contexts.
def _read(context: str) -> list[_Source]:
    texts = tuple(part for sentence in sentences(context) for part in textwrap.wrap(sentence.text, SENTENCE_CHARACTERS))
    return [_Source(text, vocabulary(text), vector) for text, vector in zip(texts, _models().embed(texts), strict=True)]


@cache
def _models() -> "Models":
    try:
        from shadowlane.scoring.local_models import Models
    except ImportError as error:
        raise missing_extra("The local judge", "local") from error
    return Models()
