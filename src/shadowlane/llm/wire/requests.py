"""A model request, cut down to what is safe to store and to ask again."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from shadowlane.actions.arguments import MAX_ARGUMENT_DEPTH
from shadowlane.llm.wire import allowed
from shadowlane.llm.wire.allowed import Names
from shadowlane.llm.wire.endings import field
from shadowlane.llm.wire.message import spoken
from shadowlane.llm.wire.reasoning import Asked
from shadowlane.llm.wire.streams import Json
from shadowlane.plain import parse_json
from shadowlane.record import Api

_MOST_MARKS, _LONGEST_MARK = 20, 40
_STORED = {api: fields | allowed.SETTINGS[api] for api, fields in allowed.FIELDS.items()}
_STATEFUL_ITEMS = ("item_reference", "compaction", "mcp_approval_response")


class RefusedError(Exception):
    """To mirror the request could have an effect, or would not ask the same question."""

    def __init__(self, reason: str) -> None:
        self.reason = reason


class Screened(NamedTuple):
    request: Json
    removed: list[str]  # What was taken out: "reasoning", or the name of a field that we do not know.


def screened(api: Api, body: bytes) -> Screened:
    try:
        request, screen = parse_json(body.decode(), MAX_ARGUMENT_DEPTH), _Screen(api)
        return Screened(screen.request(request), sorted(screen.removed)[:_MOST_MARKS])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RefusedError("unreadable_request") from None


def as_sent(api: Api, body: bytes, without: Collection[str]) -> Screened:
    """A request that has passed screening, as its own server got it: with its reasoning, and never to be stored.

    It lacks only the unknown fields that are named. `removed` is what screening takes out of it and this has kept.
    """
    request, screen = unscreened(body), _Screen(api)
    screen.request(request)
    for holder, name in screen.unknown:
        if name[:_LONGEST_MARK] in without:
            del holder[name]
    kept = {name: value for name, value in request.items() if name not in allowed.SILENT}
    return Screened(kept, sorted(screen.removed.difference(without)))


def unscreened(body: bytes) -> Json:
    """A request's own fields, or none if it is unreadable. They may be neither stored nor sent on."""
    with suppress(ValueError):
        if isinstance(request := parse_json(body.decode(), MAX_ARGUMENT_DEPTH), dict):
            return request
    return {}


def user_of(body: bytes) -> str | None:
    """The end user whom a request names to the provider."""
    request = unscreened(body)
    named = request.get("user"), request.get("safety_identifier"), field(request.get("metadata"), "user_id")
    return next((str(each) for each in named if type(each) in (str, int) and str(each).strip()), None)


