"""The URLs and keys of model servers. A message never repeats a URL, because it may hold a password."""

import os
import re
import urllib.request
from functools import lru_cache
from urllib.parse import quote

import httpx2

from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.requests import PATHS

_VERSION, _LAST_VERSION = re.compile(r"/v\d"), re.compile(r"/v\d[^/]*/?$")
_DEPLOYMENT = re.compile(r"(?<=/deployments/)[^/]+")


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


def candidate_url(primary: HttpCall, base: httpx2.URL | None, model: str | None) -> httpx2.URL:
    """Where a candidate is asked the primary's call: below its own `base`, or else where the primary was."""
    if base:
        return below(base, PATHS[primary.api])
    url = httpx2.URL(primary.url)
    if model and _DEPLOYMENT.search(url.path):  # There the path picks the model, and the body does not.
        return url.copy_with(path=_DEPLOYMENT.sub(quote(model, safe=""), url.path))
    return url


def candidate_headers(primary: HttpCall, url: httpx2.URL, key_variable: str | None) -> dict[str, str]:
    """The candidate's own key, or else the primary's key and account, which go only to the primary's origin."""
    headers = dict(primary.headers) if origin(url) == origin(httpx2.URL(primary.url)) else {}
    if key_variable:
        name = "authorization"
        if "api-key" in headers:  # Azure's.
            name = "api-key"
        elif primary.api == "anthropic" and "authorization" not in primary.headers:  # As its older SDKs send it.
            name = "x-api-key"
        headers = {each: value for each, value in headers.items() if each == "anthropic-beta"}
        headers |= key_header(read_key(key_variable) or "", name)
    if primary.api == "anthropic":
        headers["anthropic-version"] = primary.headers.get("anthropic-version", "2023-06-01")
    return headers


@lru_cache(maxsize=64)
def outbound_proxy(scheme: str, host: str) -> str | None:
    """What HTTPS_PROXY, NO_PROXY and their like say."""
    proxies = urllib.request.getproxies()
    return None if urllib.request.proxy_bypass(host) else proxies.get(scheme) or proxies.get("all")
