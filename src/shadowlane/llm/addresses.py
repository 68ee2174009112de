"""The URLs and keys of model servers. A message never repeats a URL, because it may hold a password."""

import os
import re
import urllib.request
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2

from shadowlane.llm.headers import for_candidate, of_kind, secrets_in, without_secrets
from shadowlane.llm.hosts import ALL, OPENAI, is_azure, is_bedrock, known_host, maker_of
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.clouds import FIRST_VERSION, wrapped
from shadowlane.llm.wire.paths import PATHS, CloudPath, api_at, base_of, cloud_path, has_deployment, with_deployment
from shadowlane.llm.wire.requests import RefusedError
from shadowlane.llm.wire.streams import Json
from shadowlane.record import Api

_VERSION, _LAST_VERSION = re.compile(r"/v\d"), re.compile(r"/v\d[^/]*/?$")
_VERTEX_BASES: dict[Api, str] = {"chat": "/endpoints/openapi", "responses": "/publishers/openai/v1"}
_VERTEX = re.compile(rf"(.*/projects/[^/]+/locations/[^/]+)(|/publishers/anthropic|{'|'.join(_VERTEX_BASES.values())})")
_AZURE_VERSION = "2025-04-01-preview"  # For a deployment's URL that names none.
_PROVIDERS_KEY = re.compile(r"sk-(proj|svcacct|ant)-|sk-\w+T3BlbkFJ|AIza|ya29\.|ABSK|xai-|gsk_")
_TOKEN = re.compile(r"eyJ[\w-]*\.|sk-ant-oat")  # From a sign-in. It goes in `authorization` at any server.
_LOOPBACK = frozenset({"localhost", "127.0.0.1", "::1", "0.0.0.0"})
_parsed = lru_cache(maxsize=64)(httpx2.URL)


