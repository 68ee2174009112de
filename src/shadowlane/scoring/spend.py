"""What a model judge has cost. A call that reports no usage is unknown, never free."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from shadowlane.config import Price
from shadowlane.llm.cost import charge_for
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
    own_price: bool = False

    def __str__(self) -> str:
        if not self.measured:
            return "tokens and cost unknown (the server reported no usage)"
        unmeasured = self.calls - self.measured
        amounts = f"{self.input_tokens:,} input and {self.output_tokens:,} output tokens, "
        if self.cost_usd is not None:
            source = "at your own prices" if self.own_price else f"at the list prices of {self.price_list}"
            source = "as the server states" if self.stated else source
            amounts += f"${self.cost_usd:,.6f} {source}"
        else:
            amounts += "cost unknown (no list price)"
        return f"at least {amounts}; the usage of {unmeasured:,} calls is unknown" if unmeasured else amounts


class Spend:
    """The totals of each model at one server. Any thread may add a call."""

    def __init__(self, prices: Mapping[str, Price]) -> None:
        self._prices = prices
        self._lock = threading.Lock()
        self._charged: defaultdict[int, float] = defaultdict(float)  # By thread.
        self._by_model: dict[str, _Totals] = defaultdict(_Totals)

    def add(self, model: str, call: Spent) -> None:
        charge = charge_for(call, self._prices)
        with self._lock:
            self._charged[threading.get_ident()] += math.inf if charge is None else charge
            totals = self._by_model[model]
            totals.calls += 1
            if call.input_tokens is None or call.output_tokens is None:
                return
            totals.measured += 1
            totals.input_tokens += int(call.input_tokens)
            totals.output_tokens += int(call.output_tokens)
            # Call by call, because some prices rise with the length of a prompt.
            if totals.cost_usd is not None and (cost := cost_of(call, self._prices)):
                totals.cost_usd, totals.price_list = totals.cost_usd + cost.usd, cost.price_list
                totals.stated = call.billing.stated_usd is not None
                totals.own_price = cost != cost_of(call, {})
            else:
                totals.cost_usd = None

    def has_price(self, model: str, url: str) -> bool:
        return cost_of(Spent(model, 1, 1, asked_for=model, url=url), self._prices) is not None

    def take_charge(self) -> float:
        """What this thread's calls have cost since it last asked.

        A call without usage counts as the most that it can have cost, and one without a price as infinite.
        """
        with self._lock:
            return self._charged.pop(threading.get_ident(), 0.0)

    def lines(self) -> Iterator[str]:
        if not self._by_model:
            yield "Judge's spend: no calls."
        for model, totals in self._by_model.items():
            yield f"Judge's spend on {model}: {totals.calls:,} calls, {totals}."


@dataclass
class Budget:
    """Says whether another record may be begun.

    It never looks at that record. If it did, the sample would lack the records that are dear to judge.
    """

    usd: float
    spent: float = 0.0
    _dearest: float = 0.0
    _paid: int = 0

    def charge(self, usd: float) -> None:
        """For one whole record."""
        self.spent += usd
        self._paid += usd > 0
        self._dearest = max(self._dearest, usd)

    def allows(self, running: int) -> bool:
        """Each may cost as much as the dearest so far. Few records say little about that, so few run at first."""
        return running <= self._paid // 2 and self.spent + (running + 1) * self._dearest <= self.usd
