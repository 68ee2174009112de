"""The URLs and keys of model servers. A message never repeats a URL, because it may hold a password."""

import os
import re
import urllib.request
from functools import lru_cache
from urllib.parse import quote

import httpx2

from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.paths import PATHS, api_at
from shadowlane.llm.wire.streams import Json
from shadowlane.record import Api

_VERSION, _LAST_VERSION = re.compile(r"/v\d"), re.compile(r"/v\d[^/]*/?$")
_DEPLOYMENT = re.compile(r"(?<=/deployments/)[^/]+")
_AZURE = re.compile(r".+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)")
_SPOKEN: dict[str, tuple[Api, ...]] = {
    "api.anthropic.com": ("anthropic",),
    "api.openai.com": ("chat", "responses"),
    "generativelanguage.googleapis.com": ("chat",),
}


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
    return url.copy_with(path=url.path.rstrip("/") or "/")


def is_versioned(url: httpx2.URL, *, anthropic: bool = False) -> bool:
    """Anthropic's SDKs add /v1 to any base, so there a version in the middle of the path is a gateway's own."""
    return bool((_LAST_VERSION if anthropic else _VERSION).search(url.path))


def below(base: httpx2.URL, path: str) -> httpx2.URL:
    """An API's URL, from a base with or without /v1."""
    version = "" if is_versioned(base, anthropic=path == "/messages") else "/v1"
    return joined(base, version + path)


def joined(base: httpx2.URL, path: str) -> httpx2.URL:
    return base.copy_with(path=base.path.rstrip("/") + path)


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


def _spoken(base: httpx2.URL) -> tuple[Api, ...]:
    if api := api_at(base.path):
        return (api,)
    if base.path.removesuffix("/v1").endswith("/anthropic"):
        return ("anthropic",)
    if _DEPLOYMENT.search(base.path):
        return ("chat",)
    return ("chat", "responses") if _AZURE.fullmatch(base.host) else _SPOKEN.get(base.host, tuple(PATHS))


def api_url(base: httpx2.URL, api: Api, model: str | None) -> httpx2.URL:
    """Where an API is asked, from a base with or without /v1, or from a whole endpoint."""
    if (given := api_at(base.path)) == api:
        return base
    if given:
        base = base.copy_with(path=base.path.removesuffix(PATHS[given]) or "/")
    if _DEPLOYMENT.search(base.path):
        return joined(base, PATHS[api])
    if _AZURE.fullmatch(base.host) and base.path == "/":
        base = joined(base, "/anthropic" if api == "anthropic" else "/openai")
    return below(base, PATHS[api])


def own_key_headers(url: httpx2.URL, api: Api, key: str) -> dict[str, str]:
    """The key, if there is one, in the header that the server reads it from, and any header that the API requires."""
    azure = _AZURE.fullmatch(url.host) or _DEPLOYMENT.search(url.path)
    name = "x-api-key" if api == "anthropic" else "api-key" if azure else "authorization"
    return (key_header(key, name) if key else {}) | ({"anthropic-version": "2023-06-01"} if api == "anthropic" else {})


def candidate_url(primary: HttpCall, base: httpx2.URL | None, model: str | None, api: Api | None = None) -> httpx2.URL:
    """Where a candidate is asked the primary's call: below its own `base`, or else at the primary's server."""
    if base:
        return api_url(base, api or primary.api, model)
    url = httpx2.URL(primary.url)
    if model and _DEPLOYMENT.search(url.path):  # There the path picks the model, and the body does not.
        url = url.copy_with(path=_DEPLOYMENT.sub(quote(model, safe=""), url.path))
    return api_url(url, api or primary.api, model)


def at_primarys_server(primary: HttpCall, url: httpx2.URL) -> bool:
    return origin(url) == origin(httpx2.URL(primary.url))


def candidate_headers(
    primary: HttpCall, url: httpx2.URL, key_variable: str | None, api: Api | None = None
) -> dict[str, str]:
    """The candidate's own key, or else the primary's key and account, which go only to the primary's server."""
    api = api or primary.api
    headers = dict(primary.headers) if at_primarys_server(primary, url) else {}
    if key_variable:
        key = read_key(key_variable) or ""
        own = key_header(key) if api == primary.api == "anthropic" and "authorization" in primary.headers else {}
        own = key_header(key, "api-key") if "api-key" in headers else own or own_key_headers(url, api, key)
        headers = {each: value for each, value in headers.items() if each == "anthropic-beta"} | own
    if api == "anthropic":
        headers["anthropic-version"] = primary.headers.get("anthropic-version", "2023-06-01")
    return headers


def for_server(url: httpx2.URL, request: Json, primary: HttpCall | None = None) -> Json:
    """A request in the form that the URL takes."""
    return request


@lru_cache(maxsize=64)
def outbound_proxy(scheme: str, host: str) -> str | None:
    """What HTTPS_PROXY, NO_PROXY and their like say."""
    proxies = urllib.request.getproxies()
    return None if urllib.request.proxy_bypass(host) else proxies.get(scheme) or proxies.get("all")
