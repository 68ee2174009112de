"""`Model(params=...)`: the fields that a user sets in a candidate's requests, or removes from them."""

import json
from collections.abc import Mapping
from typing import Any

from shadowlane.llm.wire import allowed
from shadowlane.llm.wire.endings import LIMIT_KEYS
from shadowlane.llm.wire.requests import RefusedError, screened
from shadowlane.llm.wire.streams import Json

_NOT_PARAMETERS = {
    "model": "Give it as the model's name.",
    **dict.fromkeys(("messages", "input"), "Each request has its own."),
    **dict.fromkeys(("stream", "stream_options"), "A candidate is never streamed."),
}


def checked_params(given: Mapping[str, Any]) -> Json:
    """A copy as JSON data. Raises ValueError for a field that could cause an effect, and never repeats a value."""
    if not (isinstance(given, Mapping) and all(isinstance(name, str) and name.strip() for name in given)):
        raise ValueError('The candidate\'s params must map names to values, as in {"temperature": None}.')
    params = {}
    for name, value in given.items():
        try:
            params[name] = value if value is ... else json.loads(json.dumps(value, allow_nan=False))
        except (TypeError, ValueError, RecursionError):
            raise ValueError(
                f"The value of the candidate's parameter {name!r} is not JSON data. "
                "Give text, a finite number, a bool, a list or a dict, or None to remove the field."
            ) from None
        if name in _NOT_PARAMETERS:
            raise ValueError(f"{name!r} cannot be a parameter of the candidate's. {_NOT_PARAMETERS[name]}")
        if value is not ... and _could_act(name, params[name]):
            raise ValueError(
                f"The candidate's parameter {name!r} is malformed, or could make its provider act or store. "
                "Correct its value, or leave it out."
            )
    return params


def with_params(request: Json, params: Mapping[str, Any]) -> Json:
    """Objects are merged, so that an effort does not displace the schema beside it. One with a `type` is replaced."""
    if params and any(params.get(name) not in (None, ...) for name in LIMIT_KEYS):  # A server refuses two limits.
        request = {name: value for name, value in request.items() if name not in LIMIT_KEYS}
    merged = dict(request)
    for name, value in params.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and "type" not in value:
            before = merged.get(name)
            merged[name] = with_params(before if isinstance(before, dict) else {}, value)
        elif value is not ...:
            merged[name] = value
    return merged


def for_control(params: Mapping[str, Any]) -> Json:
    """To set a field that we do not know shows that it is harmless, so a control may pass on the primary's value."""
    known = allowed.SILENT.union(*allowed.FIELDS.values(), *allowed.SETTINGS.values())
    return {name: ... for name, value in params.items() if value is not None and name not in known}


def _could_act(name: str, value: Any) -> bool:
    body = json.dumps({"messages": [], "input": "", name: value}).encode()
    refusals = 0
    for api in (apis := [api for api, names in allowed.FIELDS.items() if name in names] or list(allowed.FIELDS)):
        try:
            screened(api, body)
        except RefusedError:
            refusals += 1
    return refusals == len(apis) or (name in ("store", "billing_policy", "user_profile_id") and bool(value))
