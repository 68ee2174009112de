"""A candidate's own request, as the relay may send it on. It is refused whole, or keeps all that it asks."""

from typing import NamedTuple

from shadowlane.llm.wire import allowed
from shadowlane.llm.wire.requests import RefusedError, Screened, unscreened
from shadowlane.llm.wire.streams import Json, events
from shadowlane.record import Api

_EMBEDDING_FIELDS = frozenset({"model", "input", "dimensions", "encoding_format", "user", "input_type", "provider"})
_BILLS_THE_USER = ("billing_policy", "user_profile_id")


class Relayed(NamedTuple):
    """The request to send, and the fields to add to it unless its server refuses them."""

    request: Json
    additions: Json


class UnknownFieldError(Exception):
    """The request has a field that may make the provider act."""


def relayed(api: Api, body: bytes, screened: Screened | str) -> Relayed:
    """`screened` is what a mirror makes of the body. Raises RefusedError or UnknownFieldError."""
    if isinstance(screened, str):
        raise RefusedError(screened)
    request, additions = unscreened(body), Json()
    known = allowed.FIELDS[api].union(allowed.REFUSED_FIELDS, allowed.SILENT, allowed.REASONING, allowed.SETTINGS[api])
    _check_fields(request, known)
    request = {name: value for name, value in request.items() if name not in ("store", *_BILLS_THE_USER)}
    if api == "responses":  # There a request without `store` is kept.
        request |= {"store": False, "input": _without_stored_items(request["input"])}
    elif api == "chat":
        additions["store"] = False
        options = request.get("stream_options") or {}
        if request.get("stream") and isinstance(options, dict) and not options.get("include_usage"):
            additions["stream_options"] = options | {"include_usage": True}
    return Relayed(request, additions)


def relayed_embedding(body: bytes) -> Relayed:
    if not (request := unscreened(body)):
        raise RefusedError("unreadable_request")
    _check_fields(request, _EMBEDDING_FIELDS)
    return Relayed(request, {})


def hosted_tools(api: Api, body: bytes) -> str:
    """What a request that was refused for its tools asks the provider to run."""
    request = unscreened(body)
    tools = request.get("tools")
    kinds = [str(each.get("type")) for each in tools if isinstance(each, dict)] if isinstance(tools, list) else []
    names = [kind for kind in kinds if kind not in map(str, allowed.TOOLS[api])]
    names += [name for name, why in allowed.REFUSED_FIELDS.items() if why == "unsupported_tool" and request.get(name)]
    return ",".join(dict.fromkeys(names)) or "unknown"


def is_usage_alone(event: bytes) -> bool:
    """The last event of a chat stream, which code that did not ask for usage does not expect."""
    if b'"usage"' not in event:
        return False
    try:
        return any(each.get("usage") and not each.get("choices") for each in events(event))
    except (ValueError, AttributeError):
        return False


def _check_fields(request: Json, known: frozenset[str]) -> None:
    if unknown := [name for name, value in request.items() if name not in known and value is not None]:
        raise UnknownFieldError(unknown[0][:40])


def _without_stored_items(items: str | list[Json]) -> str | list[Json]:
    """Nothing is stored, so the provider cannot look up an earlier reply's reasoning, or the items tied to it by id."""
    if isinstance(items, str):
        return items
    kept = [it for it in items if it.get("type") != "reasoning" or it.get("encrypted_content") or it.get("content")]
    if len(kept) == len(items):
        return items
    return [it if it.get("type") == "reasoning" else {key: it[key] for key in it if key != "id"} for it in kept]
