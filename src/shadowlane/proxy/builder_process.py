"""The proxy's records are made in a second process, at low priority.

Threads would share the interpreter lock with the event loop: at rate 1, they take nine tenths of its throughput. The
queue, the ledger and the store stay in the first process, so a crash here costs only the jobs in hand.
"""

import gc
import multiprocessing
import os
import random
import signal
import threading
import time
from collections import deque
from collections.abc import Collection, Iterable
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import SimpleQueue
from time import monotonic
from typing import NamedTuple, TypeVar

from shadowlane.capture.budget import Budget
from shadowlane.capture.inputs import Inputs
from shadowlane.capture.queue import Job
from shadowlane.capture.record_builder import Built, LostError, RecordBuilder
from shadowlane.capture.remote_job import as_job
from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import Item, as_record
from shadowlane.llm.client import ModelClient
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.prices import load_list_prices
from shadowlane.proxy.connections import DirectConnections
from shadowlane.proxy.run_counts import RunCounts
from shadowlane.running.pauses import HaltReasons, Pause, halt_reasons
from shadowlane.running.pipeline import Finished
from shadowlane.running.spec import RecordSpec
from shadowlane.threads import start_daemon

T = TypeVar("T")

# Each exchange costs both processes time, so a busy proxy makes fewer. Longer rounds than these would have batches
# that hold up the event loop.
_SHORTEST_ROUND, _LONGEST_ROUND, _ROUND_PER_JOB = 0.01, 0.03, 0.001
_DIED = (
    "The process that asks the candidate ended. Its work is counted as failed, and it is started again. "
    "If this repeats, check whether the machine is short of memory."
)
_NICENESS = 10
_OBJECTS_BETWEEN_COLLECTIONS = 20_000  # A round's jobs are freed before so many gather, so few are ever walked.
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 60.0  # Between starts. It doubles with each process that did not last the longest.
_ASK_AGAIN_SECONDS = 1.0  # About a pause whose end is not known. Only the answer to a job tells of it.


class _Answer(NamedTuple):
    """What the second process has finished since it was last asked."""

    built: list[tuple[int, Built | LostError]]  # Each with its job's number.
    charges: list[tuple[str, float | None]]
    pauses: list[Pause | None]  # Of each candidate. The processes of one machine share the monotonic clock.
    runs: list[tuple[str, str | None]]  # Each run's candidate, and the type of its error.


