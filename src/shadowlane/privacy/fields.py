"""The fields of a record that can hold text, and the paths that name them."""

import difflib
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec import inspect as types

from shadowlane.record import Error, ModelCall, Record, Ruling, Run, ToolStep

# Any field that is in neither table is content, so a new one is covered without a change here.
_UNTOUCHED: dict[type, set[str]] = {
    Record: {"experiment", "id", "subject", "fingerprint"},  # The last two are keyed as a whole.
    Run: {"name", "version", "scores", "judges"},
    ToolStep: {"schema_version"},
    Ruling: {"version"},
}
# Names from code, unless a model or a client made them up. They are searched, and never dropped.
_NAMES: dict[type, set[str]] = {
    Run: {"models"},
    ToolStep: {"action", "cosmetic", "unordered"},
    ModelCall: {"removed"},
    Error: {"type"},
}

Path = tuple[str, ...]


class Field(NamedTuple):
    name: str
    is_name: bool
    is_mapping: bool
    is_list: bool
    path: Path | None  # Set where paths start afresh: they leave out the run, and call a proposal a step.
    declared: types.Type


@cache
def fields(struct: type[msgspec.Struct]) -> list[Field]:
    info = types.type_info(struct)
    assert isinstance(info, types.StructType)
    found = []
    for field in info.fields:
        inner = list(_within(field.type))
        textual = any(isinstance(each, types.StrType | types.AnyType | types.StructType) for each in inner)
        if textual and field.name not in _UNTOUCHED.get(struct, ()):
            structs = {each.cls for each in inner if isinstance(each, types.StructType)}
            path = () if Run in structs else ("steps",) if ToolStep in structs else None
            mapping = any(isinstance(each, types.DictType) for each in inner) or field.name == "args"
            listed = any(isinstance(each, types.ListType) for each in inner)
            found.append(Field(field.name, field.name in _NAMES.get(struct, ()), mapping, listed, path, field.type))
    return found


class Selection(NamedTuple):
    """What is left of the `drop` and `keep` paths at some place in a record. An empty path has matched."""

    drop: frozenset[Path] = frozenset()
    keep: frozenset[Path] = frozenset({()})

    @classmethod
    def of(cls, drop: Iterable[str], keep: Iterable[str] | None) -> "Selection":
        return cls(_parsed("drop", drop), frozenset({()}) if keep is None else _parsed("keep", keep))

    @property
    def dropped(self) -> bool:
        return () in self.drop or not self.keep

    @property
    def kept(self) -> bool:
        return () in self.keep and () not in self.drop

    @property
    def settled(self) -> bool:
        """Whether all that lies below is kept."""
        return not self.drop and () in self.keep

    def under(self, *names: str) -> "Selection":
        if self.settled:
            return self
        drop, keep = self
        for name in (part for each in names for part in each.split(".")):
            drop, keep = _stepped(drop, name), _stepped(keep, name)
        return Selection(drop, keep)

    def items(self) -> "Selection":
        """A path passes through a list, with or without a `*` for the position."""
        if self.settled:
            return self
        return Selection(*(paths | {path[1:] for path in paths if path[:1] == ("*",)} for paths in self))


def _stepped(paths: frozenset[Path], name: str) -> frozenset[Path]:
    return frozenset(path[1:] for path in paths if not path or fnmatchcase(name, path[0]))


def _parsed(option: str, paths: Iterable[str]) -> frozenset[Path]:
    given = None if isinstance(paths, str) or not isinstance(paths, Iterable) else list(paths)
    if given is None or not all(isinstance(path, str) for path in given):
        raise TypeError(f'{option} must be a list of paths, such as ["input.password"], got {paths!r}.')
    known = dict(_places(Record, ()))
    for path in given:
        parts = tuple(path.split("."))
        if "" in parts or not any(_reaches(parts, place, is_open) for place, is_open in known.items()):
            raise ValueError(f"{option} names {path!r}, which is not a field with content. {_advice(parts, known)}")
        if any(part.isdecimal() or "[" in part for part in parts):
            raise ValueError(
                f"{option} names {path!r}. A path applies to every item of a list: leave the position out."
            )
    return frozenset(tuple(path.split(".")) for path in given)


def _places(struct: type[msgspec.Struct], above: Path) -> Iterator[tuple[Path, bool]]:
    """Each field with content, and whether any key may follow it. An empty name stands for a list."""
    for field in fields(struct):
        inner = list(_within(field.declared))
        path = (*above, field.name) if field.path is None else field.path
        if path and field.is_list:
            path = (*path, "")
        structs = [each.cls for each in inner if isinstance(each, types.StructType)]
        for each in structs:
            yield from _places(each, path)
        if not structs and not field.is_name:
            is_open = any(isinstance(each, types.AnyType) for each in inner)
            yield (*path, "*") if field.is_mapping and not is_open else path, is_open


def _reaches(parts: Path, place: Path, is_open: bool) -> bool:
    if not parts or not place:
        return is_open or not parts
    if place[0] == "":
        return _reaches(parts, place[1:], is_open) or (parts[0] == "*" and _reaches(parts[1:], place[1:], is_open))
    return place[0] == "*" or (fnmatchcase(place[0], parts[0]) and _reaches(parts[1:], place[1:], is_open))


def _advice(parts: Path, known: dict[Path, bool]) -> str:
    places = [tuple(name for name in place if name not in ("", "*")) for place in known]
    names = sorted({".".join(place) for place in places})
    meant = [part for part in parts if part and part not in ("primary", "candidates")]
    meant = ["steps", *meant[meant.index("proposals") + 1 :]] if "proposals" in meant else meant
    guesses = {
        ".".join((*place[: len(meant)], *(meant[len(place) :] if is_open or place == ("tags",) else ())))
        for place, is_open in zip(places, known.values(), strict=True)
    }
    close = difflib.get_close_matches(".".join(meant), sorted(guesses), 1, 0.75)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"The fields are: {', '.join(names)}."


def _within(declared: types.Type) -> Iterator[types.Type]:
    """The type, and those that it is made of, down to the next struct."""
    yield declared
    parts = [getattr(declared, name, None) for name in ("type", "item_type", "key_type", "value_type")]
    for part in (*parts, *getattr(declared, "types", ()), *getattr(declared, "item_types", ())):
        if part is not None:
            yield from _within(part)
