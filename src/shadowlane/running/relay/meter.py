"""What the relay has carried for one run, and what that cost."""

import re
import threading
from collections.abc import Sequence

from shadowlane.llm.cost import charge_for, spent_on
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.instrument import forget_last_attempt
from shadowlane.llm.wire.usage import output_counts
from shadowlane.recording.journal import Journal
from shadowlane.recording.recorder import Spent
from shadowlane.running.attempt import Resources
from shadowlane.running.relay import environment

_TOKENS = re.compile(rb'"(?:prompt|total)_tokens":\s*(\d{1,12})')
_END_BYTES = 1024


class EmbeddingCall(HttpCall):
    """Keeps only the two ends of its reply, which can be very large, and has its usage at one of them."""

    model = "unknown"

    def receive(self, chunk: bytes, *, timed: bool = True) -> None:
        self.received += chunk
        del self.received[_END_BYTES:-_END_BYTES]

    def spent(self) -> Spent:
        """It has no ending, since a run's answer does not come from it."""
        found, url = _TOKENS.search(self.received), self.url.partition("?")[0]
        at_most = 0 if (self.status or 0) >= 400 else len(self.body), 0
        return Spent(self.model, int(found[1]) if found else None, 0, url=url, at_most=at_most)


class Meter:
    """The relayed calls of one run, or of one import. Each is charged to the budget as soon as it has ended."""

    def __init__(self, candidate: str, resources: Resources, journal: Journal) -> None:
        self._candidate, self._resources, self.journal = candidate, resources, journal
        self._calls: list[HttpCall] = []
        self._lock = threading.Lock()
        self._open = True
        self.charged = 0.0
        self.lost: str | None = None  # The ledger's reason, if the relay has spoiled the run.

    def begin(self, call: HttpCall, *, retried: bool) -> str | None:
        """Count a call that is about to be sent, or say why it may not be."""
        with self._lock:
            if not self._open:
                return "The candidate's run is over."
            if self._resources.over_budget and (message := self._resources.over_budget()):
                self.lost = "over_budget"
                return message
            forget_last_attempt(self._calls, call.body, retried=retried)
            self._calls.append(call)
            return None

    def end(self, call: HttpCall) -> None:
        if self._resources.over_budget:
            with self._lock:
                # Without a price it waits for the end of the run, whose own code may still report its cost.
                if self._open and (usd := charge_for(_spent(call), self._resources.prices)):
                    self._resources.charge(self._candidate, usd)
                    self.charged += usd

    def close(self, reported: Sequence[Spent] = ()) -> list[Spent]:
        """Every model call of the run, once. `reported` is what the child said, which may repeat the relay's."""
        with self._lock:
            self._open = False
        carried = list(map(_spent, self._calls))
        unmatched, others = list(range(len(carried))), []
        for report in reported:
            if (report.url or "").startswith(environment.URL):
                continue
            if report.url or not carried:  # An instrumented client sent it to a listed host.
                others.append(report)
            elif (at := next((at for at in unmatched if _is_same(report, carried[at])), None)) is not None:
                unmatched.remove(at)
                carried[at] = Spent._make(a if a is not None else b for a, b in zip(carried[at], report, strict=True))
            elif not any(_names_model(report, each) for each in carried):  # Otherwise it is a total of them.
                others.append(report)
        return carried + others


def _spent(call: HttpCall) -> Spent:
    return call.spent() if isinstance(call, EmbeddingCall) else spent_on(call)


def _is_same(report: Spent, call: Spent) -> bool:
    same_output = report.output_tokens in output_counts(call)
    if same_output and report.input_tokens == call.input_tokens:
        return True
    return (same_output or call.output_tokens is None) and _names_model(report, call)


def _names_model(report: Spent, call: Spent) -> bool:
    """Frameworks put a provider before a model's name."""
    return any(report.model.endswith(name) for name in (call.model, call.asked_for) if name)
