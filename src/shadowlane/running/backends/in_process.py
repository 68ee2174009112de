"""A candidate in this process: in a worker's thread, or as a task on an event loop."""

import inspect
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any

from shadowlane.actions.playback import Catalogue
from shadowlane.running import calling
from shadowlane.running.backends.base import Attempt, Backend
from shadowlane.running.calling import Outcome
from shadowlane.running.on_loop import LoopRun
from shadowlane.running.pool import Task
from shadowlane.running.slowness import RULE, SlownessBreaker
from shadowlane.running.target import Target


class InProcessBackend(Backend):
    def __init__(self, target: Target, catalogue: Catalogue | None) -> None:
        super().__init__(target.candidate)
        self._target, self._catalogue = target, catalogue
        self._strikes = SlownessBreaker()
        self.takes_seed = "seed" in target.names

    def forgive(self) -> None:
        self._strikes.clear()

    def blocking(self) -> str | None:
        if not self._strikes.out:
            return None
        return (
            f"The candidate {self.candidate.name!r} is paused: it blocked the event loop {RULE}. "
            "Make it a plain def, which runs in a thread, or move the blocking call into asyncio.to_thread."
        )

    def run(self, attempt: Attempt) -> Task[Outcome]:
        seed, recorder, context = attempt.seed, attempt.recorder, attempt.context
        more: dict[str, Any] = {"seed": seed} if self.takes_seed and seed is not None else {}
        if self._catalogue and self._target.takes_tools:
            more["tools"] = recorder.playback.toolbox(self._catalogue)
        started = perf_counter()
        outcome = yield from self._within_timeout(
            partial(context.run, calling.call, self._target, attempt.given, more, recorder)
        )
        if outcome and (unfinished := outcome.unfinished) is not None:
            visitor = LoopRun(calling.finish(unfinished, outcome.seconds or 0.0), context, self._strikes)
            left = self.candidate.timeout - (perf_counter() - started)
            try:
                outcome = visitor.visit(attempt.loop(), left, lambda: not self._stopped.is_set())
            finally:
                self._stuck.update(visitor.executor.threads.copy())
                if inspect.iscoroutine(unfinished) and inspect.getcoroutinestate(unfinished) == "CORO_CREATED":
                    with suppress(Exception):
                        unfinished.close()
        return outcome or self._late(started)
