"""The proxy's records are made in a second process, at low priority.

Threads would share the interpreter lock with the event loop: at rate 1, they take nine tenths of its throughput. The
queue, the ledger and the store stay in the first process, so a crash here costs only the jobs in hand.
"""

import multiprocessing
import os
import random
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from time import monotonic
from typing import NamedTuple

from shadowlane.capture.budget import Budget
from shadowlane.capture.inputs import Inputs
from shadowlane.capture.queue import Job
from shadowlane.capture.record_builder import Built, LostError, RecordBuilder
from shadowlane.capture.remote_job import as_job
from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import as_record
from shadowlane.llm.prices import load_list_prices
from shadowlane.running.pauses import HaltReasons, Pause, halt_reasons
from shadowlane.running.spec import RecordSpec
from shadowlane.threads import start_daemon

_NICENESS = 10
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 60.0  # Between starts. It doubles with each process that did not last the longest.
_ASK_AGAIN_SECONDS = 1.0  # About a pause whose end is not known. Only the answer to a job tells of it.


class _Answer(NamedTuple):
    """What the second process sends back for one job."""

    built: Built | LostError
    charges: list[tuple[str, float | None]]
    pauses: list[Pause | None]  # Of each candidate. The processes of one machine share the monotonic clock.


class _Child:
    """The second process, with one pipe for each job that it may have in hand."""

    def __init__(self, spec: RecordSpec, concurrency: int) -> None:
        context = multiprocessing.get_context("spawn")
        near_ends, far_ends = zip(*(context.Pipe() for _ in range(concurrency)), strict=True)
        stop_end, self.stopper = context.Pipe(duplex=False)  # Closing it ends the runs.
        self.process = context.Process(target=_main, args=(spec, far_ends, stop_end), daemon=True)
        self.process.start()
        stop_end.close()
        self.started, self.ended = monotonic(), 0.0  # The latter is when its end was noticed.
        self.pipes: SimpleQueue[Connection] = SimpleQueue()
        for pipe, far_end in zip(near_ends, far_ends, strict=True):
            far_end.close()
            self.pipes.put(pipe)
        with suppress(EOFError, OSError):
            near_ends[0].recv()  # It is ready.

    def usable(self) -> bool:
        """A process that ends closes its pipes first. On a busy machine it counts as alive for long after that."""
        if not (self.ended or self.process.is_alive()):
            self.ended = monotonic()
        return not self.ended

    def ask(self, message: object) -> _Answer:
        pipe = self.pipes.get()
        try:
            pipe.send(message)
            answer: _Answer = pipe.recv()
            return answer
        except (EOFError, OSError):
            self.ended = self.ended or monotonic()
            self.process.kill()
            raise
        finally:
            self.pipes.put(pipe)


class BuilderProcess:
    """A record builder that hands each job to the second process, and starts that again if it ends."""

    def __init__(self, settings: Settings, inputs: Inputs, budget: Budget) -> None:
        self._settings, self._charge = settings, budget.charge
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._child = _Child(settings.spec, settings.concurrency) if settings.sample_rate else None
        self._pauses: list[tuple[float, Pause | None]] = [(0.0, None)] * len(settings.spec.backends)  # With their ends.
        self._resets, self._wait = 0, _FIRST_WAIT

    def build(self, job: Job) -> Built:
        job.loop = None
        try:
            answer = self._living().ask((job, self._resets))
        except (EOFError, OSError) as error:
            advice = (
                "The process that asks the candidate ended. Its work is counted as failed, and it is started again."
            )
            raise LostError("worker_died", advice, type(error).__name__) from None
        for charge in answer.charges:
            self._charge(*charge)
        for at, pause in enumerate(answer.pauses):
            if pause and (until := pause.until or monotonic() + _ASK_AGAIN_SECONDS) > self._pauses[at][0]:
                self._pauses[at] = until, pause
        if isinstance(answer.built, LostError):
            raise answer.built
        return answer.built

    def halt_reasons(self) -> HaltReasons:
        return halt_reasons([pause if monotonic() < until else None for until, pause in self._pauses])

    def reset(self) -> None:
        self._pauses, self._resets = [(0.0, None)] * len(self._pauses), self._resets + 1

    def end_runs(self) -> None:
        self._stopped.set()
        if self._child:
            self._child.stopper.close()

    def stop(self) -> None:
        self._stopped.set()
        if self._child:
            self._child.process.kill()

    def close(self) -> None:
        pass

    def _living(self) -> _Child:
        with self._lock:
            assert self._child
            if not self._child.usable():
                lived = self._child.ended - self._child.started
                wait = _FIRST_WAIT if lived > _LONGEST_WAIT else self._wait
                if not self._stopped.wait(self._child.ended + wait - monotonic()):
                    self._wait = min(2 * wait, _LONGEST_WAIT)
                    self._child = _Child(self._settings.spec, self._settings.concurrency)
                if self._stopped.is_set():
                    self._child.process.kill()
            return self._child


def _main(spec: RecordSpec, pipes: tuple[Connection, ...], stop: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # They reach the whole group, and the drain still needs this.
        signal.signal(number, signal.SIG_IGN)
    load_list_prices()
    with suppress(AttributeError, OSError):
        os.nice(_NICENESS)  # On Linux, only threads that start later inherit this and the next.
        # One thread runs at a time, and handing the interpreter lock from core to core took two fifths of that time.
        os.sched_setaffinity(0, [random.choice(list(os.sched_getaffinity(0)))])
    charges: SimpleQueue[tuple[str, float | None]] = SimpleQueue()
    prepare = as_job if spec.remote else as_record
    builder = RecordBuilder(spec, len(pipes), lambda *charge: charges.put(charge), prepare, Inputs.none())
    resets_done, lock = 0, threading.Lock()

    def answer(job: Job, resets: int) -> _Answer:
        nonlocal resets_done
        if resets > resets_done:
            resets_done = resets
            builder.reset()
        built: Built | LostError
        try:
            built = builder.build(job)
        except LostError as lost:
            built = lost
        except Exception as error:
            kind = type(error).__name__
            built = LostError("internal_error", f"A bug in shadowlane raised {kind}. Please report it.", kind)
        with lock:  # Another record's charge may go along. Only the sum matters.
            spent = [charges.get() for _ in range(charges.qsize())]
        return _Answer(built, spent, builder.pauses())

    def serve(pipe: Connection) -> None:
        with suppress(Exception):
            while True:
                pipe.send(answer(*pipe.recv()))
        os._exit(0)  # Whatever broke the pipe, the first process would wait on it for ever.

    pipes[0].send(None)
    for pipe in pipes:
        start_daemon("worker", serve, pipe)
    stop.poll(None)
    builder.stop()
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(0)
