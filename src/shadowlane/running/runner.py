"""Runs candidates in this process. Whatever one does, the result is a `Run`."""

import asyncio
import inspect
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import suppress
from contextvars import Context
from random import Random
from time import perf_counter
from typing import Any, NamedTuple

from shadowlane.actions.playback import Catalogue, Playback, Recording
from shadowlane.actions.tools import Tools
from shadowlane.record import Error, Run
from shadowlane.recording.journal import Journal
from shadowlane.recording.recorder import Recorder, current
from shadowlane.recording.snapshot import MAX_BYTES, Chunks, TooLargeError, snapshot
from shadowlane.running.on_loop import CutShortError, Guest, OwnLoop
from shadowlane.running.pool import Task
from shadowlane.running.strikes import RULE, Strikes
from shadowlane.running.target import Target

MAX_STUCK_THREADS = 16  # For each candidate. Python cannot kill a thread.


class Outcome(NamedTuple):
    output: Any = None
    error: Error | None = None
    seconds: float | None = None
    unfinished: Any = None  # An awaitable or an async stream, which needs a loop.


class Runner:
    """Its runs are tasks for a `Pool`."""

    def __init__(self, targets: Sequence[Target], tools: Tools | None = None) -> None:
        self._targets = targets
        self._catalogue = Catalogue.of(tools) if tools else None
        self._stuck: defaultdict[Target, set[threading.Thread]] = defaultdict(set)
        self._strikes = {target: Strikes() for target in targets}
        self._own_loop = OwnLoop()
        self._random = Random()
        self._stopped = False
        if any(target.is_async for target in targets):
            self._own_loop.get()  # A process that is exiting may not be able to start it.

    def runs(
        self, given: dict[str, Any], loop: asyncio.AbstractEventLoop | None, recording: Recording
    ) -> Task[list[Run]]:
        """Every trial of every candidate on one input."""
        runs = []
        for target in self._targets:
            candidate = target.candidate
            for trial in range(candidate.trials if self._random.random() < candidate.trial_rate else 1):
                seed = self._random.getrandbits(31) if "seed" in target.names and "seed" not in given else None
                recorder = Recorder(in_candidate=True, journal=Journal())
                recorder.playback = Playback(recording, recorder)
                outcome = self._refusal(target) or (yield from self._attempt(target, given, seed, recorder, loop))
                recorder.open = False
                if outcome.error and outcome.error.message.endswith(" interpreter shutdown"):
                    raise CutShortError
                if recorder.size > MAX_BYTES:
                    # What it recorded is cut short, and a part of its spend must not pass for the whole.
                    outcome = Outcome(error=Error.of(TooLargeError()), seconds=outcome.seconds)
                    recorder = Recorder(in_candidate=True, journal=recorder.journal)
                labels = {"version": candidate.version, "control": candidate.control, "trial": trial, "seed": seed}
                runs.append(recorder.run(candidate.name, outcome.output, outcome.error, outcome.seconds, **labels))
        return runs

    def paused(self) -> list[str]:
        """A message for each candidate that was paused for blocking the loop."""
        return [
            f"The candidate {target.candidate.name!r} is paused: it blocked the event loop {RULE}. "
            "Make it a plain def, which runs in a thread, or move the blocking call into asyncio.to_thread."
            for target, strikes in self._strikes.items()
            if strikes.out
        ]

    def stuck(self) -> list[str]:
        """A message for each candidate that is not run because too many of its threads have not returned."""
        return [
            f"The candidate {target.candidate.name!r} has {MAX_STUCK_THREADS} threads stuck past its timeout, and its "
            "runs fail as NotRun until some return. Give its clients a timeout of their own."
            for target in self._targets
            if self._is_stuck(target)
        ]

    def forgive(self) -> None:
        for strikes in self._strikes.values():
            strikes.clear()

    def stop(self) -> None:
        self._stopped = True
        self._own_loop.stop()

    def _is_stuck(self, target: Target) -> bool:
        stuck = self._stuck[target]
        stuck.difference_update([thread for thread in stuck.copy() if not thread.is_alive()])
        return len(stuck) >= MAX_STUCK_THREADS

    def _refusal(self, target: Target) -> Outcome | None:
        if self._is_stuck(target):
            return Outcome(error=Error("NotRun", "Too many earlier runs have timed out and still not returned."))
        if self._strikes[target].out:
            return Outcome(error=Error("NotRun", "The candidate is paused for blocking the event loop."))
        return Outcome(error=Error("NotRun", "The experiment is closed.")) if self._stopped else None

    def _attempt(
        self,
        target: Target,
        given: dict[str, Any],
        seed: int | None,
        recorder: Recorder,
        loop: asyncio.AbstractEventLoop | None,
    ) -> Task[Outcome]:
        # An empty context, or the candidate would inherit the request's checkpointer and write to it.
        context = Context()
        context.run(current.set, recorder)
        timeout, started = target.candidate.timeout, perf_counter()
        more: dict[str, Any] = {} if seed is None else {"seed": seed}
        if self._catalogue and ("tools" in target.names or target.takes_any):
            more["tools"] = recorder.playback.toolbox(self._catalogue)
        thread = threading.current_thread()
        outcome: Outcome | None = yield lambda: context.run(_call, target, given, more, recorder), timeout
        if outcome is None:
            self._stuck[target].add(thread)
        elif outcome.unfinished is None and perf_counter() - started > timeout:
            outcome = None
        if outcome and (unfinished := outcome.unfinished) is not None:
            # The caller's own loop, because an async client shared with another loop breaks the primary's next request.
            host = self._own_loop.get() if loop is None or loop.is_closed() else loop
            guest = Guest(_finish(unfinished, outcome.seconds or 0.0), context, self._strikes[target])
            try:
                outcome = guest.visit(host, timeout - (perf_counter() - started), lambda: not self._stopped)
            finally:
                self._stuck[target].update(guest.executor.threads.copy())
                if inspect.iscoroutine(unfinished) and inspect.getcoroutinestate(unfinished) == "CORO_CREATED":
                    with suppress(Exception):
                        unfinished.close()
        return outcome or Outcome(
            error=Error("TimeoutError", f"The candidate did not finish within {timeout:g} s."),
            seconds=perf_counter() - started,
        )


def _call(target: Target, given: dict[str, Any], more: dict[str, Any], recorder: Recorder) -> Outcome:
    started = perf_counter()
    try:
        arguments = target.arguments(given) | more
        started = perf_counter()
        result = target.function(**arguments)
        if inspect.isawaitable(result) or isinstance(result, AsyncIterator):
            return Outcome(seconds=perf_counter() - started, unfinished=result)
        if isinstance(result, Iterator):
            chunks = Chunks()
            for chunk in result:
                if not recorder.open:
                    break
                chunks.add(chunk)
            result = chunks.value()
        seconds = perf_counter() - started
        return Outcome(snapshot(result)[0], seconds=seconds)
    except BaseException as error:
        return Outcome(error=Error.of(error), seconds=perf_counter() - started)


async def _finish(result: Any, spent: float) -> Outcome:
    started = perf_counter() - spent
    task = asyncio.current_task()
    try:
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, AsyncIterator):
            chunks = Chunks()
            async for chunk in result:
                chunks.add(chunk)
            result = chunks.value()
        seconds = perf_counter() - started
        return Outcome(snapshot(result)[0], seconds=seconds)
    except BaseException as error:
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        return Outcome(error=Error.of(error), seconds=perf_counter() - started)
