"""An answer as claims: its sentences, without refusals, courtesies, questions and lead-ins."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from shadowlane.scoring.abstentions import COURTESY, REFERRAL, REFUSAL
from shadowlane.scoring.words import content_words, weight

MIN_CLAUSE_WORDS = 3

_ABBREVIATIONS = "mr mrs ms dr prof st jr vs inc approx bzw ca nr vgl ggf inkl"
_NOT_ABBREVIATED = r"(?<![\s.(][^\W\d])(?<!^[^\W\d])" + "".join(rf"(?<!\b{word})" for word in _ABBREVIATIONS.split())
_NOT_ORDINAL = (
    r"(?!(?<=\d\.)(?<!\d{3}\.) (?:jahrhundert|januar|februar|märz|april|mai|ju[nl]i|august|\w{3,6}[mo]ber)s?\b)"
)
_SENTENCE_END = re.compile(
    rf"""(?:(?=\.){_NOT_ABBREVIATED}\.{_NOT_ORDINAL}|[!?])["'”“’)*]{{0,3}}(?:\s|$)|[。！？][”」）]?|\n"""
    r"|(?:^|(?<=[.:] ))[ \t]{0,12}(?P<bullet>[-*•]|\d{1,2}[.)、])(?:[ \t]+(?=\S)|(?<=、)(?!\d))",
    re.IGNORECASE | re.MULTILINE,
)
_CLAUSE_END = re.compile(
    r",\s|，|(?P<turn>[;；—]|\s[-–]\s|但是?|不过|可是|然而"
    r"|\b(?:but|however|though|although|probably|maybe|perhaps|aber|doch|vermutlich|wahrscheinlich)\b)",
    re.IGNORECASE,
)
_DEPENDENT = re.compile(
    r"(?:as|because|since|so|and|or|if|without|based|given|regarding|which|such|including|ob|da|weil|dass|um|ohne|oder"
    r"|wann|warum|was|wer|wie|wo\w*|welche\w?)\b|根据|基于|关于|因为|由于|作为",
    re.IGNORECASE,
)


class Claim(NamedTuple):
    """`text` is `answer[start:end]`."""

    text: str
    start: int
    end: int


def claims(answer: str) -> list[Claim]:
    return list(_read(answer)[0])


def abstains(answer: str) -> bool:
    """Whether the answer is empty, or declines and asserts nothing besides."""
    found, declines = _read(answer)
    return not found if declines else not any(character.isalnum() for character in answer)


def sentences(text: str) -> Iterator[Claim]:
    start = 0
    for end in _SENTENCE_END.finditer(text):
        yield from _trimmed(text, start, end.start() if end["bullet"] else end.end())
        start = end.end()
    yield from _trimmed(text, start, len(text))


@lru_cache(maxsize=16)  # Each metric asks, some of them for every context.
def _read(answer: str) -> tuple[list[Claim], bool]:
    """The claims, and whether any part of the answer declines."""
    found: list[Claim] = []
    lead_ins: list[Claim] = []
    declines = False
    for sentence in sentences(answer):
        clauses = list(_clauses(answer, sentence))
        refusing = [bool(REFUSAL.search(clause.text)) for clause, _ in clauses]
        if any(refusing):
            declines = True
            found += _beside_refusal(clauses, refusing)
        elif sentence.text.rstrip("*").endswith((":", "：")):
            lead_ins.append(sentence)
        elif not sentence.text.rstrip("*").endswith(("?", "？")):
            found.append(sentence)
    found = [claim for claim in found if not COURTESY.search(claim.text)]
    if declines:
        return [claim for claim in found if content_words(claim.text) and not REFERRAL.search(claim.text)], True
    # A sentence that leads into no claim has to stand for itself.
    end = found[-1].end if found else 0
    return found + [claim for claim in lead_ins if claim.start >= end and not COURTESY.search(claim.text)], False


def _beside_refusal(clauses: list[tuple[Claim, bool]], refusing: list[bool]) -> Iterator[Claim]:
    """What a sentence still asserts: "I am not sure, but it takes 30 days"."""
    trailing = False
    for (clause, turns), refuses in zip(clauses, refusing, strict=True):
        trailing = refuses or (trailing and not turns)
        # After a mere comma, a few words are more of what is unknown: "... about prices, sizes, or colours".
        too_short = trailing and weight(content_words(clause.text)) < MIN_CLAUSE_WORDS
        if not (refuses or too_short or _DEPENDENT.match(clause.text) or clause.text.endswith(("?", "？"))):
            yield clause


def _clauses(answer: str, sentence: Claim) -> Iterator[tuple[Claim, bool]]:
    """Each clause, and whether it turns away from the one before."""
    start, turns = sentence.start, False
    for end in _CLAUSE_END.finditer(answer, sentence.start, sentence.end):
        for clause in _trimmed(answer, start, end.start()):
            yield clause, turns
            turns = False
        start, turns = end.end(), turns or bool(end["turn"])
    yield from ((clause, turns) for clause in _trimmed(answer, start, sentence.end))


def _trimmed(text: str, start: int, end: int) -> Iterator[Claim]:
    if kept := text[start:end].strip():
        start = text.index(kept[0], start)
        yield Claim(kept, start, start + len(kept))
