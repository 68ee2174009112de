"""Usage that a framework reports, which an instrumented client may have seen on the wire too."""

from collections.abc import Collection
from time import perf_counter

from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.usage import output_counts
from shadowlane.record import Error
from shadowlane.recording.recorder import Ending, Spent, running, spend


class ReportedCall:
    """One model call of a framework's. Make it before the request is sent, with its `limit` of tokens if known."""

    def __init__(self, model: str | None = None, limit: object = None) -> None:
        self.model, self._started = model, perf_counter()
        self.limit = limit if isinstance(limit, int) else None

    def finish(self, spent: Spent, aliases: Collection[str] = (), failure: Error | None = None) -> None:
        """Count the call, unless an `HttpCall` has it. Calls may overlap, so each `HttpCall` stands for only one."""
        recorder, names = running(), [name for name in (self.model, *aliases) if name]
        since = [each for each in recorder.attached(HttpCall)[:] if each.started >= self._started] if recorder else []
        fits = {each: _fit(each, spent, names) for each in since}
        if not any(fits[each] and each.claim() for each in sorted(fits, key=fits.__getitem__, reverse=True)):
            spend(spent._replace(ending=Ending(self._started, failure)))


def _fit(http_call: HttpCall, spent: Spent, names: list[str]) -> int:
    """The counts weigh most, since a model of the user's may know the provider's by another name, or by none."""
    counts = http_call.counts()
    same_output = any(("output", each) in counts for each in output_counts(spent))
    same_counts = same_output and ("input", spent.input_tokens) in counts  # Not with a cache that is counted apart.
    return 2 * same_counts + (any(map(http_call.names, names)) if names else same_output)
