"""The part of a text that a person wrote in words, and how long a text is in any script."""

import re
import unicodedata

HAN = "\u3400-\u4dbf\u4e00-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0970-\u0dff\u0e31-\u0e4e\u0eb1-\u0ecd"
_MARKS += "\u102b-\u103e\u17b6-\u17d3"  # With the letters among them. `\w` matches no vowel sign.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer.
LETTERS = re.compile(rf"(?:[^\W\d_]+|[{_MARKS}]+)+")  # One word, in a script that has spaces.

# A pseudonym or a mask, another tool's marker such as [EMAIL], and a tag of markup.
_MARKER = re.compile(r"\[\w+:[0-9a-f]+\]|\[[A-Z][A-Z0-9_ ]*\]|</?\w+>")
# A number, an address, a path or an identifier: ASCII without spaces that has one of these in it.
_NOT_A_WORD = re.compile(r"(?<![!-~])[!-~]*?[0-9@_/\\=][!-~]*")
_SIGN = re.compile(r"[0-9@_/\\=\[<]")
_HAN, _SYLLABLE = re.compile(f"[{HAN}]"), re.compile("[\u3040-\u30ff\uac00-\ud7af]")


def prose(text: str) -> str:
    text = text if text.isascii() else unicodedata.normalize("NFKC", text)
    return _NOT_A_WORD.sub(" ", _MARKER.sub(" ", text)) if _SIGN.search(text) else text


def length_of(text: str) -> int:
    """In characters of English. A Chinese one says as much as three, and a Japanese or Korean syllable as two."""
    return len(text) if text.isascii() else len(text) + 2 * _HAN.subn("", text)[1] + _SYLLABLE.subn("", text)[1]
