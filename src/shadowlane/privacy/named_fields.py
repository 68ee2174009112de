"""A walk through a record that masks the values which its structure names as credentials, and gathers its texts."""

import json
import re
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from operator import is_
from typing import Any

from shadowlane.plain import MAX_DEPTH, as_text, json_in, may_be_json, parse_json, with_json
from shadowlane.privacy.assignments import is_option
from shadowlane.privacy.credential_names import CHOSEN, IN_QUERY, Naming, is_random, looks_secret, naming
from shadowlane.privacy.credentials import by_form
from shadowlane.privacy.fields import fields
from shadowlane.privacy.found import Found
from shadowlane.privacy.replacing import Replacer
from shadowlane.privacy.survey import BASE64, LONGEST_SEARCHED, decoded, special_texts, texts_of
from shadowlane.record import Frozen

# A key of words alone is not searched, or a password like "user_id" would rename an argument.
_WORDS = re.compile(r"[\w ]{0,5}|(?:[A-Za-z]{1,15}+[0-9]{0,2}+(?:[_ .-]|\Z)){1,8}+")
_JSON_TYPES = ("string", "integer", "number", "boolean", "object", "array", "null", ["string", "null"])
_SCHEMA_WORDS = {"$ref", "anyOf", "oneOf", "allOf", "properties", "minLength", "maxLength", "pattern", "enum"}
_LABELS = {"type", "title", "description", "name", "id", "domain", "path", "user", "username"}
_LISTS_OF_WORDS = ("required", "enum", "tokens")
_NAMES_BESIDE = ("name", "key", "field", "header", "Name", "Key")
# Within these parts of a request, a name that has other uses elsewhere is a credential's.
_PARTS: dict[str, dict[str, Naming]] = {
    "headers": {"authorization": "header"},
    **dict.fromkeys(("params", "query", "query_params"), IN_QUERY),
}
_CONTEXTS = (*_PARTS, "grant_type")  # The keys that give other keys a meaning.
_USERS = {"user", "username", "login", "email"}
# Beside one of these, a `token` is a piece of a text. The second kind also stands among a call's arguments.
_OF_WORDS = {"pos", "lemma", "dep", "token_id", "prob", "probability", "logit"}
_OF_WORDS_IN_ROWS = _OF_WORDS | {"tag", "entity", "label", "start", "offset", "position", "score"}


