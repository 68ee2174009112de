"""One text, with what is found in it replaced by pseudonyms."""

import re
import time
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Literal

import regex

from shadowlane.plain import json_in
from shadowlane.privacy.addresses import emails, ipv6
from shadowlane.privacy.credentials import credentials, names_secret
from shadowlane.privacy.detector import Detector, detected, out_of_time
from shadowlane.privacy.escapes import Unescaped
from shadowlane.privacy.found import Found
from shadowlane.privacy.masks import mask
from shadowlane.privacy.numbers import codes, names_number, numbers
from shadowlane.privacy.pseudonyms import Pseudonyms, pseudonyms_in
from shadowlane.privacy.subjects import Subject

# How far the search goes: the built-in kinds, the user's patterns too, or the detector too.
Reach = Literal["built_in", "patterns", "detector"]

ANY_DEPTH = 10**6

_MOST_ROUNDS = 10
_SHORTEST = 6  # Only a code or a subject is shorter than a@b.cd.
_DATA_URL = re.compile(r"data:[\w.+/-]{1,100}(?:;[\w-]{1,20}=[\w-]{1,20})?;base64,[A-Za-z0-9+/]*+={0,2}")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|(-?[0-9][0-9.eE+-]*+)')


class TextRedactor:
    """Redacts the texts of one record. A text that comes again, as a conversation's history does, is read once."""

    def __init__(
        self,
        pseudonyms: Pseudonyms,
        patterns: Mapping[str, "regex.Pattern[str]"],
        detector: Detector | None,
        timeout: float,
        subject: Subject | None = None,
    ) -> None:
        self.subject = subject
        self.pseudonyms, self._patterns, self._detector = pseudonyms, patterns, detector
        self._timeout, self._deadline = timeout, time.monotonic() + timeout
        self._done: dict[tuple[str, str, Reach], str] = {}

    def redacted(self, text: str, field: str = "", reach: Reach = "detector") -> str:
        """`field` is the name that the text is stored under."""
        key = text, field, reach
        if key not in self._done:
            self._done[key] = text if _DATA_URL.fullmatch(text) else self._settled(*key)
        return self._done[key]

    def finds_more_under(self, field: str) -> bool:
        """Whether a value alone under this key may show more than it did within a text. A pattern may be anchored."""
        return bool(self._patterns or _is_cue(field) or (self.subject and self.subject.is_named_by(field)))

    def _settled(self, raw: str, field: str, reach: Reach) -> str:
        """A replacement can lay bare a value that touched it, so the text is read until nothing more is found."""
        text = raw
        for _ in range(_MOST_ROUNDS):
            taken = pseudonyms_in(text)
            view = Unescaped(_masked(text, taken))
            found = _placed(self._matches(view.text, field, reach), view)
            if not found and self._detector and reach == "detector" and view.text.strip("\0 \n"):
                self._time_left("The detector")
                view = Unescaped(text)  # A model reads a pseudonym as a word, where a gap would break the sentence.
                spans = detected(self._detector, view.text)
                found = _placed(_between(spans, view.text, pseudonyms_in(view.text)), view)
            if not found:
                return text
            text = self._replaced(text, found)
        return self.pseudonyms.of("text", raw)

    def _matches(self, text: str, field: str, reach: Reach) -> list[Found]:
        found: list[Found] = []
        if len(text) >= _SHORTEST:
            found += (*credentials(text, field), *emails(text), *numbers(text, field), *ipv6(text))
        for name, pattern in self._patterns.items() if reach != "built_in" else ():
            who = f"The pattern {name!r}"
            try:
                spans = [(*match.span(), name) for match in pattern.finditer(text, timeout=self._time_left(who))]
            except TimeoutError:
                raise out_of_time(who, self._timeout) from None
            if spans:
                found += _between(spans, text, [match.span() for match in re.finditer("\0+", text)])
        # A subject that is a plain word may also be the name of a tool, an argument or a role.
        is_content = field not in ("role", "type") and (field or reach == "detector")
        if self.subject and (is_content or not self.subject.raw.isalpha()):
            found += self.subject.copies(text, field)
        return [*found, *codes(text, field)]  # Of two findings in one place, the earlier gives the kind.

    def _time_left(self, who: str) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise out_of_time(who, self._timeout)
        return left

    def _pseudonym(self, kind: str, value: str) -> str:
        if kind == "subject" and self.subject and value == self.subject.raw:
            return self.subject.pseudonym
        return mask(value, self.pseudonyms) if kind == "secret" else self.pseudonyms.of(kind, value)

    def _replaced(self, text: str, found: list[Found]) -> str:
        """A number in a JSON text becomes a JSON string, so that the text can still be parsed."""
        bare = [each.span() for each in _JSON_TOKEN.finditer(text) if each[1]] if json_in(text, ANY_DEPTH) else []
        pieces: list[str] = []
        done = 0
        for start, end, kind, value in found:
            if start < done:
                continue
            pseudonym = self._pseudonym(kind, value)
            if (at := bisect_right(bare, (start, len(text))) - 1) >= 0 and end <= bare[at][1]:
                pseudonym = f'"{text[bare[at][0] : start]}{pseudonym}{text[end : bare[at][1]]}"'
                start, end = bare[at]
            pieces += text[done:start], pseudonym
            done = end
        return "".join([*pieces, text[done:]])


@lru_cache(maxsize=4096)
def _is_cue(field: str) -> bool:
    return names_number(field) or names_secret(field)


def field_name(key: str) -> str:
    """A key, without the words inside its pseudonyms."""
    return _masked(key, pseudonyms_in(key))


def _masked(text: str, spans: list[tuple[int, int]]) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in spans:
        pieces += text[done:start], "\0" * (end - max(start, done))
        done = end
    return "".join([*pieces, text[done:]])


def _between(spans: Iterable[tuple[int, int, str]], text: str, taken: list[tuple[int, int]]) -> Iterator[Found]:
    """The parts of the spans that are neither blank nor pseudonyms already."""
    ends = [end for _, end in taken]
    for start, end, kind in spans:
        at = bisect_right(ends, start)
        while start < end:
            stop, resume = taken[at] if at < len(taken) else (end, end)
            part = text[start : min(stop, end)]
            if value := part.strip():
                first = start + len(part) - len(part.lstrip())
                yield Found(first, first + len(value), kind, unicodedata.normalize("NFC", value))
            start, at = resume, at + 1


def _placed(found: Iterable[Found], view: Unescaped) -> list[Found]:
    """The findings in order, at their positions in the original. Those that overlap become one."""
    joined: list[Found] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if not joined or each.start >= joined[-1].end:
            joined.append(each)
        elif each.end > joined[-1].end:
            joined[-1] = joined[-1]._replace(end=each.end, value="")
    return [
        Found(view.original(start), view.original(end), kind, value or view.text[start:end])
        for start, end, kind, value in joined
    ]
