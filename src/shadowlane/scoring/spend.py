"""What a model judge has cost. A call that reports no usage is unknown, never free."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from shadowlane.llm.prices import cost_of
from shadowlane.record import Count
from shadowlane.recording.recorder import Spent


class _Details(msgspec.Struct):
    cached_tokens: Count | None = None


class Tokens(msgspec.Struct):
    prompt_tokens: Count
    completion_tokens: Count | None = None
    prompt_tokens_details: _Details | None = None


@dataclass
class _Account:
    calls: int = 0
    measured: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    price_list: str = ""


class Spend:
    def __init__(self, url: str) -> None:
        self._url = url
        self._lock = threading.Lock()
        self._accounts: dict[str, _Account] = {}

    def add(self, model: str, tokens: Tokens | None) -> None:
        with self._lock:
            account = self._accounts.setdefault(model, _Account())
            account.calls += 1
            if tokens:
                account.measured += 1
                account.input_tokens += tokens.prompt_tokens
                account.output_tokens += tokens.completion_tokens or 0
                # Call by call, because some prices rise with the length of a prompt.
                if account.cost_usd is not None and (priced := self._price(model, tokens)):
                    account.cost_usd, account.price_list = account.cost_usd + priced[0], priced[1]
                else:
                    account.cost_usd = None

    def lines(self) -> Iterator[str]:
        if not self._accounts:
            yield "Judge's spend: no calls."
        for model, account in self._accounts.items():
            yield f"Judge's spend on {model}: {account.calls:,} calls, {self._amounts(account)}."

    def _amounts(self, account: _Account) -> str:
        if not account.measured:
            return "tokens and cost unknown (the server reported no usage)"
        unmeasured = account.calls - account.measured
        amounts = f"{account.input_tokens:,} input and {account.output_tokens:,} output tokens, "
        if account.cost_usd is not None:
            amounts += f"${account.cost_usd:,.6f} at the list prices of {account.price_list}"
        else:
            amounts += "cost unknown (no list price)"
        return f"at least {amounts}; the usage of {unmeasured:,} calls is unknown" if unmeasured else amounts

    def _price(self, model: str, tokens: Tokens) -> tuple[float, str] | None:
        cached = tokens.prompt_tokens_details.cached_tokens if tokens.prompt_tokens_details else None
        call = Spent(model, tokens.prompt_tokens, tokens.completion_tokens or 0, cached_tokens=cached, url=self._url)
        return cost_of(call, {})
