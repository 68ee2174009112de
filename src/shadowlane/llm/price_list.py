"""The list prices that `genai-prices` ships, as tables of rates. Its own calculation takes 300 µs a call."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache, lru_cache
from time import time
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

from shadowlane import forks
from shadowlane.recording import recorder as recording

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

Rates = Mapping[str, float]  # USD for one of each unit, by the names that genai-prices gives them.
Modes = tuple[tuple[str, str], ...]

BEDROCK_NAME = re.compile(r"arn:aws|(?:[a-z-]+\.)?anthropic\.claude")
# A gateway's prefix for a model that only its maker sells.
_MAKER = re.compile(r"^(?:models/|(?:google|gemini)/(?=gemini)|anthropic/|x-?ai/|openai/(?!gpt-oss))")
_PER = {"_mtok": ("_tokens", 1e6), "_kcount": ("", 1e3)}


class Listed(NamedTuple):
    """One model at one provider."""

    provider: "Provider"
    model: "ModelInfo"


def load_list_prices() -> None:
    """It takes a third of a second, which is better spent at start-up than beside a request."""
    if recording.whole_process is None:  # A sandbox's child prices nothing.
        _providers()


@cache
def _providers() -> "dict[str, Provider]":
    with forks.hold_off():
        from genai_prices.data import providers

        return {each.id: each for each in providers}


@lru_cache(maxsize=1024)
def listed(name: str, url: str | None) -> Listed | None:
    """A server that the list knows has only its own prices. Behind any other, the name tells the provider."""
    name, providers = unquote(name).lower(), list(_providers().values())
    server = next((each for each in providers if url and re.match(each.api_pattern, url)), None)
    server = server or (_providers().get("aws") if BEDROCK_NAME.match(name) else None)
    bare = _MAKER.sub("", name)
    for form in (name, bare, bare.replace(".", "-") if bare.startswith("claude") else bare):
        makers = (each for each in providers if each.model_match and each.model_match.is_match(form))
        if (provider := server or next(makers, None)) and (model := provider.find_model(form, all_providers=providers)):
            return Listed(provider, model)
    return None


def list_rates(name: str, url: str | None, modes: Modes, input_tokens: float) -> tuple[Rates, str, str] | None:
    """The rates now, with the provider's id and name. None if the model, or one of the modes, has no price."""
    if table := _table(name, url, modes, int(time() // 60)):
        provider, starts, rates = table
        return rates[bisect_left(starts, input_tokens)], provider.id, provider.name
    return None


@cache
def units_by_path(provider: str | None) -> dict[str, str]:
    """Where genai-prices finds each unit in a reply's usage: at this provider, or else in the three APIs."""
    return {
        each.path if isinstance(each.path, str) else ".".join(map(str, each.path)): each.dest
        for owner in filter(None, map(_providers().get, ("openai", "anthropic", provider or "")))
        for extractor in owner.extractors or ()
        for each in extractor.mappings
    }


@lru_cache(maxsize=1024)
def _table(name: str, url: str | None, modes: Modes, minute: int) -> "tuple[Provider, list[int], list[Rates]] | None":
    """The lengths of prompt beyond which prices change, and the rates for each. They change with the clock too."""
    if not (found := listed(name, url)):
        return None
    provider, model = found
    now = datetime.fromtimestamp(minute * 60, UTC)
    context = dict(("processing", "batch") if mode == ("service_tier", "batch") else mode for mode in modes)
    if context:
        # genai-prices would give the standard price. A provider that resells a model does not have its maker's tiers.
        variants = (model.price_variants or ()) if any(model is each for each in provider.models) else ()
        if not any(each.when == context and (not each.constraint or each.constraint.active(now)) for each in variants):
            return None
    prices = {key: each for key, each in vars(model.get_prices(now, context)).items() if each is not None}
    starts = sorted({tier.start for each in prices.values() for tier in getattr(each, "tiers", ())})
    rates = [_rates(prices, beyond) for beyond in (-1, *starts)]
    return None if prices and not rates[0] else (provider, starts, rates)  # It is sold by the hour or the page.


def _rates(prices: dict[str, Any], beyond: int) -> Rates:
    rates = {}
    for key, price in prices.items():
        reached = [tier.price for tier in getattr(price, "tiers", ()) if tier.start <= beyond]
        for suffix, (unit, per) in _PER.items():
            if key.endswith(suffix):
                usd = reached[-1] if reached else getattr(price, "base", price)
                rates[key.removesuffix(suffix) + unit] = float(usd) / per
    return rates
