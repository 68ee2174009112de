"""Stored values as text to show, and two values with their differences marked."""

import difflib
import json
import operator
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import Any, NamedTuple

MOST_CHARS = 20_000
MOST_WORDS = 3000  # Matching takes quadratic time.

Span = tuple[int, int]

_LEAD = 150  # Of the identical start of two long texts, this much is shown before their first difference.
_MOST_LOOKALIKES = 6
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # Each of these characters counts as a word.
_WORD = re.compile(rf"[^\W{_UNSPACED}]+|\S")
_LINE = re.compile(r"\S(?:.*\S)?")
# Controls, and the marks that would make a text read in another order than it has.
_HIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Letters, marks and symbols that draw nothing, although Python calls them printable.
_INKLESS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_BLANKS = {" ": "space", "\t": "tab", "\n": "newline"}
_FENCED = re.compile(r"^ {0,8}(```|~~~).*?(?:\n {0,8}\1|\Z)", re.MULTILINE | re.DOTALL)
_CODE = re.compile(
    r"""^(?:\t|[ ]{2})[ \t]*+(?![-*+•]|\d+[.)][ ])\S  # An indented line that is no item of a list.
    | (?:[{}]|\);)[ \t]*+$
    | ^(?:def|class|function|func|fn)[ ]\w+[(:] | ^(?:from[ ][\w.]+[ ])?import[ ][\w.]+$ | ^\#(?:!/|include)
    | \A\s*+(?:SELECT|INSERT|UPDATE|DELETE|CREATE|WITH|<(?:[!?]\w+|html|svg|div))[ \n>] | ^\|.*\|$""",
    re.MULTILINE | re.VERBOSE,
)


class Piece(NamedTuple):
    """A part of a text that is drawn in one way."""

    text: str
    changed: bool
    unsupported: bool
    code: bool
    blank: str  # Of a change that could not be seen otherwise: "space", "tab", "newline", or "unseen" for any other.


class Shown(NamedTuple):
    """One value, ready to be drawn."""

    pieces: list[Piece]
    before: int  # The characters that are left out at the start, which the other side has too.
    after: int  # Those that are left out at the end.
    lookalikes: list[str]  # The changed characters that could be taken for the other side's.


def as_shown(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True)
    if len(text) <= MOST_CHARS:
        return text
    return f"{text[:MOST_CHARS]}\n… and {len(text) - MOST_CHARS:,} more characters, which the export has"


def visible(text: str) -> str:
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)


def literal(value: Any, *, changed: bool, most: int = MOST_CHARS) -> Shown:
    """A value as JSON, marked as a whole or not at all. A text keeps its lines."""
    text = f'"{value}"' if isinstance(value, str) else json.dumps(value, ensure_ascii=False, sort_keys=True)
    if len(text) > 60 and not isinstance(value, str):
        text = json.dumps(value, ensure_ascii=False, indent=2, sort_keys=True)
    code = not isinstance(value, str) or bool(_CODE.search(value[:most]))
    return Shown([Piece(text[:most], changed, False, code, "")], 0, max(0, len(text) - most), [])