class _Child:
    """The second process. It answers each message on its pipe after a short time, which is called a round."""

    def __init__(self, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        stop_end, self.stopper = context.Pipe(duplex=False)  # Closing it ends the runs.
        arguments = settings.spec, settings.concurrency, settings.daily_budget_usd is not None, far_end, stop_end
        self.process = context.Process(target=_main, args=arguments, daemon=True)
        self.process.start()
        stop_end.close()
        far_end.close()
        self.started, self.ended = monotonic(), 0.0  # The latter is when its end was noticed.
        with suppress(EOFError, OSError):
            self._pipe.recv()  # It is ready.

    def usable(self) -> bool:
        """A process that ends closes its pipes first. On a busy machine it counts as alive for long after that."""
        if not (self.ended or self.process.is_alive()):
            self.ended = monotonic()
        return not self.ended

    def ask(self, message: object) -> _Answer:
        try:
            self._pipe.send(message)
            answer: _Answer = self._pipe.recv()
            return answer
        except Exception:
            self.ended = self.ended or monotonic()
            self.process.kill()
            raise


class BuilderProcess:
    """Hands jobs to the second process, and starts that again if it ends. One thread calls `room` and `exchange`."""

    def __init__(self, settings: Settings, budget: Budget) -> None:
        self._settings, self._budget, self._stopped = settings, budget, threading.Event()
        self._child = _Child(settings) if settings.sample_rate else None
        self._pauses: list[tuple[float, Pause | None]] = [(0.0, None)] * len(settings.spec.backends)  # With their ends.
        self._resets, self._wait, self._finished_last = 0, _FIRST_WAIT, 0
        self.paused_versions: Collection[tuple[str, str | None]] = ()
        self.in_hand: dict[int, Job] = {}
        # With workers, this process cannot know how the runs end.
        self.run_counts = RunCounts(
            [each.candidate.name for each in settings.spec.backends if not settings.spec.remote]
        )

    def start(self) -> None:
        """Start the second process, if a rate of 0 has not needed one so far."""
        if self._child is None:
            self._child = _Child(self._settings)
            if self._stopped.is_set():
                self._child.process.kill()

    def room(self) -> int:
        """How many more jobs it takes. Beside one for each thread, they are as many as it can start in two rounds.

        Under a budget none is sent ahead, since each has to be checked against what the last one cost.
        """
        ahead = 0 if self._budget.check else 2 * self._finished_last
        return max(0, self._settings.concurrency + ahead - len(self.in_hand))

    def exchange(self, jobs: list[Job]) -> list[tuple[Job, Built | LostError]]:
        """Hand over these jobs, and return all that have ended by the end of a round."""
        if not (jobs or self.in_hand):
            return []
        busy = self._child if self.in_hand else None  # If that one has ended, its jobs are lost before another starts.
        for job in jobs:
            job.loop, self.in_hand[id(job)] = None, job
        try:
            message = [(id(job), job) for job in jobs], self._resets, self.paused_versions, self._budget.spent()
            answer = (busy or self._living()).ask(message)
        except Exception as error:
            lost = LostError("worker_died", _DIED, type(error).__name__)
            answer = _Answer([(number, lost) for number in self.in_hand], [], [], [])
        for charge in answer.charges:
            self._budget.charge(*charge)
        for run in answer.runs:
            self.run_counts.add(*run)
        for at, pause in enumerate(answer.pauses):
            if pause and (until := pause.until or monotonic() + _ASK_AGAIN_SECONDS) > self._pauses[at][0]:
                self._pauses[at] = until, pause
        self._finished_last = len(answer.built)
        return [(self.in_hand.pop(number), built) for number, built in answer.built]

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
        assert self._child
        if not self._child.usable():
            lived = self._child.ended - self._child.started
            wait = _FIRST_WAIT if lived > _LONGEST_WAIT else self._wait
            if not self._stopped.wait(self._child.ended + wait - monotonic()):
                self._wait = min(2 * wait, _LONGEST_WAIT)
                self._child.started = self._child.ended = monotonic()  # The next wait counts from here if this fails.
                self._child = _Child(self._settings)
            if self._stopped.is_set():
                self._child.process.kill()
        return self._child


class _Charges:
    """What the second process spends. The budget is in the first, which says in each message whether it is spent."""

    def __init__(self) -> None:
        self._unsent: deque[tuple[str, float | None]] = deque()
        self._changed = threading.Condition()
        self._sent = self._counted = 0
        self._spent: str | None = None

    def add(self, candidate: str, usd: float | None) -> None:
        self._unsent.append((candidate, usd))

    def take(self) -> list[tuple[str, float | None]]:
        with self._changed:
            self._sent += len(taken := _emptied(self._unsent))
        return taken

    def told(self, spent: str | None) -> None:
        with self._changed:
            self._spent, self._counted = spent, self._sent
            self._changed.notify_all()

    def spent(self) -> str | None:
        """As `Budget.spent`. It waits until the first process has counted the charges so far."""
        with self._changed:
            made = self._sent + len(self._unsent)
            self._changed.wait_for(lambda: self._counted >= made)
            return self._spent


def _main(spec: RecordSpec, concurrency: int, capped: bool, pipe: Connection, stop: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # They reach the whole group, and the drain still needs this.
        signal.signal(number, signal.SIG_IGN)
    load_list_prices()
    ModelClient.new_connections = DirectConnections
    with suppress(AttributeError, OSError):
        os.nice(_NICENESS)  # On Linux, only threads that start later inherit this and the next two.
        # One thread runs at a time, and handing the interpreter lock from core to core took two fifths of that time.
        os.sched_setaffinity(0, [random.choice(list(os.sched_getaffinity(0)))])
        # A thread that wakes then waits its turn, and does not interrupt the one that holds that lock.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    charges = _Charges()
    finished: deque[tuple[int, Built | LostError]] = deque()
    waiting: SimpleQueue[tuple[int, Job]] = SimpleQueue()
    runs: deque[tuple[str, str | None]] = deque()

    def prepare(done: Finished, http_calls: Iterable[HttpCall]) -> Item:
        runs.extend((run.name, run.error.type if run.error else None) for run in done.record.candidates)
        return (as_job if spec.remote else as_record)(done, http_calls)

    over_budget = charges.spent if capped else None
    builder = RecordBuilder(spec, concurrency, charges.add, prepare, Inputs.none(), over_budget=over_budget)

    def build(number: int, job: Job) -> None:
        try:
            finished.append((number, builder.build(job)))
        except LostError as lost:
            finished.append((number, lost))
        except Exception as error:
            kind = type(error).__name__
            advice = f"A bug in shadowlane raised {kind}. Please report it."
            finished.append((number, LostError("internal_error", advice, kind)))

    def work() -> None:
        while True:
            build(*waiting.get())

    def exchange() -> None:
        resets_done = 0
        with suppress(Exception):
            while True:
                jobs, resets, builder.paused_versions, spent = pipe.recv()
                charges.told(spent)
                if resets > resets_done:
                    resets_done = resets
                    builder.reset()
                seconds = min(max(_SHORTEST_ROUND, _ROUND_PER_JOB * len(jobs)), _LONGEST_ROUND)
                while jobs:
                    waiting.put(jobs.pop(0))
                time.sleep(seconds)
                pipe.send(_Answer(_emptied(finished), charges.take(), builder.pauses(), _emptied(runs)))
        os._exit(0)  # Whatever broke the pipe, the first process would wait on it for ever.

    for _ in range(concurrency):
        start_daemon("worker", work)
    gc.freeze()  # The collector need not walk the modules and the price list again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    pipe.send(None)
    start_daemon("exchange", exchange)
    stop.poll(None)
    builder.stop()
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(0)


def _emptied(items: deque[T]) -> list[T]:
    return [items.popleft() for _ in range(len(items))]
