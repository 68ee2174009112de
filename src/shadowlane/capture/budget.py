"""A cap on what the candidates of one experiment spend in a day, in all the processes that share its store."""

import threading
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache

from shadowlane import checks
from shadowlane.capture.inputs import ExcludedError
from shadowlane.capture.settings import Settings
from shadowlane.config import Price
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.prices import cost_of, load_list_prices
from shadowlane.recording.recorder import Spent
from shadowlane.running.candidate import Candidate
from shadowlane.running.model_candidate import PRIMARYS_MODEL, Model


def check_budget(option: str, usd: float | None, candidates: Sequence[Candidate], prices: Mapping[str, Price]) -> None:
    if usd is None:
        return
    checks.amount(option, usd)
    for model in (each.target for each in candidates):
        if not isinstance(model, Model) or model.name == PRIMARYS_MODEL:
            continue
        if cost_of(Spent(model.name, 1, 1, url=model.base_url), prices) is None:
            raise ValueError(
                f"{option} cannot be kept, because no price is known for {model.name!r}. Give it one in "
                f'Shadow(prices=...) or, for the proxy, under [prices."{model.name}"] in the config file.'
            )


def price_check(settings: Settings) -> Callable[[HttpCall], None]:
    """For candidates that keep each request's own model, whose price `check_budget` cannot know. It raises."""
    capped = settings.daily_budget_usd is not None
    servers = [each.base_url for each in settings.spec.models if each.name == PRIMARYS_MODEL and capped]
    if servers:
        load_list_prices()

    @lru_cache(maxsize=256)
    def priced(name: str, url: str) -> bool:
        return all(cost_of(Spent(name, 1, 1, url=each or url), settings.spec.prices) for each in servers)

    def check(http_call: HttpCall) -> None:
        if servers and not isinstance(http_call.request, str):
            name = str(http_call.request.request.get("model") or "unknown")[:200]
            if not priced(name, http_call.url.partition("?")[0]):
                advice = (
                    "Requests for a model without a price are excluded, since the daily budget could not be kept. "
                    'Give it one under [prices."NAME"] in the config file.'
                )
                raise ExcludedError("no_price", advice)

    return check


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


class Budget:
    """What this process and the others have spent on each day, and the cap on their sum. None means no cap."""

    def __init__(self, usd: float | None) -> None:
        self._usd, self._capped = usd or 0.0, usd is not None
        self._own: dict[str, float] = {}  # By day.
        self._others: dict[str, float] = {}
        self._stored: dict[str, float] = {}
        self._unpriced: str | None = None
        self._lock = threading.Lock()

    def charge(self, candidate: str, usd: float | None) -> None:
        if not self._capped:
            return
        with self._lock:
            if usd is None:
                self._unpriced = candidate
            else:
                day = _today()
                self._own[day] = self._own.get(day, 0) + usd

    @property
    def check(self) -> Callable[[], str | None] | None:
        """`spent`, or None if there is no cap."""
        return self.spent if self._capped else None

    def reset(self) -> None:
        self._unpriced = None

    def store_again(self) -> None:
        self._stored = {}

    def sync(self, sync_spend: Callable[[str, float | None], float]) -> None:
        """`sync_spend` stores this process's spend on a day, unless it is None, and returns that of the others."""
        if not self._capped:
            return
        with self._lock:
            own, today = dict(self._own), _today()
        news = {day: usd for day, usd in own.items() if usd != self._stored.get(day)}
        self._others = {day: sync_spend(day, news.get(day)) for day in {today, *news}}
        self._stored |= news

    def spent(self) -> str | None:
        """A message, if no more may be spent."""
        if not self._capped:
            return None
        if self._unpriced:
            return (
                f"Shadowing is paused: a model call of the candidate {self._unpriced!r} has no price or no usage, or "
                "came from a thread that cannot be traced to its run. So the daily budget cannot be kept. Give its "
                "model a price or pass cost_usd to record_usage, and run a candidate that uses threads in the sandbox."
            )
        today = _today()
        if self._own.get(today, 0) + self._others.get(today, 0) >= self._usd:
            return f"The daily budget of {self._usd:g} USD is spent. Shadowing resumes at midnight UTC."
        return None