def marked(
    texts: Sequence[str],
    unsupported: Sequence[Sequence[Span]] = ((), ()),
    *,
    quoted: bool = False,
    most: int = MOST_CHARS,
    most_words: int = MOST_WORDS,
) -> list[Shown]:
    """Two texts. Up to `most` characters of each are shown, and those include the first difference."""
    shared = _shared_start(*texts)
    late = texts[0] != texts[1] and max(map(len, texts)) > most and shared > max(most // 2, _LEAD)
    start = shared - _LEAD if late else 0
    left, right = parts = [text[start : start + most] for text in texts]
    changed = list(_regions(left, right, most_words))
    if len(changed) > 1 and min(map(len, texts)) > start + most and changed[-1][0][1] == len(left):
        changed.pop()  # The two were cut at different words.
    is_code = not any(map(_FENCED.search, parts)) and any(map(_CODE.search, parts))
    found = []
    for side, part in enumerate(parts):
        code = [(0, len(part))] if is_code else [fenced.span() for fenced in _FENCED.finditer(part)]
        claims = [(max(0, first - start), max(0, last - start)) for first, last in unsupported[side]]
        drawn, after = (
            pieces(part, [each[side] for each in changed], claims, code),
            len(texts[side]) - start - len(part),
        )
        quote = [Piece('"', False, False, is_code, "")] * quoted
        alike = [char for a, b in changed for char in _lookalikes(left[slice(*a)], right[slice(*b)], side)]
        named = [f"{char} is U+{ord(char):04X}" for char in dict.fromkeys(alike)][:_MOST_LOOKALIKES]
        found.append(Shown(quote + drawn + quote, start, after, named))
    return found


def pieces(text: str, changed: Sequence[Span], unsupported: Sequence[Span], code: Sequence[Span] = ()) -> list[Piece]:
    def within(spans: Sequence[Span]) -> list[bool]:
        inside = [False] * len(text)
        for start, end in spans:
            inside[start:end] = [True] * len(inside[start:end])
        return inside

    blanks = [""] * len(text)
    for start, end in changed:
        blanks[start:end] = _blanks(text[start:end])
    found, at = [], 0
    for style, run in groupby(zip(within(changed), within(unsupported), within(code), blanks, strict=True)):
        found.append(Piece(text[at : (at := at + len(list(run)))], *style))
    return found


def _blanks(change: str) -> Iterator[str]:
    """For each character, its `Piece.blank`. One space between two words needs no sign."""
    for at, char in enumerate(change):
        if char == " " and 0 < at < len(change) - 1 and not (change[at - 1].isspace() or change[at + 1].isspace()):
            yield ""
        else:
            yield _BLANKS.get(char) or ("" if char.isprintable() and not _INKLESS.match(char) else "unseen")


def _regions(left: str, right: str, most_words: int) -> Iterator[tuple[Span, Span]]:
    """Each place where the texts differ, be it only in white space, as a span of each. One of the two may be empty."""
    a = b = 0
    for (a_end, a_next), (b_end, b_next) in [*_shared(left, right, most_words), ((len(left), 0), (len(right), 0))]:
        if (one := left[a:a_end]) != (other := right[b:b_end]):
            lead = _shared_space(one, other)
            trail = _shared_space(one[lead:][::-1], other[lead:][::-1])
            spans = (a + lead, a_end - trail), (b + lead, b_end - trail)
            if one.split() != other.split():  # The one space that parts new words from their neighbours is no change.
                spans = _tight(left, *spans[0], not lead, not trail), _tight(right, *spans[1], not lead, not trail)
            yield spans
        a, b = a_next, b_next


def _shared(left: str, right: str, most_words: int) -> list[tuple[Span, Span]]:
    """The words that both have. Between a shared start and end, lines are matched if there are too many words."""
    if left == right:
        return [((0, len(left)),) * 2]
    a, b = (list(_WORD.finditer(text)) for text in (left, right))
    first = _shared_start(*((word[0] for word in words) for words in (a, b)))
    last = _shared_start(*((word[0] for word in reversed(words[first:])) for words in (a, b)))
    start, end = zip(a[:first], b[:first], strict=True), zip(a[len(a) - last :], b[len(b) - last :], strict=True)
    a, b, middle = a[first : len(a) - last], b[first : len(b) - last], []
    if a and b and max(len(a), len(b)) > most_words:
        a, b = (list(_LINE.finditer(words[0].string, words[0].start(), words[-1].end())) for words in (a, b))
    if max(len(a), len(b)) <= most_words:
        blocks = difflib.SequenceMatcher(None, [each[0] for each in a], [each[0] for each in b]).get_matching_blocks()
        middle = [(a[i + n], b[j + n]) for i, j, size in blocks for n in range(size)]
    return [(one.span(), other.span()) for one, other in (*start, *middle, *end)]


def _shared_start(one: Iterable[str], other: Iterable[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _shared_space(one: str, other: str) -> int:
    start = one[: _shared_start(one, other)]
    return len(start) - len(start.lstrip())


def _tight(text: str, start: int, end: int, at_start: bool, at_end: bool) -> Span:
    part = text[start:end]
    return start + bool(at_start and re.match(r" \S", part)), end - bool(at_end and re.match(r"\S ", part[-2:]))


def _lookalikes(left: str, right: str, side: int) -> list[str]:
    """Those of one side, if the two differ only in Unicode's form and in the alphabet of some letters."""
    one, other = (unicodedata.normalize("NFKC", each) for each in (left, right))
    swaps = (a + b for a, b in zip(one, other, strict=True) if a != b)
    if len(one) != len(other) or any(swap.isascii() or _alphabet(swap[0]) == _alphabet(swap[1]) for swap in swaps):
        return []
    return [char for char in (left, right)[side] if not char.isascii() and not any(_blanks(char))]


def _alphabet(char: str) -> str:
    return unicodedata.name(char, "?").split()[0]
