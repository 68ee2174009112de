"""What an outcome may be called, and the one spelling under which it is stored."""

import unicodedata
from collections.abc import Mapping
from typing import TypeVar

from shadowlane.errors import ShadowlaneError

Value = TypeVar("Value")

_MAX_CHARS = 64
_JOINERS = " _-'\u2019\u200c"


def folded_name(text: str) -> str:
    """Letter case, the amount of white space and Unicode normal form do not make another name."""
    return unicodedata.normalize("NFC", " ".join(text.lower().split()))


def outcome_name(given: object) -> str:
    """The name as it is stored. It has to fit into a requirement, as in `outcome.NAME.agreed <= 5%`."""
    name = folded_name(given) if isinstance(given, str) else ""
    words = all(unicodedata.category(char)[0] in "LMN" or char in _JOINERS for char in name)
    if not (words and name[:1].isalpha() and len(name) <= _MAX_CHARS):
        raise ShadowlaneError(
            f"An outcome's name must be up to {_MAX_CHARS} letters, digits, spaces, _, - and ', and start with a "
            f"letter, such as refund_reversed, got {repr(given)[:80]}."
        )
    return name


def by_stored_name(results: Mapping[str, Value]) -> dict[str, Value]:
    found: dict[str, Value] = {}
    for given, value in results.items():
        if found.setdefault(name := outcome_name(given), value) != value:
            raise ShadowlaneError(f"Two spellings of the outcome {name!r} have different values. Keep one.")
    return found
