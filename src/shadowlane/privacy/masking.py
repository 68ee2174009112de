"""A record with a mask in place of each credential. Every record is masked, whether or not it is redacted."""

import html
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, lru_cache
from operator import is_
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from shadowlane.plain import as_text, parse_json
from shadowlane.privacy.assignments import IN_QUERY, by_name, has_stem, in_value
from shadowlane.privacy.credential_names import Naming, is_opaque, looks_secret, naming
from shadowlane.privacy.credentials import by_form, has_known_form
from shadowlane.privacy.fields import fields
from shadowlane.privacy.found import Found
from shadowlane.privacy.masks import MASK, mask
from shadowlane.privacy.pseudonyms import Pseudonyms, is_keyed, pseudonyms_in
from shadowlane.record import Frozen, Record, fingerprint

T = TypeVar("T")

_SHORTEST = 6  # Of a text that can hold a name and a value, and of a credential whose copies are looked for.
_MOST_COPIED = 100  # Each is a search through the whole record.
_BASE64 = re.compile(r"[A-Za-z0-9+/]{8,}+={0,2}")
_NUMERIC = re.compile(r"[0-9a-fTZ:.+ -]++")  # An id, a time or an amount, of which a table has hundreds.
# A phrase or an address of short words alone, of which a table has hundreds too.
_SHORT_WORDS = re.compile(r"(?:https?://|(?=\w*+ ))(?:(?![Bb]earer )[A-Za-z0-9]{1,15}+(?:[ ./]|\Z))++")
_ESCAPE = re.compile(r"(?:\\.|%[0-9A-Fa-f]{2})\Z")
_JSON_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null", ["string", "null"])
_SCHEMA_WORDS = {"$ref", "anyOf", "oneOf", "allOf", "properties", "minLength", "maxLength", "pattern", "enum"}
_LABELS = {"type", "title", "description", "name", "id", "domain", "path", "user", "username"}
_LISTS_OF_WORDS = ("required", "enum", "tokens")
# Within these parts of a request, a name that has other uses elsewhere is a credential's.
_PARTS: dict[str, dict[str, Naming]] = {
    "headers": {"authorization": "header"},
    **dict.fromkeys(("params", "query", "query_params"), IN_QUERY),
}
_NAMES_BESIDE = ("name", "key", "field", "header", "Name", "Key")


def masked(record: Record, keys: Pseudonyms | None = None) -> Record:
    """The very same record if it holds no credential. `keys` are a `Redactor`'s."""
    result = masked_data(record, keys)
    # Users search by these two, so each must get the mask that it would get alone.
    subject, request_id = masked_data(record.subject, keys), masked_data(record.request_id, keys)
    if result is record and subject is record.subject:
        return record
    if result.input is not record.input and record.fingerprint and not is_keyed(record.fingerprint):
        result = result.replace(fingerprint=fingerprint(result.input))  # The old one would confirm a guess.
    return result.replace(subject=subject, request_id=request_id)


def masked_data(value: T, keys: Pseudonyms | None = None) -> T:
    """The same for a text, plain data or a part of a record."""
    finder = _Finder(keys)
    try:
        result: T = finder.data(value)
        return without_copies(result, finder.masks) if finder.masks else result
    except RecursionError:
        return value  # Data that is too deep to walk is too deep to be stored.


