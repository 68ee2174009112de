"""OTLP JSON, as spans with plain attributes."""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any, NamedTuple

import msgspec

from shadowlane.plain import as_json_data

_REMOTE_PARENT = 0x300
_OTHER_SIGNALS = {"resourceLogs", "resourceMetrics", "resourceProfiles"}

_Nanoseconds = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class Span(NamedTuple):
    trace: str
    id: str
    parent: str | None
    scope: str
    start: int
    end: int
    failure: str | None  # The status's message, if it is an error.
    attributes: dict[str, Any]
    events: dict[str, dict[str, Any]]  # The attributes of the last event of each name.
    remote: bool  # Its parent is another service's, and so need not be in the file.
    name: str
    dropped: bool  # It had more attributes than its SDK keeps.


class _Wire(msgspec.Struct, rename="camel"):
    """A message of OTLP, with only the fields that are read."""


class _Value(_Wire):
    string_value: str | None = None
    bool_value: bool | None = None
    int_value: int | float | str | None = None
    double_value: int | float | str | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Pairs | None" = None

    def plain(self) -> Any:
        if self.array_value:
            return [each.plain() for each in self.array_value.values or ()]
        if self.kvlist_value:
            return _mapping(self.kvlist_value.values)
        if (number := self.int_value) is not None:
            return _number(int, number)
        if (number := self.double_value) is not None:
            return _number(float, number)
        return self.bool_value if self.string_value is None else self.string_value


class _Pair(_Wire):
    key: str = ""
    value: _Value | None = None


class _Array(_Wire):
    values: list[_Value] | None = None


class _Pairs(_Wire):
    values: list[_Pair] | None = None


class _Named(_Wire):
    name: str | None = None
    attributes: list[_Pair] | None = None


class _Status(_Wire):
    code: int | str | None = None
    message: str | None = None


class _Span(_Named, kw_only=True):
    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    flags: int | None = None
    dropped_attributes_count: int | None = None
    start_time_unix_nano: _Nanoseconds | None = None
    end_time_unix_nano: _Nanoseconds | None = None
    status: _Status | None = None
    events: list[_Named] | None = None

    def span(self, scope: str) -> Span:
        status, remote = self.status or _Status(), (self.flags or 0) & _REMOTE_PARENT == _REMOTE_PARENT
        parent = _id("parentSpanId", self.parent_span_id, 8) if self.parent_span_id else ""
        return Span(
            _id("traceId", self.trace_id, 16),
            _id("spanId", self.span_id, 8),
            parent if parent.strip("0") else None,
            scope,
            self.start_time_unix_nano or 0,
            self.end_time_unix_nano or 0,
            (status.message or "") if status.code in (2, "2", "STATUS_CODE_ERROR") else None,
            _mapping(self.attributes),
            {event.name or "": _mapping(event.attributes) for event in self.events or ()},
            remote,
            self.name or "",
            bool(self.dropped_attributes_count),
        )


class _Scope(_Wire):
    scope: _Named | None = None
    spans: list[_Span] | None = None


class _Resource(_Wire):
    scope_spans: list[_Scope] | None = None


class _Request(_Wire):
    resource_spans: list[_Resource] | None = None


def spans_of(document: dict[str, Any]) -> Iterator[Span]:
    """Raises ValueError, or the ValidationError of msgspec, for anything but an export request."""
    if "resourceSpans" not in document and document.keys() - _OTHER_SIGNALS:
        raise ValueError(
            f'it is not OTLP JSON, which has "resourceSpans": its keys are {list(document)[:10]}. '
            "The OpenTelemetry Collector's file exporter writes that format"
        )
    # Not strict, since OTLP writes a 64-bit integer as text.
    for resource in msgspec.convert(document, _Request, strict=False).resource_spans or ():
        for scope in resource.scope_spans or ():
            yield from (each.span((scope.scope and scope.scope.name) or "") for each in scope.spans or ())


def _number(kind: type[int | float], given: float | str) -> Any:
    """OTLP writes a 64-bit integer, NaN and infinity as text."""
    with suppress(ValueError):
        return as_json_data(kind(given) if isinstance(given, str) else given)
    return given


def _mapping(pairs: list[_Pair] | None) -> dict[str, Any]:
    return {pair.key: pair.value and pair.value.plain() for pair in pairs or ()}


def _id(name: str, text: str, size: int) -> str:
    """OTLP prescribes hex, and protobuf's own JSON has base64. Their lengths differ."""
    with suppress(ValueError):
        if len(text) == 2 * size:
            raw = bytes.fromhex(text)
        else:
            raw = base64.b64decode(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4), validate=True)
        if len(raw) == size:
            return raw.hex()
    raise ValueError(f"a {name} must be {size} bytes in hex or base64, got {text[:50]!r}")