class FieldWalker:
    """A value in which nothing changes is returned, and not a copy of it."""

    def __init__(self, replacer: Replacer) -> None:
        self._replacer = replacer
        # The texts that it has met, also inside JSON text and bytes, and cut at each NUL. Those of a table that needs
        # no walk are one entry, with NULs between them. The next walk replaces those that have a new form here.
        self.texts: dict[str, str | None] = {}
        # So that the next walk can pass over a table in which no text has a new form.
        self._met: list[str] = []
        self._walked: dict[tuple[int, Naming | None], tuple[Any, Any, slice]] = {}

    def data(self, value: Any, named: Naming | None = None) -> Any:
        if isinstance(value, str):
            return self._named(value, named) if named else self._text(value)
        if isinstance(value, dict):
            return self._once(value, named, self._table) if len(value) > 7 else self._mapping(value, named)
        if isinstance(value, list | tuple):
            return self._list(value, named)
        if isinstance(value, Frozen):
            return self._struct(value)
        return self._named(str(value), named) if named == "sure" and type(value) is int and value > 999 else value

    def rewrite(self, joined: str) -> None:
        """Takes the new forms of `texts`, which are joined by NULs as the old ones were."""
        at, joined = 0, joined + "\0"
        for text in list(self.texts):
            if joined.startswith(text + "\0", at):
                at += len(text) + 1
                continue
            first = at
            for old in text.split("\0"):
                end = joined.index("\0", at)
                if (new := joined[at:end]) != old:
                    self.texts[old] = new
                at = end + 1
            self.texts[text] = joined[first : at - 1]

    def _struct(self, struct: Frozen) -> Frozen:
        changes = {}
        for name in _content(type(struct)):
            if (old := getattr(struct, name)) and (new := self.data(old)) is not old:
                changes[name] = new
        return struct.replace(**changes) if changes else struct

    def _table(self, table: Any, named: Naming | None) -> Any:
        """A long list or mapping. Most hold only plain texts and numbers, and need not be walked."""
        rows, others = ({}, table) if named else _parted_rows(table)
        if not named and (read := texts_of(others)):
            only: dict[Any, Any] = {}
            special = special_texts(*read, _CONTEXTS)
            if first := next(special, None):
                only, read = _parted(table, {first, *special}) if isinstance(table, dict) else ({}, None)
            if read and not self.texts.setdefault(read[1], None):
                self._met.append(read[1])
                if rows := {at: new for at, row in rows.items() if (new := self._row(row)) is not row}:
                    return [rows.get(at, row) for at, row in enumerate(table)]
                return self._mapping(table, None, only=only) if only else table
        return self._mapping(table, named) if isinstance(table, dict) else self._items(table, named)

    def _row(self, row: dict[Any, Any], named: Naming | None = None, *, among_others: bool = True) -> Any:
        return self._mapping(row, named, row=among_others) if len(row) < 48 else self.data(row, named)

    def _mapping(
        self,
        mapping: dict[Any, Any],
        named: Naming | None,
        part: dict[str, Naming] | None = None,
        *,
        row: bool = False,
        only: dict[Any, Any] | None = None,
    ) -> dict[Any, Any]:
        named = named and _naming_below(mapping, named)
        changes, renamed = {}, {}
        for key, old in (mapping if only is None else only).items():
            if named or part or not _is_plain(key):
                new = self._field(key, old, _naming_of(key, mapping, named, part or {}, row=row))
                if isinstance(key, str) and not _WORDS.fullmatch(key) and (name := self._text(key)) is not key:
                    renamed[key] = name
            elif (kind := type(old)) is int or kind is float:  # A table has hundreds of cells, so calls are spared.
                continue
            else:
                new = self._text(old) if kind is str else self.data(old)
            if new is not old:
                changes[key] = new
        if renamed:
            return {renamed.get(key, key): value for key, value in (mapping | changes).items()}
        return mapping | changes if changes else mapping

    def _field(self, key: Any, value: Any, named: Naming | None) -> Any:
        if key in _LISTS_OF_WORDS and isinstance(value, list):
            return self._items(value, None)
        if key in _PARTS and isinstance(value, dict) and not named:
            return self._mapping(value, None, _PARTS[key])
        if named and isinstance(value, list) and len(value) == 2 and key.lower().endswith("auth"):
            return _same_or(value, [self.data(value[0]), self.data(value[1], "sure")])  # A user and a password.
        new = self.data(value, named)
        if new is not value and named == "sure" and isinstance(value, str) and CHOSEN.search(key):
            self._replacer.look_for(value)
        return new

    def _list(self, items: Any, named: Naming | None, *, nested: bool = False) -> Any:
        if len(items) == 2 and isinstance(name := items[0], str) and isinstance(value := items[1], str):
            # On their own, two words such as ["password", "email"] are a list of fields and not a pair.
            if (header := naming(name)) and (nested or _is_pair(name, header, value)):
                return _same_or(items, [self.data(name, named), self._named(value, header)])
            if (header := naming(decoded(name))) and (inner := decoded(value)):  # A server's headers are bytes.
                return _same_or(items, [name, _encoded(value, inner, self._named(inner, header))])
        return self._items(items, named) if len(items) < 8 else self._once(items, named, self._table)

    def _once(self, value: Any, named: Naming | None, walk: Callable[[Any, Naming | None], Any]) -> Any:
        _, result, met = self._walked.get((id(value), named), (None, None, None))
        if met and not any(map(self.texts.get, texts := self._met[met])):
            self._met += texts
            return result
        first, result = len(self._met), walk(value, named)
        self._walked[id(value), named] = value, result, slice(first, len(self._met))  # The value keeps its id in use.
        return result

    def _items(self, items: Any, named: Naming | None) -> Any:
        new, row = [], len(items) > 1
        for at, item in enumerate(items):
            if (kind := type(item)) is int or kind is float:
                new.append(self.data(item, named) if named else item)
            elif kind is dict:
                new.append(self._row(item, named, among_others=row))
            elif kind is list:
                new.append(self._list(item, named, nested=True))
            elif at and kind is type(items[at - 1]) is str and "-" in (item[:1], items[at - 1][:1]):
                new.append(self.data(self._argument(str(items[0]), items[at - 1], item), named))
            else:
                new.append(self.data(item, named))
        return _same_or(items, new)

    def _argument(self, command: str, option: str, value: str) -> str:
        """One of a command's list of arguments."""
        if option.startswith("--") and not is_option(value, "--") and "=" not in option and (named := naming(option)):
            return self._replacer.named(value, named)
        lead = f"{command[-40:]} {option[-40:]} "
        found = [Found(a - len(lead), b - len(lead), kind, it) for a, b, kind, it in by_form(lead + value[:300])]
        return self._replacer.replaced(value, [each for each in found if each.start >= 0 and each.end < 300])

    def _named(self, value: str, named: Naming) -> str:
        return self._text(self._replacer.named(value, named))

    def _text(self, text: str) -> str:
        if len(text) > 15 and len(text) % 4 == 0 and " " not in text and BASE64.fullmatch(text):  # A record's bytes.
            if (inner := decoded(text)) and (new := self._text(inner)) is not inner:
                return _encoded(text, inner, new)
            if len(text) > LONGEST_SEARCHED:
                return text
        if "\0" in text:
            return text if (new := "\0".join(map(self._text, text.split("\0")))) == text else new
        self._met.append(text)
        if text in self.texts:
            return self.texts[text] or text
        if not text[:1].isalnum() and may_be_json(text):
            return str(self._once(text, None, self._json))
        self.texts[text] = None
        return text

    def _json(self, text: str, named: Naming | None) -> str:
        if (data := _parsed(text)) is not None:
            return text if (new := self.data(data, named)) is data else _written_like(text, new)
        self.texts[text] = None
        self._met.append(text)
        return text


