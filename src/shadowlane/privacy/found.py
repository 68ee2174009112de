"""What a finder gives, and the words before a value that say what it is."""

import re
from typing import NamedTuple


class Found(NamedTuple):
    start: int
    end: int
    kind: str
    value: str  # In one form for all its spellings.


class Cue:
    """Words that name the value after them, such as "phone number:". A field's name counts as such words."""

    def __init__(self, words: str) -> None:
        filler = "numbers?|nummer|num|no|nr|id|is|was|ist|lautet|me|us|at|on|to|value"
        start = "(?:(?<![A-Za-z])|(?<=[a-z]{2})(?=[A-Z][a-z]{2}))"
        gap = r"""(?:[\W_]{0,3}|["']: ?\{\s*+["'])"""  # The latter as in {"card": {"number": ...}}.
        self._search = re.compile(rf"{start}(?i:(?:{words})s?(?:{gap}(?:{filler})){{0,3}})[\W_]{{0,8}}\Z").search

    def before(self, text: str, start: int, field: str) -> bool:
        lead = text[start - 40 : start] if start >= 40 else f"{field[-40:]} {text[:start]}"
        return self._search(lead.rpartition("\0")[2]) is not None  # Words before a pseudonym named that one.
