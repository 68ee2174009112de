"""From a child's request to the call that the service makes for it, or to the reason why it makes none."""

import re
from collections.abc import Mapping
from functools import lru_cache

from shadowlane.llm.addresses import checked_url, joined, key_header
from shadowlane.llm.headers import KEY_HEADERS
from shadowlane.llm.http_call import MAX_WIRE_BYTES, HttpCall
from shadowlane.llm.providers import PROVIDERS, Provider
from shadowlane.llm.wire.paths import api_at
from shadowlane.llm.wire.relayed import Relayed, UnknownFieldError, hosted_tools, relayed, relayed_embedding
from shadowlane.llm.wire.requests import RefusedError
from shadowlane.running.relay.environment import WORTHLESS_KEY
from shadowlane.running.relay.meter import EmbeddingCall

_BY_VARIABLE = {name: provider for provider in PROVIDERS for name in provider.url_variables}
_READS = ("/count_tokens", "/input_tokens", "/moderations")  # They are sent with POST, and cannot write.
_PASSED_HEADERS = ("anthropic-version", "anthropic-beta")
_PASSED_QUERY = re.compile(r"beta=true|api-version=[\w.-]+", re.ASCII)
_INSTEAD = "To send it all the same, give the candidate a key of its own with Sandbox(hosts=..., env=...)."
_CAUSES = {
    "unsupported_tool": "It has a tool other than a plain function, which the provider might run.",
    "provider_state": "It uses state that the provider holds, such as a conversation, an earlier response or a file.",
    "remote_content": "It has the provider fetch a URL.",
    "unsupported_item": "Its messages have a part of a kind that is not known to be harmless.",
    "unreadable_request": "It is not JSON in the format of its API, with a Content-Length.",
    "too_large": f"It is over the limit of {MAX_WIRE_BYTES // 2**20} MiB.",
}


class RelayError(Exception):
    """A request is not sent on. `attempt` names the effect that it might have had."""

    def __init__(self, message: str, attempt: str | None = None) -> None:
        super().__init__(message)
        self.attempt = attempt


def route(method: str, target: str, headers: Mapping[str, str], body: bytes) -> tuple[HttpCall, Relayed]:
    """The child chooses a variable, and only the service's environment says which server that stands for."""
    whole_path, _, query = target.partition("?")
    variable, _, below = whole_path.removeprefix("/").partition("/")
    provider = _BY_VARIABLE.get(variable)
    path = f"/{below}".removeprefix(provider.version if provider else "")
    if not (provider and method == "POST" and provider.routes.fullmatch(path)):
        attempt = None if method in ("GET", "HEAD") or path.endswith(_READS) else f"provider:{method} {path}"
        raise RelayError(f"It forwards only model and embedding calls, and not {method} {path[:200]}.", attempt)
    url, sent = _url(variable, provider.url(variable) or "", path, query), _headers(provider, variable, headers)
    api = api_at(path)
    call = HttpCall(api, url, (), body) if api else EmbeddingCall("chat", url, (), body)
    call.headers = sent
    try:
        if isinstance(call, EmbeddingCall):
            request = relayed_embedding(call.body)
            call.model = str(request.request.get("model"))[:200]
            return call, request
        return call, relayed(call.api, call.body, call.request)
    except UnknownFieldError as error:
        raise RelayError(f"Its field {str(error)!r} is not known to be harmless. {_INSTEAD}") from None
    except RefusedError as error:
        reason = "too_large" if call.too_large else error.reason
        attempt = f"hosted_tool:{hosted_tools(call.api, body)}" if reason == "unsupported_tool" else None
        raise RelayError(f"{_CAUSES[reason]} {_INSTEAD}", attempt) from None


@lru_cache(maxsize=64)  # Building a URL takes a sixth of the time that the relay adds.
def _url(variable: str, base: str, path: str, query: str) -> str:
    try:
        url = joined(checked_url(f"The service's {variable}", base), path)
    except ValueError as error:
        raise RelayError(str(error)) from None
    passed = [each for each in query.split("&") if _PASSED_QUERY.fullmatch(each)]
    return f"{url}{'&' if url.query else '?'}{'&'.join(passed)}" if passed else str(url)


def _headers(provider: Provider, variable: str, given: Mapping[str, str]) -> dict[str, str]:
    """A candidate that sends a key of its own keeps it, and gets nothing of the service's account."""
    headers = {name: given[name] for name in _PASSED_HEADERS if name in given}
    keys = {name: given[name] for name in KEY_HEADERS if given.get(name)}
    if keys and not any(WORTHLESS_KEY in each for each in keys.values()):
        headers |= keys
    elif provider.is_named():
        headers |= provider.headers() | (key_header(key[1], key[0]) if (key := provider.key()) else {})
    else:
        raise RelayError(f"The service's environment has neither {next(iter(provider.keys))} nor {variable}.")
    if not all(text.isascii() and text.isprintable() for pair in headers.items() for text in pair):
        raise RelayError("A key or a header has a character that HTTP does not allow.")
    return headers