class _Finder:
    """Masks what its name or its form gives away. A value with nothing to mask is returned, and not a copy of it."""

    def __init__(self, keys: Pseudonyms | None) -> None:
        self._keys = keys
        self.masks: dict[str, str] = {}  # By the credential, for those whose copies can be told from ordinary words.

    def data(self, value: Any, named: Naming | None = None) -> Any:
        if isinstance(value, str):
            return self._named(value, named) if named else self._text(value)
        if isinstance(value, dict):
            return self._mapping(value, named)
        if isinstance(value, list | tuple):
            return self._list(value, named)
        if isinstance(value, Frozen):
            return _with_fields(value, self.data)
        return mask(str(value), self._keys) if named == "sure" and type(value) is int and value > 999 else value

    def _mapping(self, mapping: dict[Any, Any], named: Naming | None) -> dict[Any, Any]:
        if named in ("header", "authorization", "key"):  # Such a name says nothing of the fields below it.
            named = None if named == "key" else "maybe"
        if named and "value" not in mapping and (mapping.get("type") in _JSON_TYPES or mapping.keys() & _SCHEMA_WORDS):
            named = None  # It describes such a field.
        changes, renamed = {}, {}
        for key, old in mapping.items():
            if not named and type(key) is str and len(key) < 80 and _is_plain(key):  # As nearly every key is.
                if (kind := type(old)) is not int and kind is not float:
                    new = self._text(old) if kind is str else self.data(old)
                    if new is not old:
                        changes[key] = new
                continue
            inner = None
            if isinstance(key, str):
                inner = naming(key)
                if key == "value" or key == "Value":
                    inner = named or _naming_beside(mapping)
                elif named and not inner and (key == "key" or (named != "maybe" and key not in _LABELS)):
                    inner = "sure"
                elif inner == "maybe" and "logprob" in mapping:
                    inner = None
                if (name := self._text(key)) is not key:
                    renamed[key] = name
            if key in _LISTS_OF_WORDS and isinstance(old, list):
                new = self._items(old, None)
            elif key in _PARTS and isinstance(old, dict) and not inner:
                new = self._part(self._mapping(old, None), _PARTS[key])
            elif inner and key.lower().endswith("auth") and isinstance(old, list) and len(old) == 2:
                new = _same_or(old, [self.data(old[0]), self.data(old[1], "sure")])  # A user and a password.
            else:
                new = self.data(old, inner)
            if new is not old:
                changes[key] = new
        if renamed:
            return {renamed.get(key, key): value for key, value in (mapping | changes).items()}
        return mapping | changes if changes else mapping

    def _part(self, mapping: dict[Any, Any], names: dict[str, Naming]) -> dict[Any, Any]:
        changes = {
            key: new
            for key, old in mapping.items()
            if isinstance(old, str)
            and (named := names.get(str(key).lower()))
            and not MASK.search(old)
            and (new := self._named(old, named)) is not old
        }
        return mapping | changes if changes else mapping

    def _list(self, items: Any, named: Naming | None, *, nested: bool = False) -> Any:
        if len(items) == 2 and isinstance(name := items[0], str) and isinstance(value := items[1], str):
            # On their own, two words such as ["password", "email"] are a list of fields and not a pair.
            if (header := naming(name)) and (nested or _is_pair(name, header, value)):
                return _same_or(items, [self.data(name, named), self._named(value, header)])
            if (header := naming(_decoded(name))) and (inner := _decoded(value)):  # A server's headers are bytes.
                return _same_or(items, [name, _encoded(value, inner, self._named(inner, header))])
        return self._items(items, named)

    def _items(self, items: Any, named: Naming | None) -> Any:
        new = [self._list(each, named, nested=True) if type(each) is list else self.data(each, named) for each in items]
        if set(map(type, new)) == {str}:
            for at in range(1, len(new)):
                if new[at - 1].startswith("-") or new[at].startswith("-"):
                    new[at] = self._argument(new[0], new[at - 1], new[at])
        return _same_or(items, new)

    def _argument(self, command: str, option: str, value: str) -> str:
        """One of a command's list of arguments."""
        if option.startswith("--") and not value.startswith("--") and "=" not in option and (named := naming(option)):
            return self._named(value, named)
        lead = f"{command[-40:]} {option[-40:]} "
        found = [each for each in by_form(lead + value) if each.start >= len(lead)]
        return self._replaced(value, [Found(a - len(lead), b - len(lead), kind, it) for a, b, kind, it in found])

    def _named(self, value: str, named: Naming) -> str:
        text = self._replaced(value, in_value(value, named))
        return text if MASK.fullmatch(text.removeprefix("Bearer ")) else self._text(text)

    def _text(self, text: str) -> str:
        if len(text) < _SHORTEST or (len(text) < 16 and "=" not in text and ":" not in text):
            return text
        if len(text) < 200 and text.startswith("http") and " " not in text and "@" not in text:  # A table has hundreds.
            if _SHORT_WORDS.fullmatch(text) or not (has_stem(text) or has_known_form(text)):
                return text
        elif len(text) < 80 and (_NUMERIC.fullmatch(text) or _SHORT_WORDS.fullmatch(text)):
            return text
        if text[0] in "{[" and (data := _parsed(text)) is not None:
            return text if (new := self.data(data)) is data else _written_like(text, new)
        if " " not in text and _BASE64.fullmatch(text):  # As a record holds bytes, such as a request's body.
            if inner := _decoded(text):
                return _encoded(text, inner, self._text(inner))
            if len(text) > 1000:
                return text
        found = by_form(text)
        if _may_name_a_value(text):
            found += by_name(text)
        return self._replaced(text, found) if found else text

    def _replaced(self, text: str, found: Iterable[Found]) -> str:
        pieces: list[str] = []
        done = 0
        for start, end, kind, secret in sorted(found, key=lambda each: (each.start, -each.end)):
            if end > done and not _meets_pseudonym(text, start, end):
                pieces += text[done:start], mask(secret, self._keys)
                done = end
                # Most cookies are no secret, and masking every "en-US" would help nobody.
                if (is_opaque(secret.replace(" ", "")) and kind != "cookie") or len(secret) >= 16:
                    self.masks[secret] = pieces[-1]
        return "".join([*pieces, text[done:]]) if pieces else text


