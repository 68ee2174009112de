"""Stored values as text to show, and two texts with their differences marked."""

import difflib
import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

MOST_CHARS = 20_000
MOST_WORDS = 3000  # Matching takes quadratic time.

Span = tuple[int, int]

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Each of these characters counts as a word.
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|\S")
# Controls, and the marks that would make a text read in another order than it has.
_HIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Piece(NamedTuple):
    text: str
    changed: bool
    unsupported: bool


def as_shown(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True)
    if len(text) <= MOST_CHARS:
        return text
    return f"{text[:MOST_CHARS]}\n… and {len(text) - MOST_CHARS:,} more characters, which the export has"


def visible(text: str) -> str:
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def changes(left: str, right: str) -> tuple[list[Span], list[Span]] | None:
    """The runs of words that each text has and the other lacks, or None if they are too long to match."""
    words = [list(_WORD.finditer(text)) for text in (left, right)]
    if max(map(len, words)) > MOST_WORDS:
        return None
    found: tuple[list[Span], list[Span]] = [], []
    matcher = difflib.SequenceMatcher(None, [word[0] for word in words[0]], [word[0] for word in words[1]])
    for kind, *ends in matcher.get_opcodes():
        for side, (first, last) in enumerate((ends[:2], ends[2:])):
            if kind != "equal" and first < last:
                found[side].append((words[side][first].start(), words[side][last - 1].end()))
    return found


def pieces(text: str, changed: Sequence[Span], unsupported: Sequence[Span]) -> list[Piece]:
    def within(spans: Sequence[Span], at: int) -> bool:
        return any(start <= at < end for start, end in spans)

    cuts = sorted({0, len(text), *(end for span in (*changed, *unsupported) for end in span)})
    return [Piece(text[start:end], within(changed, start), within(unsupported, start)) for start, end in pairwise(cuts)]