def checked_url(option: str, text: str, key_variable: str = "an environment variable") -> httpx2.URL:
    example = "Give the API's base, such as http://127.0.0.1:8080/v1."
    try:
        url = httpx2.URL(text.strip())
    except (httpx2.InvalidURL, AttributeError):
        raise ValueError(f"{option} is malformed. {example}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError(f"{option} must start with http:// or https:// and a host. {example}")
    if url.userinfo:
        raise ValueError(f"{option} holds a user or password. Put the key in {key_variable}.")
    return url.copy_with(path=_path(url) or "/")


def is_versioned(url: httpx2.URL, *, anthropic: bool = False) -> bool:
    """Anthropic's SDKs add /v1 to any base, so there a version in the middle of the path is a gateway's own."""
    return bool((_LAST_VERSION if anthropic else _VERSION).search(url.path))


def below(base: httpx2.URL, path: str) -> httpx2.URL:
    """An API's URL, from a base with or without /v1."""
    version = "" if is_versioned(base, anthropic=path == "/messages") else "/v1"
    return joined(base, version + path)


def joined(base: httpx2.URL, path: str) -> httpx2.URL:
    return base.copy_with(path=_path(base) + path)


def _path(url: httpx2.URL) -> str:
    """As it is sent, since the name of a model or a deployment may have an encoded slash."""
    return url.raw_path.partition(b"?")[0].decode().rstrip("/")


def origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def read_key(variable: str) -> str | None:
    """The key in an environment variable: "" if there is none, and None if it has a character that no key has."""
    key = os.environ.get(variable, "").strip()
    return key if key.isascii() and key.isprintable() else None


def key_header(key: str, name: str = "authorization") -> dict[str, str]:
    return {name: f"Bearer {key}" if name == "authorization" else key}


def api_shown(base: httpx2.URL) -> Api | None:
    """The API that an address makes plain."""
    return spoken[0] if len(spoken := _spoken(base)) == 1 else None


def candidate_api(primary_api: Api, base: httpx2.URL | None) -> Api:
    """The primary's API if the address may speak it, or else one that it does speak."""
    return primary_api if base is None or primary_api in (spoken := _spoken(base)) else spoken[0]


@lru_cache(maxsize=64)
def _spoken(base: httpx2.URL) -> tuple[Api, ...]:
    path, host = _path(base), known_host(base.host)
    if api := api_at(path):
        return (api,)
    root, apis = _LAST_VERSION.sub("", path), host.apis if host else ALL
    if has_deployment(path) or root.endswith("/openapi"):
        return ("chat",)
    if root.endswith("/openai"):
        return apis if apis == ("chat",) else OPENAI
    return ("anthropic",) if root.endswith("/anthropic") or _VERTEX.fullmatch(path) else apis


@lru_cache(maxsize=256)
def api_url(base: httpx2.URL, api: Api, model: str | None) -> httpx2.URL:
    """Where an API is asked, from a base with or without /v1, or from the endpoint of any API."""
    given, host = _path(base), known_host(base.host)
    if on_cloud := _path_on_cloud(base.host, given, api, model):
        return base.copy_with(path=on_cloud)
    if api_at(given) == api:
        return base
    path = base_of(given)
    if api == "chat" and has_deployment(path):
        if "/openai/deployments/" in path and "api-version" not in base.params:
            base = base.copy_add_param("api-version", _AZURE_VERSION)
        return base.copy_with(path=path + PATHS[api])
    if api_at(given) or has_deployment(path):  # Those parameters are the other API's.
        base, path = base.copy_remove_param("api-version").copy_remove_param("beta"), with_deployment(path, None)
    if host and _LAST_VERSION.sub("", path) in ("", host.openai_base, host.anthropic_base):
        path = host.base(api)
    if api != "anthropic" and base.params.get("api-version", "")[:1].isdigit():  # Azure's paths from before its /v1.
        if api == "chat" and model and path.endswith("/openai"):
            path += f"/deployments/{quote(model, safe='')}"
        return base.copy_with(path=path + PATHS[api])
    return below(base.copy_with(path=path or "/"), PATHS[api])


def _path_on_cloud(host: str, given: str, api: Api, model: str | None) -> str | None:
    """The API's path on Bedrock or Vertex, if the given one is there and is no ordinary base for it."""
    path, cloud = base_of(given), cloud_path(given)
    if api != "anthropic" and path.endswith(("/openai/v1", "/openapi")):
        return None
    if vertex := _VERTEX.fullmatch(path):
        cloud = cloud or CloudPath("vertex", vertex[1], "")
    elif is_bedrock(host) and path in ("", "/openai/v1"):
        cloud = cloud or CloudPath("bedrock", "", "")
    if cloud is None:
        return None
    if api == "anthropic":
        return str(cloud._replace(model=model or cloud.model, streamed=False))
    return cloud.base + (_VERTEX_BASES[api] if vertex else "/openai/v1") + PATHS[api]


def candidate_url(primary: HttpCall, base: httpx2.URL | None, model: str | None, api: Api | None = None) -> httpx2.URL:
    """Where a candidate is asked the primary's call: below its own `base`, or else at the primary's server.

    Raises `RefusedError` if it has no `base`, and the primary's address is unknown or takes a signature.
    """
    if base is None:
        if primary.signed or not primary.url:
            raise RefusedError("no_address")
        base = _parsed(primary.url)
        if model and has_deployment(base.path):
            base = base.copy_with(path=with_deployment(_path(base), model))
    return api_url(base, api or primary.api, model or (None if cloud_path(base.path) else primary.model))


def for_server(url: httpx2.URL, request: Json, primary: HttpCall | None = None) -> Json:
    """A request in the form that the URL takes, which is another only on Bedrock and Vertex."""
    if cloud := cloud_path(url.path):
        return wrapped(cloud.cloud, request, _format_headers(primary, url, "anthropic") if primary else {})
    return request


class _Nearness(NamedTuple):
    """What a URL shares with the primary's."""

    origin: bool
    gateway: bool
    server: bool


def at_primarys_server(primary: HttpCall, url: httpx2.URL) -> bool:
    """Whether the URL has the primary's origin and base. Below another base, a gateway may have another provider."""
    return _nearness(primary.url, url).server


def at_primarys_gateway(primary: HttpCall, url: httpx2.URL) -> bool:
    """Whether the URL may reach the program that the primary called: its origin, or that by another local name."""
    return _nearness(primary.url, url).gateway


@lru_cache(maxsize=256)
def _nearness(primarys: str, url: httpx2.URL) -> _Nearness:
    theirs = _parsed(primarys)
    same, local = origin(url) == origin(theirs), url.port == theirs.port and {url.host, theirs.host} <= _LOOPBACK
    return _Nearness(same, same or local, same and _server(url) == _server(theirs))


def _server(url: httpx2.URL) -> tuple[str, str]:
    if known_host(url.host):
        return "", ""
    cloud = cloud_path(url.path)
    return _LAST_VERSION.sub("", with_deployment(base_of(_path(url)), None)), cloud.cloud if cloud else ""


def own_key_headers(url: httpx2.URL, api: Api, key: str) -> dict[str, str]:
    """The key, if there is one, in the header that the server reads it from, and any header that the API requires."""
    version = {"anthropic-version": FIRST_VERSION} if api == "anthropic" and not cloud_path(url.path) else {}
    return version | (_key_headers(url, api, key) if key else {})


def _key_headers(url: httpx2.URL, api: Api, key: str, guess: Sequence[str] = ()) -> dict[str, str]:
    """`guess` names the headers for a server that is not known."""
    names: Sequence[str]
    if _TOKEN.match(key) or cloud_path(url.path):
        names = ["authorization"]
    elif is_azure(url.host) or "/openai/deployments/" in url.path:
        names = ["api-key", "x-api-key"] if api == "anthropic" else ["api-key"]
    elif known_host(url.host):
        names = ["x-api-key" if (url.host, api) == ("api.anthropic.com", "anthropic") else "authorization"]
    else:  # Some of the servers that speak Anthropic's API read only one of its two headers.
        names = guess or (["authorization", "x-api-key"] if api == "anthropic" else ["authorization"])
    return {name: key_header(key, name)[name] for name in names}


def candidate_headers(
    primary: HttpCall, url: httpx2.URL, key_variable: str | None, api: Api | None = None, model: str | None = None
) -> dict[str, str]:
    """The headers for `url`. `model` is the candidate's, unless it keeps the primary's.

    A gateway's own headers go to its origin alone, and those that pick a provider to the primary's server alone.
    The primary's key goes there too, unless the candidate has its own or may be another provider's.
    Raises `RefusedError` if the gateway's headers are needed and were not stored.
    """
    api, given = api or primary.api, primary.headers
    same_origin, same_gateway, same_server = _nearness(primary.url, url)
    headers = _format_headers(primary, url, api)
    if cloud := cloud_path(url.path):  # The body has the version, and on Bedrock the betas.
        headers = {} if cloud.cloud == "bedrock" else headers
        headers.pop("anthropic-version", None)
    if same_gateway:
        if primary.lacks_headers:
            raise RefusedError("cannot_repeat")
        own = of_kind(given, "gateway") | (of_kind(given, "route") if same_server else {})
        headers |= for_candidate(own if same_origin else without_secrets(own), model)
    if key_variable:
        shown = of_kind(given, "key") if primary.api == api and not primary.cloud else {}
        guess = [name for name in shown if same_server or name == "authorization"]
        headers |= _key_headers(url, api, read_key(key_variable) or "", guess)
        if same_server and url.host.endswith(".api.aws"):  # There a key does not tell the workspace.
            headers |= of_kind(given, "account")
    elif same_server and not _may_cross_over(primary, url, api, model or primary.model):
        headers |= of_kind(given, "key", "account")
    return headers


def unknown_headers(primary: HttpCall, url: httpx2.URL, params: Mapping[str, Any]) -> tuple[dict[str, str], list[str]]:
    """Of the primary's headers that we do not know, those that `params` passes on, and the names of the others."""
    if not ((unknown := of_kind(primary.headers, "unknown")) and at_primarys_gateway(primary, url)):
        return {}, []
    wanted = {name.lower() for name, value in params.items() if value is ...}
    passed = {name: value for name, value in unknown.items() if name in wanted}
    if not all(passed.values()):  # A worker's job has only the names.
        raise RefusedError("cannot_repeat")
    return passed, sorted(unknown.keys() - passed)


def _format_headers(primary: HttpCall, url: httpx2.URL, api: Api) -> dict[str, str]:
    if api != "anthropic":
        return {}
    given = primary.format_headers if primary.api == api else {}
    headers = {"anthropic-version": given.get("anthropic-version", FIRST_VERSION)}
    return headers | given if given and (primary.cloud or at_primarys_server(primary, url)) else headers


def _may_cross_over(primary: HttpCall, url: httpx2.URL, api: Api, model: str) -> bool:
    """Whether a gateway may hand one provider's key to another, which it picks by the API or by the model's name."""
    makers = {maker_of(primary.model), maker_of(model)} - {""}
    if known_host(url.host) or cloud_path(url.path) or (len(makers) < 2 and (api in OPENAI) == (primary.api in OPENAI)):
        return False
    if any(map(_PROVIDERS_KEY.match, secrets_in(of_kind(primary.headers, "key")))):
        return True
    # A gateway that has a key of its own passes the other one on, and with a route it passes it to the same place.
    return bool(secrets_in(of_kind(primary.headers, "gateway"))) and not of_kind(primary.headers, "route")


@lru_cache(maxsize=64)
def outbound_proxy(scheme: str, host: str) -> str | None:
    """What HTTPS_PROXY, NO_PROXY and their like say."""
    proxies = urllib.request.getproxies()
    return None if urllib.request.proxy_bypass(host) else proxies.get(scheme) or proxies.get("all")