def without_copies(value: T, masks: dict[str, str]) -> T:
    """A password that is named in one place often comes again without its name, as in an error's message."""
    whole = msgspec.json.encode(value, enc_hook=str).decode()
    copied: dict[str, str] = {}
    for secret, its_mask in list(masks.items())[:_MOST_COPIED]:
        for spelling in _spellings(secret):
            if json.dumps(spelling, ensure_ascii=False)[1:-1] in whole:
                copied[spelling] = its_mask
    return _Copies(copied).data(value) if copied else value


def _spellings(secret: str) -> set[str]:
    """As it is, and as JSON, Python, HTML and the usual encoders of URLs write it."""
    if quote(secret, safe="") == secret:
        return {secret}
    in_urls = {quote(secret, safe=safe) for safe in ("", "/", "*", "!*'()", "!$&'()*+,;=:@/?")}
    in_urls |= {each.replace("%20", "+") for each in in_urls}
    return {secret, json.dumps(secret)[1:-1], repr(secret)[1:-1], html.escape(secret), *in_urls}


class _Copies:
    def __init__(self, masks: dict[str, str]) -> None:
        self._masks = sorted(masks.items(), key=lambda each: -len(each[0]))

    def data(self, value: Any) -> Any:
        if isinstance(value, str):
            return self._text(value)
        if isinstance(value, dict):  # Not in keys, or a password such as "user_id" would rename an argument.
            new = list(map(self.data, value.values()))
            return value if all(map(is_, new, value.values())) else dict(zip(value, new, strict=True))
        if isinstance(value, list | tuple):
            return _same_or(value, list(map(self.data, value)))
        if isinstance(value, Frozen):
            return _with_fields(value, self.data)
        return value

    def _text(self, text: str) -> str:
        for secret, its_mask in self._masks:
            if secret in text:
                first, *rest = text.split(secret)
                pieces = [first]
                for after in rest:
                    lead = pieces[-1][-3:]
                    touches = (lead[-1:].isalnum() and not _ESCAPE.search(lead)) or after[:1].isalnum()
                    pieces += secret if touches and len(secret) < 12 else its_mask, after
                text = "".join(pieces)
        return text


def _with_fields(struct: Frozen, change: Callable[[Any], Any]) -> Frozen:
    changes = {}
    for name in _content(type(struct)):
        if (old := getattr(struct, name)) and (new := change(old)) is not old:
            changes[name] = new
    return struct.replace(**changes) if changes else struct


@cache
def _content(struct: type[Frozen]) -> list[str]:
    return [field.name for field in fields(struct)]


@lru_cache(maxsize=4096)
def _is_plain(key: str) -> bool:
    """Whether a key neither names a credential nor can hold one."""
    if key in ("value", "Value", *_LISTS_OF_WORDS, *_PARTS):
        return False
    return key.isidentifier() and not naming(key) and not by_form(key)


def _may_name_a_value(text: str) -> bool:
    """A search for one character is many times faster than one for a word."""
    if ":" in text and (len(text) > 200 or ":" in text.replace("://", "")):
        return True
    return "=" in text or "%" in text or ">" in text or "('" in text or "--" in text or "earer " in text


def _is_pair(name: str, named: Naming, value: str) -> bool:
    if name.startswith("-") or value.replace("_", "").isalpha():
        return False
    return "-" in name or named in ("header", "authorization", "cookie") or any(map(looks_secret, value.split()))


def _meets_pseudonym(text: str, start: int, end: int) -> bool:
    """Whether the place is masked already, so that masking twice changes nothing."""
    offset = max(start - 60, 0)
    return any(offset + first < end and start < offset + last for first, last in pseudonyms_in(text[offset : end + 60]))


def _naming_beside(mapping: dict[Any, Any]) -> Naming | None:
    """For a header in the form {"name": ..., "value": ...}."""
    names = (name for name in map(mapping.get, _NAMES_BESIDE) if isinstance(name, str))
    return next(filter(None, map(naming, names)), None)


def _same_or(old: Any, new: list[Any]) -> Any:
    return old if all(map(is_, new, old)) else new


def _parsed(text: str) -> Any:
    with suppress(ValueError):
        return parse_json(text)
    return None


def _written_like(text: str, data: Any) -> str:
    separators = (", ", ": ") if '": ' in text or '", ' in text else (",", ":")
    return as_text(json.dumps(data, ensure_ascii=text.isascii(), separators=separators))


def _decoded(text: str) -> str:
    """The text that this is the base64 of, or an empty one."""
    if len(text) % 4 == 0:
        with suppress(ValueError):
            return b64decode(text, validate=True).decode()
    return ""


def _encoded(original: str, inner: str, new: str) -> str:
    return original if new is inner else b64encode(new.encode()).decode()