class _Screen:
    """Copies the allowed parts of one request, and collects the names of what it `removed`."""

    def __init__(self, api: Api) -> None:
        self._api, self._model = api, ""
        self.removed: set[str] = set()
        self.unknown: list[tuple[Json, str]] = []  # Each field that we do not know, with the object that has it.

    def request(self, given: Json) -> Json:
        api, self._model, self._asked = self._api, str(given.get("model")), Asked(given)
        for name in sorted(given.keys() & allowed.REFUSED_FIELDS.keys()):
            if given[name] not in (None, False, []):
                raise RefusedError(allowed.REFUSED_FIELDS[name])
        if (given.get("prompt_cache_options") or {}).get("prewarm") or _compacts(given.get("context_management")):
            raise RefusedError("provider_state")
        request = self._kept(given, _STORED[api])
        if cache := request.get("prompt_cache_options"):
            request["prompt_cache_options"] = self._kept(cache, allowed.CACHE_OPTIONS)
        if "tools" in request:
            request["tools"] = list(map(self._tool, given["tools"]))
        if "functions" in request:
            request["functions"] = [self._kept(function, allowed.FUNCTION) for function in given["functions"]]
        for key in request.keys() & {"system", "instructions"}:
            request[key] = self._content(request[key], "system")
        key = "input" if api == "responses" else "messages"
        if not (api == "responses" and isinstance(request[key], str)):
            request[key] = [item for each in request[key] if (item := self._item(each))]
        return request

    def _tool(self, given: Json) -> Json:
        """Some servers take a function without its type. Any other tool without one may run at the provider."""
        if self._api == "anthropic" or given.get("type") is not None:
            return self._object(given, allowed.TOOLS[self._api], "unsupported_tool")
        if not given.keys() >= ({"function"} if self._api == "chat" else {"name", "parameters"}):
            raise RefusedError("unsupported_tool")
        return {"type": "function"} | self._object(given, {None: allowed.TOOLS[self._api]["function"]}, "")

    def _item(self, given: Json) -> Json | None:
        kind = given.get("type")
        if kind in allowed.REASONING:
            self.removed.add("reasoning")
            return None
        if kind in _STATEFUL_ITEMS or given.get("audio") or not (kind or given.get("role")):
            raise RefusedError("provider_state")
        if given.keys() & {"tools", "additional_tools"}:
            raise RefusedError("unsupported_tool")
        item = self._object(given, allowed.ITEMS[self._api], "unsupported_item")
        if "tool_calls" in item:
            calls = item["tool_calls"]
            kept = (self._object(call, allowed.TOOL_CALLS, "unsupported_tool") for call in calls)
            item["tool_calls"] = [{"type": "function"} | call for call in kept]
        for key in item.keys() & {"content", "output"}:
            item[key] = self._content(item[key], item.get("role"))
        only_reasoning = given.get("content") and not (item.get("content") or item.keys() & {"tool_calls"})
        return None if only_reasoning else item

    def _content(self, content: Any, role: str | None) -> Any:
        if isinstance(content, str):
            return self._text(content, role)
        parts = []
        for given in content:
            if given.get("type") in allowed.REASONING:
                self.removed.add("reasoning")
                continue
            _refuse_references(given)
            part = self._object(given, allowed.PARTS[self._api], "unsupported_item")
            for holder in (part, part.get("source")):
                if isinstance(holder, dict) and "content" in holder:
                    holder["content"] = self._content(holder["content"], None)
            if part.get("text") and not (part := part | {"text": self._text(part["text"], role)})["text"]:
                continue
            parts.append(part)
        return parts

    def _text(self, text: str, role: str | None) -> str:
        if role == "assistant" and (said := spoken(role, [text], self._model, self._asked)) != text:
            self.removed.add("reasoning")
            return said
        return text

    def _object(self, given: Json, types: Mapping[str | None, Names], otherwise: str) -> Json:
        if (names := types.get(given.get("type"))) is None:
            raise RefusedError(otherwise)
        kept = self._kept(given, names)
        for key in kept.keys() & {"function", "function_call"}:
            kept[key] = self._kept(kept[key], allowed.FUNCTION)
        return kept

    def _kept(self, given: Json, names: Names) -> Json:
        for name in given.keys() - names - allowed.SILENT:
            if _is_unset(name, given[name]):
                continue
            if name in allowed.REASONING:
                self.removed.add("reasoning")
            else:
                self.removed.add(name[:_LONGEST_MARK])
                self.unknown.append((given, name))
        return {name: value for name, value in given.items() if name in names and value is not None}


def _is_unset(name: str, value: Any) -> bool:
    """An unknown field's default is unknown too, so false or 0 may well be a choice."""
    if name in allowed.REFUSED_FIELDS or name == "prewarm":
        return not value
    return value is None or (name in allowed.REASONING and value in ("", []))


def _compacts(management: Any) -> bool:
    edits = management.get("edits") if isinstance(management, dict) else management
    return any(str(edit.get("type")).startswith("compact") for edit in edits or ())


def _refuse_references(part: Json) -> None:
    """A file's id names state at the provider. A URL would be fetched again, and a signed one is a credential."""
    if part.get("type") in _STATEFUL_ITEMS:
        raise RefusedError("provider_state")
    for holder in (part, *(part.get(key) for key in ("source", "file", "image_url"))):
        if isinstance(holder, dict):
            if holder.get("file_id"):
                raise RefusedError("provider_state")
            for url in (holder.get(key) for key in ("url", "file_url", "image_url", "file_data")):
                if isinstance(url, str) and "://" in url[:20]:
                    raise RefusedError("remote_content")
