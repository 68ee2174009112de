"""Putting known ids back in the place of their pseudonyms, so that a redacted text can be searched for them."""

import re
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress

from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.applying import redacted_note
from shadowlane.privacy.masks import mask
from shadowlane.privacy.pseudonyms import DIGITS, KIND, Pseudonyms
from shadowlane.privacy.redactor import Redactor

_PSEUDONYM = re.compile(rf"\[({KIND.pattern}):[0-9a-f]{{{DIGITS}}}\]")
_CUES = ("", "phone: ", "card: ", "ssn: ", "iban: ")  # Some values are only found after such a word.
_LONGEST_PART = 80


class Restorer:
    """It needs only the key. The text names each pseudonym's kind, whichever pattern or detector made it."""

    def __init__(self, ids: Collection[str], keys: Pseudonyms) -> None:
        self._keys = keys
        self._parts = {part for each in ids for part in _parts(each)}
        self._by_kind: dict[str, dict[str, str]] = {}

    def __call__(self, text: str) -> str:
        return _PSEUDONYM.sub(self._original, text)

    def _original(self, pseudonym: re.Match[str]) -> str:
        if (kind := pseudonym[1]) not in self._by_kind:
            self._by_kind[kind] = {self._keys.of(kind, part): part for part in self._parts}
        return self._by_kind[kind].get(pseudonym[0], pseudonym[0])


def built_in_forms(ids: Collection[str], key: str) -> set[str]:
    """What the ids become as a built-in kind, which has one pseudonym for all spellings, or as a dropped field."""
    keys, forms = Pseudonyms(key), set(ids)
    with suppress(ShadowlaneError):  # Without the extra, the subjects can still be erased.
        redact = Redactor(key=key)
        forms |= {(redacted_note(cue + each, redact) or each).removeprefix(cue) for each in ids for cue in _CUES}
    forms |= {mask(each, keys) for each in ids}
    numbers = [int(each) for each in ids if each.isdecimal() and not each.startswith("0")]
    return forms | {keys.dropped(each) for each in (*forms, *numbers)}


def _parts(raw: str) -> Iterator[str]:
    """In each usual case. A pattern may match only a part of an id, and a detector each word of a name."""
    raw = unicodedata.normalize("NFC", raw)
    for text in {raw, raw.lower(), raw.upper(), raw.title()}:
        yield text
        for start in range(len(text)):
            yield from (text[start : start + size] for size in range(1, _LONGEST_PART))
