"""The words of each record's question, as numbers."""

import re
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shadowlane.stats.clusters import Ints

MOST_WORDS = 12
CODE = np.dtype("<u4")
NO_WORDS = bytes(MOST_WORDS * CODE.itemsize)


def words_of(text: str) -> dict[int, str]:
    """The words that a record can be found by, each under its code. No code is 0."""
    words = list(dict.fromkeys(re.findall(r"\w{3,}", text.casefold())))[:MOST_WORDS]
    return {zlib.crc32(word.encode()) or 1: word for word in words}


def packed(text: str) -> bytes:
    """Always as long as `NO_WORDS`."""
    return np.array(list(words_of(text)), CODE).tobytes().ljust(len(NO_WORDS), b"\0")


class Words(NamedTuple):
    """The words of each row's question."""

    table: NDArray[np.uint32]  # `MOST_WORDS` codes for each record of the experiment. 0 is no word.
    at: Ints  # Each row's place in it.

    def take(self, rows: Ints | NDArray[np.bool_]) -> "Words":
        return Words(self.table, self.at[rows])

    def having(self, code: int) -> NDArray[np.bool_]:
        return np.asarray((self.table == code).any(axis=1)[self.at])
