"""What a model judge has cost. A call that reports no usage is unknown, never free."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from shadowlane.llm.prices import cost_of
from shadowlane.recording.recorder import Spent


@dataclass
class _Totals:
    """The sums over one model's calls. Only the `measured` calls reported their tokens."""

    calls: int = 0
    measured: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    price_list: str = ""
    stated: bool = False

    def __str__(self) -> str:
        if not self.measured:
            return "tokens and cost unknown (the server reported no usage)"
        unmeasured = self.calls - self.measured
        amounts = f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens, "
        if self.cost_usd is not None:
            source = "as the server states" if self.stated else f"at the list prices of {self.price_list}"
            amounts += f"${self.cost_usd:,.6f} {source}"
        else:
            amounts += "cost unknown (no list price)"
        return f"at least {amounts}; the usage of {unmeasured:,} calls is unknown" if unmeasured else amounts


class Spend:
    """The totals of each model at one server. Any thread may add a call."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_model: dict[str, _Totals] = defaultdict(_Totals)

    def add(self, model: str, call: Spent) -> None:
        with self._lock:
            totals = self._by_model[model]
            totals.calls += 1
            if call.input_tokens is None or call.output_tokens is None:
                return
            totals.measured += 1
            totals.input_tokens += int(call.input_tokens)
            totals.output_tokens += int(call.output_tokens)
            # Call by call, because some prices rise with the length of a prompt.
            if totals.cost_usd is not None and (cost := cost_of(call, {})):
                totals.cost_usd, totals.price_list = totals.cost_usd + cost.usd, cost.price_list
                totals.stated = call.billing.stated_usd is not None
            else:
                totals.cost_usd = None

    def lines(self) -> Iterator[str]:
        if not self._by_model:
            yield "Judge's spend: no calls."
        for model, totals in self._by_model.items():
            yield f"Judge's spend on {model}: {totals.calls:,} calls, {totals}."
