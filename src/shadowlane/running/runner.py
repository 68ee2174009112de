"""Runs every candidate on one input. Whatever one does, and wherever, the result is a `Run`."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextvars import Context
from pathlib import Path
from random import Random
from typing import Any

from shadowlane.actions.playback import Catalogue, Playback, Recording
from shadowlane.actions.rules import Rules
from shadowlane.actions.tools import Tools
from shadowlane.config import Price
from shadowlane.llm.cost import settle
from shadowlane.llm.proposals import Proposer
from shadowlane.record import Error, Run
from shadowlane.recording.journal import Journal
from shadowlane.recording.recorder import Recorder, current
from shadowlane.recording.snapshot import MAX_BYTES, TooLargeError
from shadowlane.running.backends.base import Attempt, Backend, PrimaryCalls
from shadowlane.running.backends.in_process import InProcessBackend
from shadowlane.running.calling import Outcome
from shadowlane.running.on_loop import CutShortError, OwnLoop
from shadowlane.running.pool import Task
from shadowlane.running.target import AnyTarget, Apart, Asked, Elsewhere, Target


class Runner:
    """Its runs are tasks for a `Pool`."""

    def __init__(
        self,
        targets: Sequence[AnyTarget],
        tools: Tools | None = None,
        store: Path | None = None,
        *,
        rules: Rules | None = None,
        prices: Mapping[str, Price] = {},
        charge: Callable[[str, float | None], None] = lambda candidate, usd: None,
        all_cores: bool = False,
    ) -> None:
        """`charge` is told what each run spent, or None if that cannot be known.

        Sandboxes are kept from `store`, and get `all_cores` where this process has no primary to leave room for.
        """
        self.proposer = Proposer(Catalogue.of(tools) if tools else None, rules)
        self._prices, self._charge = prices, charge
        here = [each for each in targets if not isinstance(each, Elsewhere)]
        self.venues = [_venue(each, self.proposer, store, all_cores) for each in here]
        self._own_loop = OwnLoop()
        self._random = Random()
        self._stopped = False
        if any(target.is_async for target in targets):
            self._own_loop.get()  # A process that is exiting may not be able to start it.

    def runs(
        self,
        given: dict[str, Any],
        loop: asyncio.AbstractEventLoop | None,
        recording: Recording,
        primary: PrimaryCalls | None = None,
    ) -> Task[list[Run]]:
        """Every trial of every candidate."""

        def host() -> asyncio.AbstractEventLoop:
            # The caller's own loop, because an async client shared with another loop breaks the primary's next request.
            return self._own_loop.get() if loop is None or loop.is_closed() else loop

        runs = []
        for venue in self.venues:
            trials = venue.candidate.trials
            for trial in range(trials if trials > 1 and self._random.random() < venue.candidate.trial_rate else 1):
                if trial and venue.rate_limited():
                    break
                recorder = Recorder(in_candidate=True, journal=Journal())
                recorder.playback = Playback(recording, recorder)
                # An empty context, or the candidate would inherit the request's checkpointer and write to it.
                context = Context()
                context.run(current.set, recorder)
                seed = None if "seed" in given else self._random.getrandbits(31)
                attempt = Attempt(given, seed, recorder, context, host, primary, [])
                runs.append((yield from self._run(venue, trial, attempt)))
        return runs

    def forgive(self) -> None:
        for venue in self.venues:
            venue.forgive()

    def stop(self) -> None:
        self._stopped = True
        self._own_loop.stop()
        for venue in self.venues:
            venue.stop()

    def clear_up(self) -> None:
        for venue in self.venues:
            venue.clear_up()

    def _run(self, venue: Backend, trial: int, attempt: Attempt) -> Task[Run]:
        candidate, recorder = venue.candidate, attempt.recorder
        refusal = "The experiment is closed." if self._stopped else venue.stuck() or venue.blocking()
        outcome = Outcome(error=Error("NotRun", refusal)) if refusal else (yield from venue.run(attempt))
        recorder.close()
        if recorder.calls or recorder.http_calls:
            self._charge(candidate.name, settle(recorder, self._prices))
        if outcome.error and outcome.error.message.endswith(" interpreter shutdown"):
            raise CutShortError
        if recorder.size > MAX_BYTES:
            # What it recorded is cut short, and a part of its spend must not pass for the whole.
            outcome = Outcome(error=Error.of(TooLargeError()), seconds=outcome.seconds)
            recorder = Recorder(in_candidate=True, journal=recorder.journal)
        return recorder.run(
            candidate.name,
            outcome.output,
            outcome.error,
            outcome.seconds,
            version=candidate.version,
            control=candidate.control,
            trial=trial,
            seed=attempt.seed if venue.takes_seed else None,
            effects=venue.effects,
            model_calls=list(attempt.model_calls),
        )


def _venue(target: Target | Apart | Asked, proposer: Proposer, store: Path | None, all_cores: bool) -> Backend:
    if isinstance(target, Target):
        return InProcessBackend(target, proposer.catalogue)
    if isinstance(target, Apart):
        from shadowlane.running.sandbox.pool import Children  # It needs the extra.

        return Children(target, proposer.catalogue, store, all_cores=all_cores)
    from shadowlane.running.backends.model import ModelBackend  # Only a Model pays for loading an HTTP library.

    return ModelBackend(target, proposer)
