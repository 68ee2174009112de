"""Runs every candidate on one input. Whatever it does, and wherever, the result is a `Run` or a counted loss."""

import asyncio
from collections.abc import Collection
from contextvars import Context
from copy import copy
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from shadowlane.actions.playback import Catalogue, Playback, Recording
from shadowlane.actions.rules import Rules
from shadowlane.llm.cost import settle
from shadowlane.llm.proposals import Proposer
from shadowlane.record import Error, Run
from shadowlane.recording.journal import Journal
from shadowlane.recording.log import OnceLog
from shadowlane.recording.recorder import Recorder, current, last_failure
from shadowlane.recording.snapshot import MAX_BYTES, TooLargeError, joined
from shadowlane.running.attempt import Attempt, Charge, OverBudget, PrimaryCalls, Resources
from shadowlane.running.backends.base import Backend
from shadowlane.running.calling import CandidateRecorder, Outcome
from shadowlane.running.failures import FailureWatch
from shadowlane.running.on_loop import OwnLoop
from shadowlane.running.output import OutputError, Outputs
from shadowlane.running.pauses import HaltReasons, Pause, by_watch, halt_reasons, is_intended
from shadowlane.running.spec import RecordSpec
from shadowlane.running.timed_redact import TimedRedact
from shadowlane.threads import CallThreads


class Request(NamedTuple):
    """What the candidates are given of one request."""

    arguments: dict[str, Any]
    recording: Recording  # The primary's tool calls, for playback.
    primary: PrimaryCalls | None = None
    loop: asyncio.AbstractEventLoop | None = None  # The one that the primary ran on.
    mapped: bool = False  # The primary's output went through `output=`, so theirs must.


class Runs(NamedTuple):
    """What came of one request."""

    made: list[Run]
    lost: list[str]  # The ledger's reason for each run that was not made, through no fault of its candidate's.


