"""One pass over a whole record, which redacts or drops each value in it."""

import re
from base64 import b64decode, b64encode
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from shadowlane.plain import MAX_DEPTH, as_data, as_json_data, json_in, with_json
from shadowlane.privacy.fields import Field, Selection, fields
from shadowlane.privacy.numbers import may_name_code
from shadowlane.privacy.pseudonyms import DIGITS, is_dropped
from shadowlane.privacy.requests import Place, is_request, place_of
from shadowlane.privacy.text import ANY_DEPTH, Reach, TextRedactor, field_name
from shadowlane.record import Frozen

F = TypeVar("F", bound=Frozen)

# A marker in one of these would be judged, or sent, as if it were the real thing.
_UNKNOWN_IF_DROPPED = ("contexts", "reference", "request")
_ANSWERS = ("output", "text")  # Of a run and of a model call. JSON text in these is compared as data.
_STRUCTURE = ("role", "type")  # `keep` spares these, or no message could be read.
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4}){2,}+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_BOUND = re.compile("(exclusive)?_?(min|max)|budget")
_IDENTIFIER = re.compile(r"[a-z_$][A-Za-z0-9_]*")
_PART = re.compile("(?i)(?:full_?)?(?:numbers?|num|no|nr|value|code)")  # Only the key above says what such a one is.
_SPEAKER = re.compile(f"redacted_[0-9a-f]{{{DIGITS}}}")
_SHORTEST_NUMBER, _LONGEST_NUMBER = 10**6, 10**40


