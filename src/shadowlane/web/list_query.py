"""A list of pairs as a URL names it."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from shadowlane.analysis.window import Window, window_of
from shadowlane.diffing.diff import RiskClass
from shadowlane.errors import ShadowlaneError
from shadowlane.store.annotations import Group

_TYPED = ("text", "since", "until", "min", "max")


class ListQuery(msgspec.Struct, frozen=True, omit_defaults=True):
    """Which pairs a list has, and in which order."""

    risk_class: RiskClass | None = None
    action: str | None = None
    differently: bool = False  # The two sides' calls of `action` differ.
    field: str | None = None  # A path that either output has.
    differs: bool = False  # The two sides have other values there.
    tag: str | None = None
    value: str | None = None  # None is a pair without the tag.
    blank: bool = False  # The value is the empty text, which a form cannot tell from none.
    measure: str | None = None
    min: float | None = None
    max: float | None = None
    group: Group | None = None  # Of the review queue.
    cause: str | None = None  # Its kind and its name, with a colon between them.
    where: str | None = None  # A finding's, as JSON.
    only: str | None = None
    outcome: str | None = None
    known: bool = False  # The outcome is known, whether it happened or not.
    since: str | None = None  # As `--since` and `--until` take them.
    until: str | None = None
    text: str | None = None
    sort: str | None = None  # A column or a measure. By default `measure`, and without one the order of storing.
    order: Literal["asc", "desc"] | None = None  # By default, the worst or the newest comes first.

    @classmethod
    def of(cls, query: Mapping[str, str]) -> "ListQuery":
        given = {name: value.strip() if name in _TYPED else value for name, value in query.items()}
        try:
            return msgspec.convert({name: value for name, value in given.items() if value}, cls, strict=False)
        except msgspec.ValidationError as error:
            raise ShadowlaneError(f"Cannot read the filter: {error}.") from None

    @property
    def query(self) -> dict[str, Any]:
        """As `url` takes it."""
        given: dict[str, Any] = msgspec.to_builtins(self)
        return {name: "true" if value is True else value for name, value in given.items()}

    @property
    def conditions(self) -> dict[str, str | None]:
        """Those of `where`."""
        try:
            return msgspec.json.decode(self.where or "{}", type=dict[str, str | None])
        except msgspec.DecodeError as error:
            raise ShadowlaneError(f"Cannot read the slice: {error}. Follow a finding's link in the report.") from None

    @property
    def window(self) -> Window | None:
        try:
            return window_of(self.since, self.until)
        except ShadowlaneError as error:  # It names the options of a command.
            raise ShadowlaneError(re.sub(r"(?<!\S)--(since|until)\b", r"“\1”", str(error))) from None

    @property
    def tags(self) -> list[str]:
        """Those that the experiment must be read with."""
        return [self.tag or "", *(name.removeprefix("@") for name in self.conditions)]

    def without(self, *names: str) -> dict[str, Any]:
        return {name: value for name, value in self.query.items() if name not in names}