class Runner:
    """The backends of one experiment, started in this process. Up to `concurrency` threads may call `runs` at once."""

    keeps_unfinished: Collection[str] = ()  # If every run is lost for such reasons, the record is still stored.
    paused_versions: Collection[tuple[str, str | None]] = ()  # The names and versions that `watch` has paused.

    def __init__(
        self,
        spec: RecordSpec,
        concurrency: int,
        charge: Charge = lambda candidate, usd: None,
        *,
        over_budget: OverBudget | None = None,
        store: Path | None = None,
        all_cores: bool = False,
    ) -> None:
        self.spec, self._charge, self._over_budget = spec, charge, over_budget
        self.proposer = Proposer(Catalogue.of(spec.tools) if spec.tools else None, Rules(spec.rules))
        # Copies, so that a forked child never drops, and so closes, the pipes and sockets that it has inherited.
        self.backends = [] if spec.remote else list(map(copy, spec.backends))
        self._threads = CallThreads(concurrency if self.backends else 0)
        log = OnceLog(f"{spec.experiment}: ")
        resources = Resources(self._threads, self.proposer, store, all_cores, log, spec.prices, charge, over_budget)
        for backend in self.backends:
            backend.start(resources)
        self._failures = {each.candidate.name: FailureWatch(each.candidate.name, log) for each in self.backends}
        self._timed = TimedRedact(spec.redact, concurrency)
        self.redact = self._timed.redact
        self.outputs, self._log = Outputs(spec.output, concurrency, log), log
        self._own_loop = OwnLoop()
        self._random = Random()
        self._stopped = False
        if any(backend.is_async for backend in self.backends):
            self._own_loop.get()  # A process that is exiting may not be able to start it.

    def runs(self, request: Request) -> Runs:
        """Every trial of every candidate. After `stop`, those that have not ended are lost."""
        runs = Runs([], [])
        for backend in self.backends:
            trials = backend.candidate.trials
            trials = trials if trials > 1 and self._random.random() < backend.candidate.trial_rate else 1
            for trial in range(trials):
                run = self._run_unless_paused(backend, trial, request)
                if isinstance(run, str):  # Its later trials go with it, so that a record's trials have no gap.
                    # A pause by `watch` counts once for each record that lacks the candidate.
                    runs.lost.extend([run] * (trial == 0 if is_intended(run) else trials - trial))
                    break
                runs.made.append(run)
        runs.lost.sort(key=is_intended)
        return runs

    def pauses(self) -> list[Pause | None]:
        return list(map(self._pause, self.backends))

    def halt_reasons(self) -> HaltReasons:
        found = halt_reasons(self.pauses())
        for reason, notes in self._timed.halt_reasons().items():
            found.setdefault(reason, []).extend(notes)
        return found

    def reset(self) -> None:
        """End the pauses that the backends have taken by themselves."""
        for backend in self.backends:
            backend.reset()

    def stop(self) -> None:
        """Tell the runs in progress to end, without waiting for them."""
        self._stopped = True
        self._own_loop.stop()
        self._threads.stop()
        for backend in self.backends:
            backend.stop()

    def close(self) -> None:
        """Stop, and release processes and connections. It may wait."""
        if not self._stopped:
            self.stop()
        self._timed.stop()
        self.outputs.stop()
        for backend in self.backends:
            backend.close()

    def _pause(self, backend: Backend) -> Pause | None:
        name = backend.candidate.name
        return by_watch(name) if (name, backend.version) in self.paused_versions else backend.pause()

    def _run_unless_paused(self, backend: Backend, trial: int, request: Request) -> Run | str:
        if not self._stopped:
            if self._over_budget and self._over_budget():
                return "over_budget"
            run = pause.reason if (pause := self._pause(backend)) else self._run(backend, trial, request)
            if not self._stopped:  # Otherwise the stop may be what ended it.
                return run
        pause = self._pause(backend)
        return pause.reason if pause and is_intended(pause.reason) else "drain_timeout"

    def _attempt(self, request: Request) -> Attempt:
        def loop() -> asyncio.AbstractEventLoop:
            # The caller's own loop, because an async client shared with another loop breaks the primary's next request.
            return self._own_loop.get() if request.loop is None or request.loop.is_closed() else request.loop

        recorder = CandidateRecorder(journal=Journal())
        recorder.toolbox = Playback(request.recording, recorder).toolbox
        # An empty context, or the candidate would inherit the request's checkpointer and write to it.
        context = Context()
        context.run(current.set, recorder)
        seed = None if "seed" in request.arguments else self._random.getrandbits(31)
        return Attempt(request.arguments, seed, recorder, context, loop, request.primary, [])

    def _run(self, backend: Backend, trial: int, request: Request) -> Run | str:
        """The run, or the ledger's reason why there is none."""
        attempt = self._attempt(request)
        recorder: Recorder = attempt.recorder
        candidate, outcome = backend.candidate, backend.run(attempt)
        recorder.close()
        if recorder.calls or recorder.attachments or recorder.missed_calls:
            usd = settle(recorder, self.spec.prices)
            self._charge(candidate.name, None if usd is None else usd - attempt.recorder.charged)
        caught = last_failure(list(recorder.calls))  # The candidate's code may have caught its last call's error.
        lost, failures = outcome.lost, self._failures[candidate.name]
        if not lost and (outcome.http_status == 429 or (caught and caught.type == "HTTP429")):
            lost = "rate_limited"
        elif not (lost or attempt.model_calls) and (refusal := failures.refused_key(caught, attempt.primary)):
            lost, backend.last_refusal = "wrong_set_up", refusal  # A `Model`, which has calls, decides that itself.
        if lost and not recorder.journal_now().stopped:  # A run that playback has stopped was over before that.
            return lost
        version = outcome.version or backend.version
        if recorder.size > MAX_BYTES:
            # What it recorded is incomplete, and a part of its spend must not pass for the whole.
            outcome = Outcome(error=Error.of(TooLargeError()), seconds=outcome.seconds)
            recorder = CandidateRecorder(journal=recorder.journal)
        run = recorder.run(
            candidate.name,
            joined(outcome.output) if outcome.streamed else outcome.output,
            outcome.error,
            outcome.seconds,
            version=version,
            control=candidate.control,
            trial=trial,
            seed=attempt.seed if backend.takes_seed else None,
            effects=backend.effects,
            model_calls=list(attempt.model_calls),
        )
        if not self._stopped:
            failures.note(run.error, outcome.http_status)
        try:
            return self.outputs.given_to(run, outcome.output, streamed=outcome.streamed, mapped=request.mapped)
        except OutputError as error:
            self._log.once(str(error))
            return "output_error"
