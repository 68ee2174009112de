"""The lexical judge: a claim is supported when the contexts hold its words. It is a proxy, and needs no model."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from shadowlane.scoring.claims import Claim, claims, sentences
from shadowlane.scoring.judge import Judge, answer_relevance, context_precision, context_recall, faithfulness
from shadowlane.scoring.sample import Sample
from shadowlane.scoring.words import Word, all_words, content_words, vocabulary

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

# The runs of a record, and the metrics of a run, mostly look at the same contexts.
_vocabulary = lru_cache(maxsize=256)(vocabulary)


class Verdict(NamedTuple):
    claim: Claim
    supported: bool


def verdicts(sample: Sample) -> list[Verdict]:
    """One for each claim that has words to look for, in the answer's order."""
    known = set().union(*map(_vocabulary, sample.contexts or []))
    question = sample.question or ""
    asked = vocabulary(question) if _weight(content_words(question)) <= MAX_QUESTION_WORDS else set()
    texts = {claim: _CITATION.sub(" ", claim.text) for claim in claims(sample.answer)}
    texts = {claim: text for claim, text in texts.items() if not _YES_OR_NO.fullmatch(text)}
    words = {claim: content_words(text) for claim, text in texts.items()}
    if not any(words.values()):
        # A short answer may be made of common words alone: "The Who".
        words = {claim: all_words(text) for claim, text in texts.items()}
    return [Verdict(claim, _supported(own, known, asked)) for claim, own in words.items() if own]


def _supported(words: set[Word], known: set[str], asked: set[str]) -> bool:
    found = {word for word in words if word.occurs_in(known)}
    # Words taken from the question are no invention, unless the claim is nothing else.
    added = {word for word in words if not word.occurs_in(asked)} or words
    missing = added - found
    if missing == added or any(word.exact for word in missing):
        return False
    return _weight(missing) <= min(MAX_MISSING_WORDS, MAX_MISSING_SHARE * _weight(found | missing))


def _weight(words: Iterable[Word]) -> float:
    return sum(word.weight for word in words)


def _faithfulness(sample: Sample) -> float | str:
    return faithfulness(sample, lambda sample: [verdict.supported for verdict in verdicts(sample)])


def _answer_relevance(sample: Sample) -> float | str:
    return "no_claims" if _YES_OR_NO.fullmatch(sample.answer) else answer_relevance(sample, _question_covered)


def _question_covered(sample: Sample) -> list[float]:
    """In place of a cosine, the share of the question's words that the answer takes up.

    "30 days" takes up none by itself, so an answer is read with the sentence of the contexts that it comes from.
    """
    stated = "\n".join(_CITATION.sub(" ", claim.text) for claim in claims(sample.answer))
    asked = content_words(sample.question or "") or all_words(sample.question or "")
    words, own = content_words(stated) or all_words(stated), vocabulary(stated)
    if not (words and asked):
        return []

    def holds_it(text: str) -> bool:
        known = _vocabulary(text)
        return all(word.occurs_in(known) for word in words)

    around = [sentence.text for context in filter(holds_it, sample.contexts or []) for sentence in sentences(context)]
    readings = [own, *(own | _vocabulary(source) for source in filter(holds_it, around))]
    return [max(_weight(word for word in asked if word.occurs_in(known)) for known in readings) / _weight(asked)]


def _context_precision(sample: Sample) -> float | str:
    def relevant(sample: Sample) -> list[bool]:
        return [any(_statements_supported(sample.replace(contexts=[context]))) for context in sample.contexts or []]

    # Words cannot show which context backs a bare "Yes", and that is not the same as none.
    recall = _context_recall(sample)
    return recall if isinstance(recall, str) else context_precision(sample, relevant)


def _context_recall(sample: Sample) -> float | str:
    return context_recall(sample, _statements_supported)


def _statements_supported(sample: Sample) -> list[bool]:
    return [verdict.supported for verdict in verdicts(sample.replace(answer=sample.reference))]


LEXICAL = Judge(
    "lexical/1",
    {
        "faithfulness": _faithfulness,
        "answer_relevance": _answer_relevance,
        "context_precision": _context_precision,
        "context_recall": _context_recall,
    },
)
