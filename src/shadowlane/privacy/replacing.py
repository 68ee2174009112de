"""Putting masks in the place of the credentials that were found, and of their copies."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from urllib.parse import quote

from shadowlane.privacy.assignments import in_value
from shadowlane.privacy.credential_names import SHORTEST, Naming, is_opaque, naming
from shadowlane.privacy.found import Found
from shadowlane.privacy.masks import mask
from shadowlane.privacy.pseudonyms import Pseudonyms, pseudonyms_in

UNMISTAKABLE = 12  # A credential of this length is a copy even within a longer word.
_MOST_COPIED = 100  # Each is a search through the whole record.
_SIGN = re.compile(r"[^A-Za-z0-9_.~-]")
_AFTER_ESCAPE = r"(?<=\\[a-z])|(?<=%[0-9A-Fa-f]{2})"
_STARTS = re.compile(rf"(?<![A-Za-z0-9])|{_AFTER_ESCAPE}")
_ENDS = re.compile(r"(?![A-Za-z0-9])")
# A plain word may also be a part of a name, a path or an address.
_STARTS_ALONE = re.compile(rf"(?<![\w.@/-])|{_AFTER_ESCAPE}", re.ASCII)
_ENDS_ALONE = re.compile(r"(?![\w@/-]|\.\w|://)", re.ASCII)


class Replacer:
    """Masks the credentials of one record, and remembers them.

    A password that is named in one place often comes again without its name, as in an error's message.
    """

    def __init__(self, keys: Pseudonyms | None, known: Iterable[str]) -> None:
        self._keys = keys
        self._masks: dict[str, str] = {}
        self._named: dict[tuple[str, Naming], str] = {}
        self._copied = dict.fromkeys(known)

    def look_for(self, secret: str) -> None:
        """Its copies are masked even if it is a plain word."""
        if len(secret) >= SHORTEST and not (secret.isalpha() and naming(secret)):
            self._copied[secret] = None

    def named(self, value: str, named: Naming) -> str:
        """A value that has a credential's name."""
        if (value, named) not in self._named:
            self._named[value, named] = self.replaced(value, in_value(value, named))
        return self._named[value, named]

    def replaced(self, text: str, found: Iterable[Found]) -> str:
        return self._spliced(text, self._noted(text, found))

    def with_copies(self, text: str, found: Iterable[Found]) -> str:
        """As `replaced`, and for the copies of every credential that has been found so far."""
        noted = self._noted(text, found)
        copies = (each for secret in islice(self._copied, _MOST_COPIED) for each in _copies(text, secret))
        return self._spliced(text, noted + [each for each in copies if not _is_masked(text, each)])

    def _noted(self, text: str, found: Iterable[Found]) -> list[Found]:
        fresh = [each for each in found if not _is_masked(text, each)]
        for _, _, kind, secret in fresh:
            if stands_out(secret) and (kind != "cookie" or len(secret) >= 16):  # Most short cookies are like "en-US".
                self._copied[secret] = None
        return fresh

    def _spliced(self, text: str, found: list[Found]) -> str:
        pieces: list[str] = []
        done = 0
        for start, end, _, secret in sorted(found, key=lambda each: (each.start, -each.end)):
            if end > done:
                if secret not in self._masks:
                    self._masks[secret] = mask(secret, self._keys)
                pieces += text[done:start], self._masks[secret]
                done = end
        return "".join([*pieces, text[done:]]) if pieces else text


def stands_out(secret: str) -> bool:
    """Whether a copy of it can be told from ordinary words."""
    return len(secret) >= 16 or is_opaque(secret.replace(" ", ""))


def _copies(text: str, secret: str) -> Iterator[Found]:
    if max(_SIGN.split(secret), key=len) not in text:  # No spelling changes what stands between its signs.
        return
    starts, ends = (_STARTS, _ENDS) if stands_out(secret) else (_STARTS_ALONE, _ENDS_ALONE)
    for spelling in _spellings(secret):
        end = 0
        while "\0" not in spelling and (start := text.find(spelling, end)) >= 0:
            end = start + len(spelling)
            if len(spelling) >= UNMISTAKABLE or (starts.match(text, start) and ends.match(text, end)):
                yield Found(start, end, "secret", secret)


def _spellings(secret: str) -> set[str]:
    """As it is, and as JSON, Python, HTML and the usual encoders of URLs write it."""
    if not (signs := set(_SIGN.findall(secret))):
        return {secret}
    spared = {"".join(signs.intersection(each)) for each in ("", "/", "*", "!*'()", "!$&'()*+,;=:@/?")}
    in_urls = {quote(secret, safe, errors="replace") for safe in spared}
    in_urls |= {each.replace("%20", "+") for each in in_urls}
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, repr(secret)[1:-1], html.escape(secret), *in_urls}


def _is_masked(text: str, found: Found) -> bool:
    """Whether the place meets a mask or a pseudonym, so that masking twice changes nothing."""
    offset = max(found.start - 60, 0)
    near = text[offset : found.end + 60]
    if "[" not in near and "@" not in near:
        return False
    return any(offset + start < found.end and found.start < offset + end for start, end in pseudonyms_in(near))
