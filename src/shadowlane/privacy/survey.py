"""The texts of a large list or mapping, read from its JSON, which is many times faster than a walk through it."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from shadowlane.plain import may_be_json
from shadowlane.privacy.credential_names import STEMS, naming

BASE64 = re.compile(r"(?![0-9a-f]++(?![^\0]))[A-Za-z0-9+/]{14,}+={0,2}")  # As a record holds bytes. An id is hex.
LONGEST_SEARCHED = 1000  # Longer base64 that is not of a text is an image or the like.

_FEWEST_CELLS, _WIDEST_CELL = 48, 32  # For fewer or longer ones a walk is as fast.
_OF_IDS = bytes(range(ord("g")))  # Signs and hexadecimal digits.
_STEMS = [(stem.encode(), stem.encode().translate(None, _OF_IDS)) for stem in STEMS]
_LETTERS = r"[I-Za-f][A-HQ-Xg-nw-z0-3][^\0]{2}"  # The base64 of up to three.
_OF_ASCII = rf"{_LETTERS}(?:{_LETTERS}){{0,2}}+"  # That of a header's short name.
# JSON text, a command's option, or bytes.
_MAY_HOLD_DATA = re.compile(
    rf"\0(\s*+[{{\[`~][^\0]*+|-[-A-Za-z][^\0]*+|{_OF_ASCII}|(?=[^\0]{{14}}){BASE64.pattern})(?=\0)"
)
_NO_LOGPROB = re.compile(r'"token"(?!:"[^"]*+",(?:"bytes":[^"{}]*+)?"logprob":)')


def texts_of(table: Any) -> tuple[str, str] | None:
    """Its JSON, and its keys and texts with a NUL around each. None if a walk is the better way, or the only one."""
    try:
        encoded = msgspec.json.encode(table).decode()
    except (TypeError, ValueError, OverflowError, msgspec.MsgspecError):
        return None
    if encoded.count(",") < max(_FEWEST_CELLS, len(encoded) // _WIDEST_CELL):
        return None
    if has_escapes := "\\" in encoded:
        if "\\u0000" in encoded:
            return None
        encoded = encoded.replace("\\\\", "\\u005c").replace('\\"', "\\u0022")  # Each quote now starts or ends a text.
    found = encoded.split('"')[1::2]
    has_repeats = len(set(found[:32])) < 32  # As rows repeat their keys.
    texts = ["", *(dict.fromkeys(found) if has_repeats else found), ""]
    return encoded, msgspec.json.decode('"' + "\\u0000".join(texts) + '"') if has_escapes else "\0".join(texts)


def special_texts(encoded: str, texts: str, contexts: Iterable[str]) -> Iterator[str]:
    """Those that may name a credential or hold data of their own, and the `contexts`. Only a walk can judge them."""
    if "{" in encoded or encoded.rfind("[") > 0:  # In a list of words, none names another.
        yield from (
            each for each in _with_stem(texts) if naming(each) and (each != "token" or _NO_LOGPROB.search(encoded))
        )
        yield from (each for each in contexts if each in texts and f"\0{each}\0" in texts)  # The first test is quick.
    yield from filter(_holds_data, _MAY_HOLD_DATA.findall(texts))


def decoded(text: str) -> str:
    """The text that this is the base64 of, or an empty one."""
    try:
        return b64decode(text, validate=True).decode() if len(text) % 4 == 0 else ""
    except ValueError:
        return ""


def _with_stem(joined: str) -> Iterator[str]:
    lower = joined.encode("ascii", "replace").lower()  # One byte for each character.
    letters = lower.translate(None, _OF_IDS)  # Much shorter in a table of ids and dates.
    for stem in (stem for stem, its_letters in _STEMS if its_letters in letters):
        end = 0
        while (at := lower.find(stem, end)) >= 0:
            end = lower.find(0, at)
            yield joined[lower.rfind(0, 0, at) + 1 : end]


def _holds_data(text: str) -> bool:
    if text[0] == "-" or may_be_json(text) or len(text) > LONGEST_SEARCHED:
        return True
    inner = decoded(text)
    return bool(inner and (BASE64.fullmatch(text) or naming(inner)))
