"""The lexical judge: a claim is supported when the contexts hold its words. It is a proxy, and needs no model."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from shadowlane.scoring.claims import Claim, claims
from shadowlane.scoring.judge import Judge, faithfulness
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


class Verdict(NamedTuple):
    claim: Claim
    supported: bool


def verdicts(sample: Sample) -> list[Verdict]:
    """One for each claim that has words to look for, in the answer's order."""
    known = vocabulary("\n".join(sample.contexts or []))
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


LEXICAL = Judge("lexical/1", {"faithfulness": _faithfulness})
