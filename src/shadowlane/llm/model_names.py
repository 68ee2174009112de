"""Whether the model that answered is the one that was asked for, and so which names may give its price."""

import re
from functools import lru_cache

from shadowlane.llm.price_list import BEDROCK_NAME, listed

_PREFIX = re.compile(r"^.*/|^(?:[a-z-]+\.)?anthropic\.")
_DATE = r"[-@_](?:\d{4}-\d\d-\d\d|\d\d-\d{4}|\d\d-\d\d|\d{8}|\d{6}|\d{4}|0\d\d)"
_DATED = re.compile(f"{_DATE}$")
_SUFFIX = re.compile(
    rf"(?:{_DATE}|-v\d:\d|[-:@](?:latest|preview|default)|:(?:nitro|floor|exacto)|[-:.](?:fp8|awq|gguf|q\d_\w+))$"
)
_FILE = re.compile(r"^(?:/|\.+/|[a-z]:\\)|\.gguf$", re.IGNORECASE)
_DEPLOYMENT = re.compile(r"/deployments/|\.azure\.com(?:[:/]|$)")


@lru_cache(maxsize=1024)
def own_names(answered: str, asked: str | None, url: str | None) -> tuple[str, ...]:
    """The keys of the user's prices that cover the model, the closest first."""
    same = [asked] if asked and (_stem(asked) == _stem(answered) or _is_alias(answered, asked, url)) else []
    return tuple(dict.fromkeys([*same, answered, _DATED.sub("", answered)]))


@lru_cache(maxsize=1024)
def list_name(answered: str, asked: str | None, url: str | None) -> str:
    """The name to look up in the list. At Bedrock only the one that was asked for tells the region's price."""
    if asked and asked in own_names(answered, asked, url) and listed(asked, url):
        return asked if BEDROCK_NAME.match(asked) or not listed(answered, url) else answered
    return answered


def _is_alias(answered: str, asked: str, url: str | None) -> bool:
    """A local server answers with its file. A deployment or a profile has one model, under a name of the user's."""
    if _FILE.search(answered):
        return True
    one, other = listed(answered, url), listed(asked, url)
    if one and other:
        return one.model is other.model
    return "router" not in asked.lower() and bool(asked.startswith("arn:") or _DEPLOYMENT.search(url or ""))


def _stem(name: str) -> str:
    """The name without its provider, date and build."""
    name = _PREFIX.sub("", _PREFIX.sub("", name.lower()))
    while (shorter := _SUFFIX.sub("", name)) != name:
        name = shorter
    return name.replace(".", "-")
