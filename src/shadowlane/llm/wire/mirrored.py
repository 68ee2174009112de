"""What a model candidate is asked in place of one of the primary's calls. It is the same question, or is refused."""

import re
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from shadowlane.llm.wire import allowed
from shadowlane.llm.wire.endings import failure_of, field
from shadowlane.llm.wire.params import with_params
from shadowlane.llm.wire.replies import Reply
from shadowlane.llm.wire.requests import RefusedError, Screened, as_sent
from shadowlane.llm.wire.streams import Json
from shadowlane.llm.wire.system_prompt import with_instructions
from shadowlane.llm.wire.translation import UntranslatableError, translated
from shadowlane.record import Api

# Whether the candidate's server is the primary's. A stored record has no address, so for `rerun` that is unknown.
Server = Literal["same", "other", "unknown"]
_FALLBACKS = {"models", "fallbacks", "route", "providerOptions", "provider_options"}


class Changes(NamedTuple):
    """What the user wants to be different."""

    model: str | None = None
    instructions: str | None = None
    params: Mapping[str, Any] = {}
    control: bool = False


class Original(NamedTuple):
    """The primary's request. The `body` of a stored one holds no more than what screening left."""

    api: Api
    screened: Screened
    body: bytes


class Mirrored(NamedTuple):
    """A request for the candidate's server."""

    request: Json
    removed: list[str]  # What the primary's request had, and this one lacks.
    tool_names: Mapping[str, str]  # The primary's name of each tool that has another here.
    stops: list[str]  # The primary's stop sequences, if its API could not be given them all.
    replaced_prompt: Any
    private: list[str]  # What it holds that is never stored, and that a server's error may therefore not quote.

    def in_primarys_terms(self, reply: Reply) -> Reply:
        """The reply with the primary's names of tools, and ended where the primary's stop sequences would end it."""
        if ends := [at for stop in self.stops if stop and (at := reply.text.find(stop)) >= 0]:
            text = reply.text[: min(ends)]
            failure = failure_of(None, empty=not text.strip())
            return reply._replace(text=text, calls=(), failure=failure, final=True, messages=())
        if not self.tool_names:
            return reply
        calls = tuple(each._replace(name=self.tool_names.get(each.name, each.name)) for each in reply.calls)
        return reply._replace(calls=calls)


def mirrored(original: Original, api: Api, server: Server, changes: Changes) -> Mirrored:
    """Raises RefusedError, with the ledger's reason."""
    source, params, replaced = original.api, changes.params, None
    request, private = _for_its_server(original, api, server, changes)
    removed = set(original.screened.removed).difference(private)
    if request.keys() & _FALLBACKS and not changes.control and changes.model not in (None, request.get("model")):
        request, fallbacks = _without_fallbacks(request)
        removed.update(fallbacks)
    unwanted = {name for name, value in params.items() if value is None and request.get(name) is not None}
    settings = set(request) & allowed.SETTINGS[source]
    routing = {name: request[name] for name in allowed.ROUTING.intersection(request) if server != "other"}
    unwanted |= settings if server == "other" or api != source else set()
    removed |= {name for name in unwanted if request[name] not in ("auto", "default") or name != "service_tier"}
    request = {name: value for name, value in request.items() if name not in unwanted}
    if changes.instructions is not None:
        request, replaced = with_instructions(source, request, changes.instructions)
    if changes.model is not None:
        request["model"] = changes.model
    stops = [stop] if isinstance(stop := request.get("stop") or request.get("stop_sequences") or [], str) else stop
    request, lost, tool_names = _translated(request, source, api)
    request = with_params(request | routing | ({} if api == "anthropic" else {"store": False}), params)
    restored = {name for name in (*routing, *params) if name in request}
    removed = removed.union(lost) - restored
    if changes.control and not removed.issubset(params):
        raise RefusedError("cannot_repeat")
    return Mirrored(request, sorted(removed), tool_names, stops if "stop" in lost else [], replaced, private)


def _for_its_server(original: Original, api: Api, server: Server, changes: Changes) -> Screened:
    """The screened request, or the whole one where its own server needs more, with the names of what more that is."""
    (request, removed), params = original.screened, changes.params
    if server == "other":
        return Screened(request, [])
    unknown = [name for name in removed if name != "reasoning"]
    passed = [name for name in unknown if params.get(name, ...) is ...]  # Or not named at all.
    at_home = server == "same" and api == original.api
    in_loop = at_home and "reasoning" in removed and _has_tool_calls(request)
    kept: list[str] = []
    if at_home and (changes.control or in_loop or passed):
        request, kept = as_sent(api, original.body, without=set(unknown).difference(passed))
    for name in passed:
        if name not in params or name not in kept:
            raise RefusedError(_naming("unknown_field", name))
    if in_loop and "reasoning" not in kept:
        raise RefusedError("needs_reasoning")
    return Screened(request, kept)


def _without_fallbacks(request: Json) -> tuple[Json, list[str]]:
    """A gateway would let another model answer, such as the primary's, and the candidate would get the credit."""
    names = [name for name in ("models", "fallbacks") if request.get(name)]
    names += ["route"] if request.get("route") == "fallback" else []
    request = with_params(request, dict.fromkeys(names))
    for name in ("providerOptions", "provider_options"):  # Vercel's.
        if field(field(request.get(name), "gateway"), "models"):
            request = with_params(request, {name: {"gateway": {"models": None}}})
            names.append(f"{name}.gateway.models")
    return request, names


def _translated(request: Json, source: Api, target: Api) -> tuple[Json, list[str], Mapping[str, str]]:
    if source != target and (constraints := allowed.CONSTRAINTS.intersection(request)):
        raise RefusedError(_naming("untranslatable", min(constraints)))
    try:
        return translated(request, source, target)
    except UntranslatableError as error:
        raise RefusedError(_naming("untranslatable", error.what)) from None


def _has_tool_calls(request: Json) -> bool:
    for item in request.get("messages") or request.get("input") or ():
        if isinstance(item, dict):
            parts = [item, *(item["content"] if isinstance(item.get("content"), list) else ())]
            if item.get("tool_calls") or any(part.get("type") in ("tool_use", "function_call") for part in parts):
                return True
    return False


def _naming(reason: str, detail: str) -> str:
    """The ledger is never redacted, so it names only what looks like code."""
    return f"{reason}: {detail}" if re.fullmatch(r"[A-Za-z_$][\w .,'$-]{0,79}", detail, re.ASCII) else reason
