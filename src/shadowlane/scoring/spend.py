"""What a model judge has cost. A call that reports no usage is unknown, never free."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from shadowlane.config import Price
from shadowlane.errors import ShadowlaneError
from shadowlane.llm.cost import charge_for
from shadowlane.llm.prices import cost_of
from shadowlane.recording.recorder import Spent

REPLY_TOKENS = 1024  # What is reserved for a reply, or twice the longest so far if that is more.


class OverBudgetError(ShadowlaneError):
    """A call was not made, because it may cost up to `usd`."""

    def __init__(self, usd: float) -> None:
        super().__init__(f"The budget has no room for a call of up to ${usd:,.6f}.")
        self.usd = usd


class Budget:
    """Holds the most that each call in flight may cost, so that no call is made which could pass `usd`."""

    def __init__(self, usd: float) -> None:
        self.usd, self.spent = usd, 0.0
        self._changed = threading.Condition()
        self._held: list[float] = []
        self._dearest_record = self._most_held = 0.0
        self._paid_records = 0

    @contextmanager
    def holding(self, usd: float) -> Iterator[None]:
        """Waits for calls in flight, which mostly cost less than they hold. Raises `OverBudgetError`."""
        with self._changed:
            self._most_held = max(self._most_held, usd)
            while self.spent + sum(self._held) + usd > self.usd:
                if self.spent + usd > self.usd:
                    raise OverBudgetError(usd)
                self._changed.wait()
            self._held.append(usd)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(usd)
                self._changed.notify_all()

    def charge(self, usd: float) -> None:
        with self._changed:
            self.spent += usd

    def note_record(self, usd: float) -> None:
        self._paid_records += usd > 0
        self._dearest_record = max(self._dearest_record, usd)

    def allows(self, running: int) -> bool:
        """Whether to begin another record. Near the end they go one by one, so that few are left half judged."""
        expected = self.spent + (running + 1) * self._dearest_record + self._most_held
        return not running or (running <= self._paid_records // 2 and expected <= self.usd)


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

    def __init__(self, prices: Mapping[str, Price], budget: Budget | None = None) -> None:
        self._prices, self.budget = prices, budget
        self._reply_tokens = REPLY_TOKENS
        self._lock = threading.Lock()
        self._charged: defaultdict[int, float] = defaultdict(float)  # By thread.
        self._by_model: dict[str, _Totals] = defaultdict(_Totals)

    @contextmanager
    def reserved(self, model: str, url: str, size: int, *, replies: bool) -> Iterator[None]:
        """Around a call of `size` bytes and its `add`. No token is shorter than a byte."""
        if self.budget is None:
            yield
            return
        most = cost_of(Spent(model, size, self._reply_tokens if replies else 0, asked_for=model, url=url), self._prices)
        with self.budget.holding(most.usd if most else math.inf):
            yield

    def add(self, model: str, call: Spent) -> None:
        charge = math.inf if (known := charge_for(call, self._prices)) is None else known
        if self.budget:
            self.budget.charge(charge)
        with self._lock:
            self._charged[threading.get_ident()] += charge
            self._reply_tokens = max(self._reply_tokens, 2 * int(call.output_tokens or 0))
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
