"""Finding the copies of a record's subject in its texts."""

import re
from collections.abc import Iterator

from shadowlane.privacy.found import Cue, Found

_SAYS_PERSON = Cue("user(?:name)?|uid|customer|account|subject|member|client|patient|employee|owner|person")


class Subject:
    """One record's subject, and the pseudonym that stands for a copy of it."""

    def __init__(self, raw: str, pseudonym: str) -> None:
        self.raw, self.pseudonym = raw, pseudonym
        self._pattern = re.compile(re.escape(raw), re.IGNORECASE)
        self._must_be_named = len(raw) < (6 if raw.isdigit() else 3)  # Or 42 would also be taken out of a price.

    def is_named_by(self, field: str) -> bool:
        return self._must_be_named and (field == "id" or bool(_SAYS_PERSON.before("", 0, field)))

    def copies(self, text: str, field: str) -> Iterator[Found]:
        """Those that are whole words, in any case."""
        for match in self._pattern.finditer(text):
            start, end = match.span()
            within = _joined(text[max(start - 1, 0) : start + 1]) and start > 0
            if within or (end < len(text) and _joined(text[end - 1 : end + 1])):
                continue
            if not self._must_be_named or field == "id" or _SAYS_PERSON.before(text, start, field):
                yield Found(start, end, "subject", self.raw)


def _joined(pair: str) -> bool:
    return pair.isalnum() and max(pair) < "\u0e00"  # Thai, Chinese and Japanese put no space between words.
