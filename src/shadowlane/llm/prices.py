"""What a model call cost: by the user's own prices, or else the list prices that `genai-prices` ships."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import msgspec

from shadowlane import forks
from shadowlane.config import Price
from shadowlane.recording import recorder as recording
from shadowlane.recording.recorder import Spent


class Cost(NamedTuple):
    usd: float
    price_list: str


def checked_prices(given: Mapping[str, Mapping[str, float]]) -> dict[str, Price]:
    try:
        return msgspec.convert(given, dict[str, Price])
    except msgspec.ValidationError as error:
        example = '{"my-model": {"input": 0.5, "output": 2}}'
        raise ValueError(f"prices must be USD for a million tokens, as in {example}: {error}.") from None


def load_list_prices() -> None:
    """It takes a third of a second, which is better spent at start-up than beside a request."""
    if recording.whole_process is None:  # A sandbox's child prices nothing.
        _load()


@cache
def _load() -> None:
    with forks.hold_off(), suppress(LookupError, ValueError):
        from genai_prices import Usage, calc_price

        calc_price(Usage(input_tokens=1, output_tokens=1), "gpt-4o")  # The first call imports the list itself.


def cost_of(call: Spent, prices: Mapping[str, Price]) -> Cost | None:
    """None for an unknown model, or without both token counts."""
    if call.input_tokens is None or call.output_tokens is None:
        return None
    read, written = int(call.input_tokens), int(call.output_tokens)
    cached = min(read, int(call.cached_tokens or 0))
    caching = min(read - cached, int(call.cache_write_tokens or 0))
    names = list(dict.fromkeys(filter(None, [call.asked_for, call.model])))
    for price in filter(None, map(prices.get, names)):
        rates = [price.input if each is None else each for each in (price.cached_input, price.cache_write)]
        millionths = (read - cached - caching) * price.input + cached * rates[0] + caching * rates[1]
        return Cost((millionths + written * price.output) / 1e6, "your own")

    _load()
    from genai_prices import Usage, calc_price

    of_cache = {"cache_read_tokens": cached, "cache_write_tokens": caching}
    usage = Usage(input_tokens=read, output_tokens=written, **{kind: n for kind, n in of_cache.items() if n})
    for name in reversed(names):
        for url in dict.fromkeys((call.url, None)):  # Behind a gateway, the model's name alone tells the provider.
            with suppress(LookupError, ValueError):
                listed = calc_price(usage, name, provider_api_url=url)
                return Cost(float(listed.total_price), listed.provider.name)
    return None