class RecordWalker:
    """Redacts one record, following the `drop` and `keep` paths down through its fields."""

    def __init__(self, texts: TextRedactor, selection: Selection, record: Frozen, reach: Reach = "detector") -> None:
        self._texts, self._pseudonyms, self._root = texts, texts.pseudonyms, selection
        self._record, self._reach, self._in_answer = record, reach, False

    def struct(self, struct: F, at: Selection) -> F:
        changes = {}
        for field in fields(type(struct)):
            if (value := getattr(struct, field.name)) is not None:
                inner = at.under(field.name) if field.path is None else self._root.under(*field.path)
                self._in_answer = field.name in _ANSWERS
                changes[field.name] = self._field(field, value, inner)
        return struct.replace(**changes)

    def _field(self, field: Field, value: Any, at: Selection) -> Any:
        if field.is_name:
            return [self._name(each) for each in value] if isinstance(value, list) else self._name(value)
        if isinstance(value, Frozen):
            return self.struct(value, at)
        if field.name in _UNKNOWN_IF_DROPPED and value != [] and at.items().dropped:
            return None
        if isinstance(value, dict) and field.is_mapping:
            request = field.name == "request" or (field.name == "input" and is_request(value))
            return self._mapping(value, at, "request" if request else "data")
        if isinstance(value, list) and field.is_list:
            items = at if field.path == () else at.items()
            return [self.struct(each, items) if isinstance(each, Frozen) else self._data(each, items) for each in value]
        return self._data(value, at)

    def _data(self, value: Any, at: Selection, field: str = "", place: Place = "data") -> Any:
        if value is None or is_dropped(value):
            return value
        if place == "token" and (at.kept or (field in _STRUCTURE and () not in at.drop)):
            return self._token(value)
        if isinstance(value, dict) and not at.dropped:
            return self._mapping(value, at, place, field)
        if isinstance(value, list | tuple) and not at.dropped:
            items = at.items()
            return [self._data(item, items, field, place) for item in value]
        partly = isinstance(value, str) and not (at.settled or at.dropped)
        if partly and (inner := json_in(value, ANY_DEPTH)) is not None:
            # A path goes on into a JSON text, as a tool's result often is.
            return self._texts.redacted(_rewritten(value, self._data(inner, at, field)), field, "patterns")
        if not at.kept:
            # Redacted first, so that a candidate which saw only pseudonyms can still give the same value.
            return self._dropped(self._data(value, Selection(), field, place))
        if isinstance(value, str):
            return self._text(value, field, place)
        if isinstance(value, int | float):
            return value if place == "schema" and _BOUND.match(field.lower()) else self._number(value, field)
        return self._data(as_json_data(value), at, field, place)

    def _dropped(self, value: Any) -> str:
        """Equal answers get one marker. A stored record may have that of the text as written, which then stays."""
        marker = self._pseudonyms.dropped(value)
        if not self._in_answer or (data := as_data(value)) == value or marker.encode() in self._encoded:
            return marker
        return self._pseudonyms.dropped(data)

    @cached_property
    def _encoded(self) -> bytes:
        return msgspec.json.encode(self._record)

    def _mapping(self, mapping: dict[Any, Any], at: Selection, place: Place, above: str = "") -> dict[str, Any]:
        if not all(isinstance(key, str) for key in mapping):
            mapping = as_json_data(mapping)
        names = {key: self._key(key, place) for key in mapping}
        shared = Counter(names.values()) if len(set(names.values())) < len(names) else Counter()
        redacted = {}
        for key, name in names.items():
            field = key if name == key and ":" not in key else field_name(name)
            if above and _PART.fullmatch(field):
                field = f"{above.removesuffix('_details').removesuffix('_info')} {field.removeprefix('full')}"
            inner = "data" if place == "data" else place_of(key, mapping, place)
            if shared[name] > 1 and name != key:  # Two spellings of one value.
                name += self._pseudonyms.of("spelling", key)
            redacted[name] = self._data(mapping[key], at.under(key), field, inner)
        return redacted

    def _key(self, key: str, place: Place) -> str:
        if place in ("message", "schema") and _IDENTIFIER.fullmatch(key):
            return self._texts.redacted(key, reach="built_in")
        # A model that took a parameter's name for a person's would break every call.
        return self._name(key) if _IDENTIFIER.fullmatch(key) else self._texts.redacted(key, reach=self._reach)

    def _name(self, name: str) -> str:
        return self._texts.redacted(name, reach="patterns")

    def _token(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._token(item) for item in value]
        if isinstance(value, dict):
            return self._mapping(value, Selection(), "data")
        return self._texts.redacted(value, reach="built_in") if isinstance(value, str) else value

    def _text(self, text: str, field: str, place: Place) -> str:
        if place == "media" or (place == "speaker" and _SPEAKER.fullmatch(text)):
            return text
        if place == "speaker" and any(self._texts.redacted(each) != each for each in (text, text.replace("_", " "))):
            return "redacted_" + self._pseudonyms.of("speaker", text)[-DIGITS - 1 : -1]  # Providers refuse brackets.
        if _BASE64.fullmatch(text):  # As a record holds bytes, such as a request's body.
            with suppress(UnicodeDecodeError):
                inner = b64decode(text).decode()
                if (redacted := self._texts.redacted(inner, field, "patterns")) != inner:
                    return b64encode(redacted.encode()).decode()
        if self._reach == "detector" or self._texts.finds_more_under(field):
            text = self._texts.redacted(text, field, self._reach)
        if not (data := json_in(text, MAX_DEPTH)) or not self._may_show_more(data, field):
            return text
        # Only as data does each value have its key beside it. The detector has read all of it already.
        new = RecordWalker(self._texts, Selection(), self._record, "patterns")._data(data, Selection(), field)
        return text if new == data else _rewritten(text, new)

    def _may_show_more(self, data: Any, field: str) -> bool:
        """Whether JSON that was read as a text has a telling key or an encoded value. It spares most the walk."""
        keys, waiting = {field}, [data]
        for value in waiting:
            if type(value) is dict:
                keys.update(value)
                waiting += value.values()
            elif type(value) is list:
                waiting += value
            elif type(value) is str and _is_encoded(value):
                return True
        return any(self._texts.finds_more_under(key.removesuffix("_details").removesuffix("_info")) for key in keys)

    def _number(self, number: float, field: str) -> float | str:
        if isinstance(number, bool) or not abs(number) < _LONGEST_NUMBER or number != int(number):
            return number
        digits, subject = str(int(number)), self._texts.subject
        short = abs(number) < _SHORTEST_NUMBER
        if short and not may_name_code(field) and not (subject and subject.raw == digits):
            return number
        redacted = self._texts.redacted(digits, field, "built_in" if short else "patterns")
        return number if redacted == digits else redacted


def _is_encoded(text: str) -> bool:
    return bool(json_in(text, MAX_DEPTH) or _BASE64.fullmatch(text))


def _rewritten(text: str, data: Any) -> str:
    return with_json(text, msgspec.json.encode(data).decode())
