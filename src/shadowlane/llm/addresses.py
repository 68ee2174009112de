"""The URLs of model servers. A message never repeats one, because it may hold a password."""

import re
import urllib.request
from functools import lru_cache

import httpx2

_VERSION, _LAST_VERSION = re.compile(r"/v\d"), re.compile(r"/v\d[^/]*/?$")


def checked_url(option: str, text: str) -> httpx2.URL:
    example = "Give the API's base, such as http://127.0.0.1:8080/v1."
    try:
        url = httpx2.URL(text.strip())
    except (httpx2.InvalidURL, AttributeError):
        raise ValueError(f"{option} is malformed. {example}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ValueError(f"{option} must start with http:// or https:// and a host. {example}")
    if url.userinfo:
        raise ValueError(f"{option} holds a user or password. Put the key in an environment variable.")
    return url.copy_with(path=url.path.rstrip("/") or "/")


def is_versioned(url: httpx2.URL, *, anthropic: bool = False) -> bool:
    """Anthropic's SDKs add /v1 to any base, so there a version in the middle of the path is a gateway's own."""
    return bool((_LAST_VERSION if anthropic else _VERSION).search(url.path))


def below(base: httpx2.URL, path: str) -> httpx2.URL:
    """An API's URL, from a base with or without /v1."""
    version = "" if is_versioned(base, anthropic=path == "/messages") else "/v1"
    return base.copy_with(path=f"{base.path.rstrip('/')}{version}{path}")


def origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


@lru_cache(maxsize=64)
def outbound_proxy(scheme: str, host: str) -> str | None:
    """What HTTPS_PROXY, NO_PROXY and their like say."""
    proxies = urllib.request.getproxies()
    return None if urllib.request.proxy_bypass(host) else proxies.get(scheme) or proxies.get("all")
