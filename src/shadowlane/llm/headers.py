"""Which of a model call's headers a candidate may send again, and which hold secrets. Their names tell."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Literal

# format: how to read the body.        key, account: who pays the provider.
# route: where a gateway sends a call, and with what.        gateway: its own key, its privacy settings and the like.
# unknown: it could cause an effect, so it is left out, and the run names it.
Kind = Literal["format", "key", "account", "route", "gateway", "unknown"]

KEY_HEADERS = frozenset({"authorization", "x-api-key", "api-key"})


def _any_of(words: str) -> re.Pattern[str]:
    """Finds any of the words in a name, between its hyphens."""
    return re.compile(rf"(?<![a-z])({'|'.join(words.split())})s?(?![a-z])")


_KNOWN: dict[str, Kind] = {
    **dict.fromkeys(("anthropic-version", "anthropic-beta"), "format"),
    **dict.fromkeys((*KEY_HEADERS, "x-goog-api-key"), "key"),
    **dict.fromkeys(("openai-organization", "openai-project", "x-goog-user-project"), "account"),
    **dict.fromkeys(("anthropic-organization-id", "anthropic-workspace-id"), "account"),
    "x-portkey-aws-session-token": "route",  # It has a word of `_NEVER`, and is a part of a cloud's key.
}
_OF_THE_HOP = _any_of("^proxy ^sec ^x-(forwarded|envoy|auth-request|stainless|shadowlane)")
# A header that forbids keeping something cannot cause an effect, so it is sent whatever other words it has.
_PRIVACY = _any_of(r"zdr retention privacy residency redact\w* opt-?out data-(collection|policy)")
_KEEPING = _any_of(
    r"""stor(e|age|ing) cach(e|ing) trac(e|ing|k|king) log(ging)? callback webhook record(ing)? persist\w* retain save
    history telemetry analytics observability train(ing)? collect\w* capture"""
)
_OFF = _any_of("no(?=-) not dont never disabled? skip omit exclude suppress bypass off")
_OFF_VALUE = re.compile(r"(?:false|0|no|none|off|never|disabled?)$|.*\bno-store\b", re.IGNORECASE)
# They belong to one request, conversation or end user, set off an action, or are a load balancer's own.
_NEVER = _any_of(
    r"""idempoten\w+ trace\w* tracing span baggage correlation session conversation thread cookie cache user customer
    (request|event|call|log|run|prompt|parent|job|node)-id property ratelimit webhook callback posthog model-override
    billing signature nonce [cx]srf amz oidc viewer ip geo ^cf-region"""
)
# What HTTP, clients, load balancers and tracers add. They describe the message or its sender, and ask for nothing.
_ORDINARY = _any_of(
    """^accept ^content ^access-control ^if ^(host|connection|keep-alive|te|expect|date|pragma|priority|dnt|via)$
    ^(transfer-encoding|upgrade.*|forwarded|from|origin|originator|cdn-loop|openai-beta|(x-)?(app|source|scheme))$
    referr?er title version sdk client useragent platform (app|application|service)-(name|id) requested-with
    request-(start|time|timeout) ^x-original ^anthropic-dangerous ^cf-(ray|visitor|ipcountry|worker|ew-via) ^fly ^l5d
    ^x-(amzn|azure|arr|appengine|vercel|codex|openrouter) b3 datadog newrelic dynatrace instana sentry langsmith"""
)
_PER_REQUEST = re.compile(r"user|customer|session|trace|span|request|conversation|thread", re.IGNORECASE)
_SECRET = _any_of(r"(api)?key token secret auth authorization authentication password credential config fallback")
_ROUTE = _any_of(
    """provider target upstream backend route routing region model deployment base-url api-base custom-host virtual
    bedrock vertex ^x-pass"""
)
_PROVIDER = _any_of("aws azure goog google openai anthropic")
_GATEWAY = _any_of(
    r"""^helicone portkey ^cf-aig litellm ^x-bf ^cf-access-client gateway subscription omit log logging training
    guardrail\w*"""
)
_MODEL = _any_of("model(-name|-id)?$ deployment(-name|-id)?$")
_INNER_SECRET = re.compile(r'(?:key|token|secret|auth)\w*"\s*:\s*"([^"]+)"', re.IGNORECASE)
_SIGNATURE = re.compile(r"(?:Credential|Signature)=(\w+)")


def kind_of(name: str, value: str) -> Kind | None:
    """None for a header that is never sent again. The name is in lower case."""
    kind, if_off = _kinds(name)
    return if_off if if_off != kind and _OFF_VALUE.match(value) else kind


@lru_cache(maxsize=512)
def _kinds(name: str) -> tuple[Kind | None, Kind | None]:
    """The kind that a name shows, and the one that it has with a value such as "false"."""
    if name in _KNOWN or _OF_THE_HOP.search(name := name.replace("_", "-")):
        return _KNOWN.get(name), _KNOWN.get(name)
    keeps = _KEEPING.search(name)
    kind = "gateway" if _PRIVACY.search(name) or (keeps and _OFF.search(name)) else _other_kind(name)
    return kind, "gateway" if keeps else kind


def _other_kind(name: str) -> Kind | None:
    if _NEVER.search(name):
        return None
    if _ROUTE.search(name):
        return "route"
    if _SECRET.search(name) or _GATEWAY.search(name):
        return "route" if _PROVIDER.search(name) else "gateway"
    return None if _ORDINARY.search(name) else "unknown"


def sorted_out(headers: Iterable[tuple[str, str]]) -> tuple[dict[str, str], list[str]]:
    """The headers that may be sent again, and the secrets in AWS's signature, which never is."""
    kept, signature = {}, []
    for given, value in headers:
        if (name := given.lower()) == "x-amz-security-token":
            signature.append(value)
        elif name == "authorization" and value.startswith("AWS4-"):
            signature += [value, *_SIGNATURE.findall(value)]
        elif kind_of(name, value):
            kept[name] = value
    return kept, signature


def of_kind(headers: Mapping[str, str], *kinds: Kind) -> dict[str, str]:
    return {name: value for name, value in headers.items() if kind_of(name, value) in kinds}


def without_secrets(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if not _SECRET.search(name)}


def secrets_in(headers: Mapping[str, str]) -> list[str]:
    """Each key without its scheme. A gateway's config can be JSON with keys inside."""
    values = [value for name, value in headers.items() if _SECRET.search(name)]
    return [each for value in values for each in _INNER_SECRET.findall(value) or [value.rpartition(" ")[2]]]


def for_candidate(headers: Mapping[str, str], model: str | None) -> dict[str, str]:
    """A gateway's headers with the candidate's model in place of the primary's, and with no end user."""
    changed = dict(headers)
    for name, value in headers.items():
        if model and _MODEL.search(name):
            changed[name] = model
        elif name.endswith("metadata"):  # A gateway may route by any of its fields, and bill by some.
            del changed[name]
            with suppress(ValueError, AttributeError, RecursionError):
                fields = json.loads(value).items()
                changed[name] = json.dumps({key: each for key, each in fields if not _PER_REQUEST.search(key)})
    return changed
