"""Two copies of a record, of which the stored one had its JSON texts redacted as text, and the other as data."""

from typing import Any

import msgspec

from shadowlane.plain import MAX_DEPTH, json_in
from shadowlane.privacy.pseudonyms import holds_pseudonym, is_dropped


def redacted_as(stored: Any, incoming: Any, markers: dict[str, str], *, answer: bool = False) -> Any:
    """Plain data with the stored value wherever only that sets the two apart.

    `markers` gains the stored marker for each other one of a dropped answer. What such a one stood for cannot be told.
    """
    if isinstance(stored, dict) and isinstance(incoming, dict):
        return {
            key: redacted_as(stored.get(key), each, markers, answer=answer or _is_answer(key, incoming))
            for key, each in incoming.items()
        }
    if isinstance(stored, list) and isinstance(incoming, list) and len(stored) == len(incoming):
        return [redacted_as(*each, markers, answer=answer) for each in zip(stored, incoming, strict=True)]
    if stored == incoming or not (isinstance(stored, str) and isinstance(incoming, str)):
        return incoming
    if answer and is_dropped(stored) and is_dropped(incoming):
        markers.setdefault(incoming, stored)
        return stored
    old, new = json_in(stored, MAX_DEPTH), json_in(incoming, MAX_DEPTH)
    hidden = new is not None and holds_pseudonym(new)
    return stored if hidden and (is_dropped(stored) or _hides_more(old, new)) else incoming


def with_markers(data: Any, markers: dict[str, str]) -> bytes:
    """As JSON, so that a run which only the incoming copy has can still equal a stored one."""
    encoded = msgspec.json.encode(data)
    for new, old in markers.items():
        encoded = encoded.replace(new.encode(), old.encode())
    return encoded


def _is_answer(key: str, holder: dict[str, Any]) -> bool:
    return (key == "output" and "trial" in holder) or (key == "text" and "api" in holder)


def _hides_more(old: Any, new: Any) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_hides_more(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_hides_more, old, new))
    if old == new or not isinstance(new, str):
        return bool(old == new)
    return (is_dropped(new) and not is_dropped(old)) or (holds_pseudonym(new) and not holds_pseudonym(old))