@lru_cache(maxsize=4096)
def _is_plain(key: Any) -> bool:
    """Whether a key neither names a credential nor holds one, as is so for nearly all."""
    special = ("value", "Value", "code", *_LISTS_OF_WORDS, *_PARTS)
    return not isinstance(key, str) or (bool(_WORDS.fullmatch(key)) and key not in special and not naming(key))


def _parted(mapping: dict[Any, Any], special: set[str]) -> tuple[dict[Any, Any], tuple[str, str] | None]:
    """The fields that may hold one of the special texts or be named by one, and `texts_of` the others."""
    others = mapping.copy()
    some = {key: others.pop(key) for key in sorted(special | {"value", "Value", "code"}) if key in others}
    if not {int, float}.issuperset(map(type, others.values())):
        for key, value in list(others.items()):
            if (kind := type(value)) is not int and (value in special if kind is str else kind is not float):
                some[key] = others.pop(key)
    return some, texts_of(others)


def _parted_rows(table: Any) -> tuple[dict[int, dict[Any, Any]], Any]:
    """Of a list of mappings, those with an unusual key that may name a credential, by their place, and the others."""
    if type(table) is not list or type(table[0]) is not dict or set(map(type, table)) != {dict}:
        return {}, table
    usual = table[0].keys() & table[-1].keys()
    if not (names := {key for key in set().union(*table) - usual if not _is_plain(key)}):
        return {}, table
    some = {at: row for at, row in enumerate(table) if not names.isdisjoint(row)}
    return some, [row for at, row in enumerate(table) if at not in some]


def _naming_below(mapping: dict[Any, Any], named: Naming) -> Naming | None:
    """What the name of a mapping says of its fields."""
    is_schema = "value" not in mapping and (mapping.get("type") in _JSON_TYPES or mapping.keys() & _SCHEMA_WORDS)
    if is_schema or named in ("random", "padded"):
        return None
    return "maybe" if named in ("header", "authorization", "token") else named


def _naming_of(
    key: Any, mapping: dict[Any, Any], above: Naming | None, part: dict[str, Naming], *, row: bool
) -> Naming | None:
    """How a field names its value, given the fields beside it and the name above it. A `row` is one of several."""
    if not isinstance(key, str):
        return None
    is_text = isinstance(mapping[key], str)
    if is_text and key.lower() in part:
        return part[key.lower()]
    if key in ("value", "Value"):  # As in {"name": ..., "value": ...}.
        names = (name for name in map(mapping.get, _NAMES_BESIDE) if isinstance(name, str))
        return above or next(filter(None, map(naming, names)), None)
    named = naming(key)
    if above and not named and (key == "key" or (above != "maybe" and key not in _LABELS)):
        return "sure"
    if key == "code" and "grant_type" in mapping:
        return "random"
    if key == "pass" and is_text and not _USERS.isdisjoint(mapping):
        return "sure"
    if named == "token" and "logprob" in mapping:
        return None
    if named == "token" and not (is_text and (_OF_WORDS_IN_ROWS if row else _OF_WORDS).isdisjoint(mapping)):
        return "maybe"
    return named


def _is_pair(name: str, named: Naming, value: str) -> bool:
    if name.startswith("-") or (value.replace("_", "").isalpha() and not is_random(value)):
        return False
    return "-" in name or named in ("header", "authorization", "cookie") or any(map(looks_secret, value.split()))


@cache
def _content(struct: type[Frozen]) -> list[str]:
    return [field.name for field in fields(struct)]


def _same_or(old: Any, new: list[Any]) -> Any:
    return old if all(map(is_, new, old)) else new


def _parsed(text: str) -> Any:
    if text.rstrip().endswith(("}", "]")) and not text.startswith("[secret:"):  # A failure to parse is slow.
        with suppress(ValueError):
            return parse_json(text)  # Also as Python writes it, with NaN.
    return json_in(text, MAX_DEPTH) if text[:1] not in "{[" else None


def _written_like(text: str, data: Any) -> str:
    separators = (", ", ": ") if '": ' in text or '", ' in text else (",", ":")
    return with_json(text, as_text(json.dumps(data, ensure_ascii=text.isascii(), separators=separators)))


def _encoded(original: str, inner: str, new: str) -> str:
    return original if new is inner else b64encode(new.encode()).decode()
