"""The words of each record's question, as numbers."""

import re
import struct
import zlib
from collections import Counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadowlane.analysis.function_words import CHINESE, FUNCTION_WORDS
from shadowlane.analysis.prose import HAN, LETTERS, UNSPACED, prose
from shadowlane.analysis.question import question_of
from shadowlane.record import Record
from shadowlane.stats.clusters import Ints

MOST_WORDS = 12
CODE = np.dtype("<u4")
NO_WORDS = bytes(MOST_WORDS * CODE.itemsize)

_END = 500  # The characters that are read at each end. A question comes before or after what is pasted.
_SHORTEST, _LONG_ENOUGH, _LONGEST = 3, 6, 30
_LOWER_OR_SPACE = bytes(byte if bytes([byte]).isalpha() else ord(" ") for byte in range(256)).lower()
_OTHER_SCRIPT = re.compile(f"([{HAN}]+)|([{UNSPACED}]+)|([\u30a1-\u30fa\u30fc\uac00-\ud7af]+)|[\u3040-\u309f]+")
_CHINESE_FUNCTION = re.compile(f"[{CHINESE}]")
_CUT_WORD = re.compile(r"[^\s]{0,100}")


def words_in(record: Record) -> dict[int, str]:
    """The words that this record's stored codes stand for."""
    return words_of(question_of(record.input).text)


def words_of(text: str) -> dict[int, str]:
    """The words that a text can be found by, each under its code. No code is 0.

    Of too many, those are kept that it repeats, and then the longer ones, since a short word is seldom the topic.
    """
    found = _words(prose(_ends(text)).lower())
    words = list(dict.fromkeys(found))
    if len(words) > MOST_WORDS:
        counts = Counter(found)
        words.sort(key=lambda word: (-counts[word], -min(len(word.encode()), _LONG_ENOUGH)))
    return {code_of(word): word for word in words[:MOST_WORDS]}


def runs_of_letters(text: str) -> list[str]:
    """In lower case. For ASCII, a table of bytes does it several times faster than the pattern."""
    return (
        text.encode().translate(_LOWER_OR_SPACE).decode().split() if text.isascii() else LETTERS.findall(text.lower())
    )


def code_of(word: str) -> int:
    return zlib.crc32(word.encode()) or 1


def packed(text: str) -> bytes:
    """Always as long as `NO_WORDS`."""
    codes = words_of(text)
    return struct.pack(f"<{len(codes)}I", *codes).ljust(len(NO_WORDS), b"\0")


def _ends(text: str) -> str:
    """Without the word, or the pseudonym, that each cut goes through. The last line comes first."""
    if len(text) <= 2 * _END:
        return text
    head, tail = _CUT_WORD.sub("", text[_END::-1], 1)[::-1], _CUT_WORD.sub("", text[-_END:], 1)
    before, _, last_line = tail.rstrip().rpartition("\n")
    return f"{last_line}\n{head}\n{before}" if before else f"{head}\n{last_line}"


def _words(text: str) -> list[str]:
    """A script without spaces gives every run of two Chinese characters, or of four others."""
    pieces: list[str] = []
    if text.isascii():
        spaced = runs_of_letters(text)
    else:
        for han, unspaced, whole in _OTHER_SCRIPT.findall(text):
            pieces += [run[at : at + 2] for run in _CHINESE_FUNCTION.split(han) for at in range(len(run) - 1)]
            pieces += [unspaced[at : at + 4] for at in range(len(unspaced) - 3)]
            pieces += [whole] if 1 < len(whole) <= _LONGEST else []
        spaced = LETTERS.findall(_OTHER_SCRIPT.sub(" ", text))
    return [word for word in spaced if _SHORTEST <= len(word) <= _LONGEST and word not in FUNCTION_WORDS] + pieces


class Words(NamedTuple):
    """The words of each row's question."""

    table: NDArray[np.uint32]  # `MOST_WORDS` codes for each record of the experiment. 0 is no word.
    at: Ints  # Each row's place in it.

    def take(self, rows: Ints | NDArray[np.bool_]) -> "Words":
        return Words(self.table, self.at[rows])

    def having(self, code: int) -> NDArray[np.bool_]:
        found = np.zeros(len(self.table), bool)
        found[np.flatnonzero(self.table == code) // MOST_WORDS] = True  # Several times faster than `any` along rows.
        return found[self.at]
