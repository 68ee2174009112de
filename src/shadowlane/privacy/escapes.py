"""A text as it reads once its escapes are undone, with the way back to positions in the original."""

import html
import re
import unicodedata
from bisect import bisect_right

_BYTE = r"(?:%(?:25){0,2}|\\{1,8}x)"
_NEXT = rf"(?:{_BYTE}[89ab][0-9a-f])"
_ESCAPE = re.compile(
    rf"""
      (?P<utf8>{_BYTE}(?i:[cd][0-9a-f]{_NEXT}|e[0-9a-f]{_NEXT}{{2}}|f[0-4]{_NEXT}{{3}}))
    | \\++u(?P<utf16>(?i:d[89ab][0-9a-f]{{2}}\\++ud[c-f][0-9a-f]{{2}}|[0-9a-f]{{4}}))
    | (?:\\++x|%(?:25){{0,2}}(?i:(?=0[9ad]|2|[357][a-f]|[46]0)))(?P<byte>[0-9a-fA-F]{{2}})  # Not the 41 of 5%41.
    | \\++(?P<letter>[nrtbf"/])?
    | (?P<entity>&(?:\#[0-9]{{2,6}}|\#[xX][0-9a-fA-F]{{2,5}}|commat|nbsp|plus|period|lt|gt|quot);)
    | (?P<invisible>[\xad\u200b\u2060\ufeff])
    """,
    re.VERBOSE,
)
_MARK = re.compile(r"[\\%&\xad\u200b\u2060\ufeff]")  # Where an escape can start. It is much faster to search for.
_LETTERS = dict(zip('nrtbf"/', '\n\r\t\b\f"/', strict=True))
_LOOKALIKE = re.compile(
    "[\xa0\u2002-\u200a\u202f\u3000\u2010-\u2013\u2212\u0660-\u0669\u06f0-\u06f9\u0966-\u096f"
    "\uff0b\uff0d\uff0e\uff10-\uff19\uff20-\uff3a\uff41-\uff5a]"
)


class Unescaped:
    """Undoes the escapes of JSON at any depth, of Python's `repr`, of URLs and of HTML."""

    def __init__(self, original: str) -> None:
        self._ends, self._shifts = [0], [0]
        pieces: list[str] = []
        done = 0
        for mark in _MARK.finditer(original):
            if mark.start() >= done and (escape := _ESCAPE.match(original, mark.start())):
                pieces += original[done : mark.start()], self._undo(escape)
                done = escape.end()
        text = "".join([*pieces, original[done:]])
        self.text = text if text.isascii() else _LOOKALIKE.sub(_as_ascii, text)

    def original(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._ends, position) - 1]

    def _undo(self, match: re.Match[str]) -> str:
        meant = _meaning(match)
        self._shifts.append(self._shifts[-1] + len(match[0]) - len(meant))
        self._ends.append(match.end() - self._shifts[-1])
        return meant


def _meaning(match: re.Match[str]) -> str:
    match match.lastgroup:
        case "utf8":
            return bytes.fromhex(re.sub(f"(?i){_BYTE}", "", match[0])).decode(errors="replace")[0]
        case "utf16":
            return bytes.fromhex(re.sub(r"(?i)[\\u]", "", match[0])).decode("utf-16-be", errors="replace")
        case "byte":
            return chr(int(match["byte"], 16))
        case "letter":
            return _LETTERS[match["letter"]]
        case "entity":
            return html.unescape(match[0])
        case "invisible":
            return ""
    return match[0]


def _as_ascii(match: re.Match[str]) -> str:
    if match[0].isdecimal():
        return str(int(match[0]))
    plain = unicodedata.normalize("NFKC", match[0])
    return plain if plain.isascii() else "-"
