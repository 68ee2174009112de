"""The backend for a function in this process."""

import inspect
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any

from shadowlane import green
from shadowlane.recording import strays
from shadowlane.running import calling
from shadowlane.running.attempt import Attempt
from shadowlane.running.backends.base import Backend
from shadowlane.running.calling import CutShortError, Outcome
from shadowlane.running.candidate import Candidate
from shadowlane.running.function import CandidateFunction, Parameters, PrimarySignature
from shadowlane.running.on_loop import LoopRun
from shadowlane.running.pauses import Pause
from shadowlane.running.slowness import RULE, SlownessBreaker
from shadowlane.running.versions import source_version


class InProcessBackend(Backend):
    """Calls the candidate in a thread. What it leaves to await runs as a task on an event loop."""

    def __init__(self, candidate: Candidate) -> None:
        super().__init__(candidate)
        self.function = CandidateFunction(candidate.name, candidate.target)
        self.versions = [
            candidate.version or source_version(candidate.target, self.function.function, candidate._given_in)
        ]
        self.is_async, self.takes_seed = self.function.is_async, "seed" in self.function.parameters.names

    def may_take(self, parameter: str) -> bool:
        return self.function.parameters.may_take(parameter)

    def parameters(self) -> Parameters:
        return self.function.parameters

    def fit(self, signature: PrimarySignature) -> None:
        self.function.fit(signature)

    def reset(self) -> None:
        self._breaker = SlownessBreaker()

    def pause(self) -> Pause | None:
        if green.is_on() and not self._resources.all_cores:
            return Pause(
                "green_threads",
                f"The candidate {self.candidate.name!r} is paused: under gevent it would either block every request or "
                "break the sockets that it shares with them. Leave out allow_unverified=True, or use workers.",
            )
        if self._resources.all_cores or not self._breaker.tripped:
            return super().pause()
        return Pause(
            "blocking_candidate",
            f"The candidate {self.candidate.name!r} is paused: it blocked the event loop {RULE}. "
            "Make it a plain def, which runs in a thread, or move the blocking call into asyncio.to_thread.",
        )

    def run(self, attempt: Attempt) -> Outcome:
        seed, recorder, context = attempt.seed, attempt.recorder, attempt.context
        more: dict[str, Any] = {"seed": seed} if self.takes_seed and seed is not None else {}
        if (catalogue := self._resources.proposer.catalogue) and self.may_take("tools"):
            more["tools"] = recorder.toolbox(catalogue)
        started, recorder.strays_before = perf_counter(), strays.count
        outcome = self._within_timeout(partial(context.run, calling.call, self.function, attempt.given, more, recorder))
        if outcome and (unfinished := outcome.unfinished) is not None:
            task = LoopRun(calling.finish(unfinished, outcome.seconds or 0.0), context, self._breaker)
            left = self.candidate.timeout - (perf_counter() - started)
            try:
                outcome = task.wait(attempt.loop(), left, lambda: not self._stopped.is_set())
            except CutShortError:
                outcome = Outcome(lost="cut_short")
            finally:
                self._stuck.update(task.executor.threads.copy())
                if inspect.iscoroutine(unfinished) and inspect.getcoroutinestate(unfinished) == "CORO_CREATED":
                    with suppress(Exception):
                        unfinished.close()
        return outcome or self._late(started)
