"""The proxy's records are made in a second process, at low priority.

Threads would share the interpreter lock with the event loop: at rate 1, they take nine tenths of its throughput. The
queue, the ledger and the store stay in the first process, so a crash here costs only the jobs in hand.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from time import monotonic
from typing import Any, NamedTuple

from shadowlane.capture.queue import Job
from shadowlane.capture.record_builder import Built, Charge, LostError, RecordBuilder
from shadowlane.capture.remote_job import as_job, as_record
from shadowlane.capture.settings import RecordSpec, Settings
from shadowlane.llm.prices import load_list_prices
from shadowlane.running.pool import Pool, Task

_NICENESS = 10
_RESTART_SECONDS = 1.0


class _Answer(NamedTuple):
    made: Built | LostError
    charges: list[tuple[str, float | None]]
    rate_limited: list[str]
    not_before: float  # On the monotonic clock, which the processes of one machine share.


class _Child:
    def __init__(self, recipe: RecordSpec, concurrency: int) -> None:
        context = multiprocessing.get_context("spawn")
        ours, theirs = zip(*(context.Pipe() for _ in range(concurrency)), strict=True)
        self.process = context.Process(target=_main, args=(recipe, theirs), daemon=True)
        self.process.start()
        self.started, self._cut_off = monotonic(), False
        self.lines: SimpleQueue[Connection] = SimpleQueue()
        for line, far_end in zip(ours, theirs, strict=True):
            far_end.close()
            self.lines.put(line)
        with suppress(EOFError, OSError):
            ours[0].recv()  # It is ready.

    def usable(self) -> bool:
        """A process that ends closes its pipes first. On a busy machine it counts as alive for long after that."""
        return not self._cut_off and self.process.is_alive()

    def ask(self, message: object) -> _Answer:
        line = self.lines.get()
        try:
            line.send(message)
            answer: _Answer = line.recv()
            return answer
        except (EOFError, OSError):
            self._cut_off = True
            self.process.kill()
            raise
        finally:
            self.lines.put(line)


class BuilderProcess:
    """Stands in for a `RecordBuilder`."""

    def __init__(self, settings: Settings, charge: Charge) -> None:
        self._settings, self._charge = settings, charge
        self._lock, self._stopped = threading.Lock(), threading.Event()
        self._child = _Child(settings.recipe, settings.concurrency) if settings.sample_rate else None
        self._rate_limited: list[str] = []
        self._not_before, self._forgiven = 0.0, 0

    def make(self, job: Job, wanted: Callable[[], bool]) -> Task[Built | None]:
        yield from ()  # The child keeps the timeouts.
        job.loop = None
        try:
            answer = self._living().ask((job, self._forgiven))
        except (EOFError, OSError) as error:
            advice = (
                "The process that asks the candidate ended. Its work is counted as failed, and it is started again."
            )
            raise LostError("worker_died", advice, type(error).__name__) from None
        for charge in answer.charges:
            self._charge(*charge)
        if answer.rate_limited:
            self._rate_limited, self._not_before = answer.rate_limited, max(self._not_before, answer.not_before)
        if isinstance(answer.made, LostError):
            raise answer.made
        return answer.made

    def troubles(self) -> dict[str | None, list[str]]:
        return {"rate_limited": self._rate_limited if monotonic() < self._not_before else []}

    def forgive(self) -> None:
        self._not_before, self._forgiven = 0.0, self._forgiven + 1

    def stop(self) -> None:
        self._stopped.set()
        if self._child:
            self._child.process.kill()

    def clear_up(self) -> None:
        pass

    def _living(self) -> _Child:
        with self._lock:
            assert self._child
            if not self._child.usable():
                if not self._stopped.wait(self._child.started + _RESTART_SECONDS - monotonic()):
                    self._child = _Child(self._settings.recipe, self._settings.concurrency)
                if self._stopped.is_set():
                    self._child.process.kill()
            return self._child


def _main(recipe: RecordSpec, lines: tuple[Connection, ...]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # They reach the whole group, and the drain still needs this.
        signal.signal(number, signal.SIG_IGN)
    load_list_prices()
    charges: SimpleQueue[tuple[str, float | None]] = SimpleQueue()
    worker = RecordBuilder(
        recipe, None, as_job if recipe.remote else as_record, None, lambda *charge: charges.put(charge)
    )
    free: SimpleQueue[Connection] = SimpleQueue()
    forgiven, lock = [0], threading.Lock()

    def serve(line: Connection) -> Task[None]:
        try:
            job, pardons = line.recv()
            if pardons > forgiven[0]:
                forgiven[0] = pardons
                worker.forgive()
            made: Any
            try:
                made = yield from worker.make(job, lambda: True)
            except LostError as lost:
                made = lost
            except Exception as error:
                kind = type(error).__name__
                made = LostError("internal_error", f"A bug in shadowlane raised {kind}. Please report it.", kind)
            with lock:  # Another record's charge may go along. Only the sum matters.
                spent = [charges.get() for _ in range(charges.qsize())]
            line.send(_Answer(made, spent, worker.troubles()["rate_limited"], worker.not_before))
        except Exception:  # Whatever broke the line, the first process would wait on it for ever.
            os._exit(0)
        free.put(line)

    with suppress(AttributeError, OSError):
        os.nice(_NICENESS)
    lines[0].send(None)
    for line in lines:
        free.put(line)
    Pool(len(lines), lambda: serve(free.get()))
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(0)
