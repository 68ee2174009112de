"""What a model call cost: what its reply states, or else by the user's own prices, or else by the list."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from shadowlane.config import Price
from shadowlane.llm.model_names import list_name, own_names
from shadowlane.llm.price_list import Rates, list_rates, units_by_path
from shadowlane.llm.price_list import load_list_prices as load_list_prices
from shadowlane.recording.recorder import Pass, Spent

_STANDARD = frozenset({"", "auto", "default", "standard", "standard_only", "on_demand", "global", "not_available"})
_LONG_WRITES = "cache_write_1h_tokens"
_OWN = "your own"
_OWN_PATHS = {"cache_creation.ephemeral_1h_input_tokens": _LONG_WRITES}
_TOTALS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")

# The units whose counts include each one, which come before it here. Any other, such as a search, is in none.
_WITHIN = {
    **dict.fromkeys(("cache_read_tokens", "cache_write_tokens"), ("input_tokens",)),
    **{f"{side}_{kind}_tokens": (f"{side}_tokens",) for side in ("input", "output") for kind in ("audio", "image")},
    "input_video_tokens": ("input_tokens",),
    **dict.fromkeys(("output_video_tokens", "output_reasoning_tokens"), ("output_tokens",)),
    **dict.fromkeys(("cache_write_5m_tokens", _LONG_WRITES), ("input_tokens", "cache_write_tokens")),
    **{
        f"cache_{kind}_read_tokens": ("input_tokens", "cache_read_tokens", f"input_{kind}_tokens")
        for kind in ("audio", "image")
    },
}


class Cost(NamedTuple):
    usd: float
    price_list: str


def checked_prices(given: Mapping[str, Mapping[str, float]]) -> dict[str, Price]:
    try:
        return msgspec.convert(given, dict[str, Price])
    except msgspec.ValidationError as error:
        example = '{"my-model": {"input": 0.5, "output": 2}}'
        raise ValueError(f"prices must be USD for a million tokens, as in {example}: {error}.") from None


def cost_of(call: Spent, prices: Mapping[str, Price]) -> Cost | None:
    """None if the reply states no cost, and a token count or the price of its model, tier or mode is unknown."""
    stated = call.billing.stated_usd
    if stated:
        return Cost(stated, "the server's")
    cost = None
    if call.input_tokens is not None and call.output_tokens is not None:
        read, written = int(call.input_tokens), int(call.output_tokens)
        tokens = read, written, int(call.cached_tokens or 0), int(call.cache_write_tokens or 0)
        passes = call.billing.passes or [Pass(None, tokens, call.billing.details)]
        costs = [_cost_of_pass(each, call, prices) for each in passes]
        if costs[-1] and all(costs):
            cost = Cost(sum(each.usd for each in costs if each), costs[-1].price_list)
    # A gateway also says 0 for a model that it has no price for, so any known price comes before that.
    return cost if cost or stated is None else Cost(0.0, "the server's")


def _cost_of_pass(part: Pass, call: Spent, prices: Mapping[str, Price]) -> Cost | None:
    model, url = part.model or call.model, call.url
    modes = tuple(sorted(mode for mode in call.billing.modes if mode[1] not in _STANDARD))
    if prices:
        suffix = "".join(f":{value}" for _, value in modes)
        for name in own_names(model, call.asked_for, url):
            if price := prices.get(name + suffix):
                return Cost(_usd(_amounts(part, _OWN_PATHS), _own_rates(price)), _OWN)
    if not (found := list_rates(list_name(model, call.asked_for, url), url, modes, part.tokens[0])):
        return None
    rates, provider, name = found
    amounts = _amounts(part, units_by_path(provider))
    return None if _LONG_WRITES in amounts and _LONG_WRITES not in rates else Cost(_usd(amounts, rates), name)


def _own_rates(price: Price) -> Rates:
    cached, caching = (price.input if each is None else each for each in (price.cached_input, price.cache_write))
    long = max(caching, 2 * price.input) if price.cache_write_1h is None else price.cache_write_1h
    rates = zip((*_TOTALS, _LONG_WRITES), (price.input, price.output, cached, caching, long), strict=True)
    return {unit: rate / 1e6 for unit, rate in rates}


def _amounts(part: Pass, units: Mapping[str, str]) -> dict[str, float]:
    """How much of each unit it took. A framework gives the units' own names, and a server its paths."""
    read, written, cached, caching = part.tokens
    cached = min(read, cached)
    amounts = {units.get(path, path): amount for path, amount in part.details}
    amounts.update(zip(_TOTALS, (read, written, cached, min(read - cached, caching)), strict=True), requests=1)
    return amounts


def _usd(amounts: dict[str, float], rates: Rates) -> float:
    """Each token is charged once, at the rate of the narrowest unit that it is in and that has one."""
    alone = {unit: amounts[unit] for unit in rates if amounts.get(unit)}
    for unit in reversed(_WITHIN):
        if unit in alone:
            wider = [each for each in _WITHIN[unit] if each in rates]
            alone[unit] = amount = min([alone[unit], *(alone.get(each, 0) for each in wider)])
            for each in wider if amount else ():
                alone[each] -= amount
    return sum((amount * rates[unit] for unit, amount in alone.items()), 0.0)
