"""The lexical judge: a claim is supported when the contexts hold its words. It is rough, and needs no model."""

import re
from collections.abc import Callable, Set
from functools import partial
from typing import NamedTuple

from shadowlane.scoring.claims import Claim, claims, sentences
from shadowlane.scoring.judge import Judge, Scorer, answer_relevance, context_precision, context_recall, faithfulness
from shadowlane.scoring.sample import Sample
from shadowlane.scoring.words import Word, all_words, content_words, telling_words, vocabulary, weight

MAX_MISSING_SHARE = 0.4
MAX_MISSING_WORDS = 3.5
MAX_QUESTION_WORDS = 30  # A longer input is material, such as a text to summarise, and repeating it is the task.

_CITATION = re.compile(
    r"[\[【]\^?\d{1,2}(?:, ?\d{1,2}){0,9}[\]】]"
    r"|(?:\b(?:passage|source|document|context|step|quelle|dokument|schritt)[sn]?|文档|段落|资料|步骤)"
    r" ?\d{1,2}\b(?:(?:,|,? and|,? &| und) \d{1,2}\b){0,9}",
    re.IGNORECASE,
)
_YES_OR_NO = re.compile(r"\W*(?:yes|no|ja|nein|是的?|不是?|对|否)\W*", re.IGNORECASE)


class Verdict(NamedTuple):
    claim: Claim
    supported: bool


class Overlap(NamedTuple):
    """A claim, held against the words of the contexts."""

    claim: Claim
    text: str  # Without citations.
    words: frozenset[Word]
    missing: Set[Word]
    missing_share: float  # 1 if the contexts lack all that the claim adds to the question.

    @property
    def lacks_exact_word(self) -> bool:
        return any(word.exact for word in self.missing)


def overlaps(sample: Sample) -> list[Overlap]:
    """One for each claim that has words to look for, in the answer's order."""
    known = set().union(*map(vocabulary, sample.contexts or []))
    question = sample.question or ""
    asked = vocabulary(question) if weight(content_words(question)) <= MAX_QUESTION_WORDS else set()
    texts = {claim: " ".join(_CITATION.sub(" ", claim.text).split()) for claim in claims(sample.answer)}
    texts = {claim: text for claim, text in texts.items() if not _YES_OR_NO.fullmatch(text)}
    words = {claim: content_words(text) for claim, text in texts.items()}
    if not any(words.values()):
        words = {claim: all_words(text) for claim, text in texts.items()}
    return [Overlap(claim, texts[claim], own, *_missing(own, known, asked)) for claim, own in words.items() if own]


def _missing(words: Set[Word], known: Set[str], asked: Set[str]) -> tuple[Set[Word], float]:
    found = {word for word in words if word.occurs_in(known)}
    # Words taken from the question are no invention, unless the claim is nothing else.
    added = {word for word in words if not word.occurs_in(asked)} or words
    missing = added - found
    return missing, 1.0 if missing == added else weight(missing) / weight(found | missing)


def verdicts(sample: Sample) -> list[Verdict]:
    return [Verdict(overlap.claim, _supported(overlap)) for overlap in overlaps(sample)]


def _supported(overlap: Overlap) -> bool:
    few = overlap.missing_share <= MAX_MISSING_SHARE and weight(overlap.missing) <= MAX_MISSING_WORDS
    return few and not overlap.lacks_exact_word


def claim_scorers(verdicts: Callable[[Sample], list[Verdict]]) -> dict[str, Scorer]:
    """The three metrics that follow from verdicts on claims. A reference is read as if it were the answer."""

    def claims_supported(sample: Sample) -> list[bool]:
        return [verdict.supported for verdict in verdicts(sample)]

    def statements_supported(sample: Sample) -> list[bool]:
        return claims_supported(sample.replace(answer=sample.reference))

    def relevant(sample: Sample) -> list[bool]:
        return [any(statements_supported(sample.replace(contexts=[context]))) for context in sample.contexts or []]

    def precision(sample: Sample) -> float | str:
        # No context can be shown to back a bare "Yes", and that is not the same as none backing it.
        recall = context_recall(sample, statements_supported)
        return recall if isinstance(recall, str) else context_precision(sample, relevant)

    return {
        "faithfulness": partial(faithfulness, verdicts=claims_supported),
        "context_precision": precision,
        "context_recall": partial(context_recall, verdicts=statements_supported),
    }


def _answer_relevance(sample: Sample) -> float | str:
    return "no_claims" if _YES_OR_NO.fullmatch(sample.answer) else answer_relevance(sample, _question_covered)


def _question_covered(sample: Sample) -> list[float]:
    """In place of a cosine, the share of the question's words that the answer takes up.

    "30 days" takes up none by itself, so an answer is read with the sentence of the contexts that it comes from.
    """
    stated = "\n".join(_CITATION.sub(" ", claim.text) for claim in claims(sample.answer))
    asked = telling_words(sample.question or "")
    words, own = telling_words(stated), vocabulary(stated)
    if not (words and asked):
        return []

    def holds_it(text: str) -> bool:
        known = vocabulary(text)
        return all(word.occurs_in(known) for word in words)

    around = [sentence.text for context in filter(holds_it, sample.contexts or []) for sentence in sentences(context)]
    readings = [own, *(own | vocabulary(source) for source in filter(holds_it, around))]
    return [max(weight(word for word in asked if word.occurs_in(known)) for known in readings) / weight(asked)]


LEXICAL = Judge("lexical/1", claim_scorers(verdicts) | {"answer_relevance": _answer_relevance})
