"""Valid JSON with a few things wrong, which gets further into a parser than noise does."""

import copy
import json
import re

from hypothesis import strategies as st

# Written without their marks, since `json` has no such values.
HUGE, OVERFLOW = "@" + "1234567" * 700 + "@", "@1e999@"
ODD_NUMBERS = [float("nan"), float("inf"), float("-inf"), OVERFLOW, 10**400, HUGE]
ODD_TEXT = "a\0b\ud800c\udfff"

_VALUES = [
    *ODD_NUMBERS,
    *[None, True, False, 0, 1, -1, 0.5, 2**53, 2**63, 1e308, [], {}, [[]], [None], [{}], {"": None}],
    *["", " ", "1", "NaN", "{", "[]", "{}", '{"n": NaN}', "[" * 2000, ODD_TEXT, "<think>", "0001-01-01T00:00:00Z"],
    "9999-12-31T23:59:59.999999Z",
    json.loads("[" * 93 + "]" * 93),
]
_ANYWHERE = st.integers(0, 2**16)

CHANGES = st.lists(
    st.tuples(st.sampled_from(["set", "set", "copy", "drop", "repeat", "rename"]), _ANYWHERE, _ANYWHERE), max_size=3
)
SPLICES = st.lists(st.tuples(_ANYWHERE, st.integers(0, 9), st.binary(max_size=2)), max_size=2)


def dumps(value, **options):
    return re.sub(r'"@([0-9e]+)@"', r"\1", json.dumps(value, **options))


def changed(documents, changes):
    documents = copy.deepcopy(documents)
    for how, where, what in changes:
        if not (places := list(_places(documents))):
            break
        (holder, key), (other, other_key) = places[where % len(places)], places[what % len(places)]
        if how == "drop":
            del holder[key]
        elif how == "repeat" and isinstance(holder, list):
            holder.insert(key, copy.deepcopy(holder[key]))
        elif how == "rename" and isinstance(holder, dict):
            holder[other_key if isinstance(other_key, str) else ODD_TEXT] = holder.pop(key)
        else:
            holder[key] = copy.deepcopy(other[other_key] if how == "copy" else _VALUES[what % len(_VALUES)])
    return documents


def spliced(data, splices):
    for where, length, new in splices:
        at = where % (len(data) + 1)
        data = data[:at] + new + data[at + length :]
    return data


def _places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
