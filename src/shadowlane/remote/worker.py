"""From a job's number to its stored record."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, Queue, SimpleQueue

import sqlalchemy as sa

from shadowlane.actions.playback import Recording
from shadowlane.capture.controls import Controls
from shadowlane.capture.remote_job import stored_calls, unpack
from shadowlane.capture.settings import Settings
from shadowlane.errors import LockedOutError, ShadowlaneError
from shadowlane.privacy.applying import RedactionError
from shadowlane.recording.log import OnceLog
from shadowlane.running.attempt import UnavailableError
from shadowlane.running.pipeline import NoRunError, run_pipeline
from shadowlane.running.runner import Request, Runner
from shadowlane.store import jobs
from shadowlane.store.ledgers import note_workers_pause
from shadowlane.store.process import REFRESH_SECONDS
from shadowlane.store.redaction import is_marked
from shadowlane.store.rows import to_row
from shadowlane.store.sql import SqlStore, insert_rows
from shadowlane.threads import start_daemon

MAX_ATTEMPTS = 3
STOPPED_BY_BUG = "The worker has stopped on the error that is logged above. Its jobs go to other workers."
_GATHER_SECONDS = 0.003  # A transaction costs about the same for one job as for ten.


class Worker:
    """The jobs that this process has taken. One thread talks to the store, and the others run the pipeline."""

    def __init__(self, sql: SqlStore, settings: Settings, quit: Callable[[str], None]) -> None:
        """`quit` is called, from any thread, if this worker is of no use and should leave its jobs to others."""
        self._sql, self._sink, self._quit = sql, settings.sink, quit
        self._controls = Controls(settings, on_resume=lambda: self._runner.reset())
        spec, budget = settings.spec, self._controls.budget
        self._runner: Runner = Runner(
            spec, settings.concurrency, budget.charge, over_budget=budget.check, all_cores=True
        )
        self._log = OnceLog(f"{settings.spec.experiment}: ")
        self._in_hand: dict[int, Future[None]] = {}
        # A job to load, or its result. Not a SimpleQueue, whose timed wait can last for ever.
        self._inbox: Queue[tuple[int, jobs.Processed | str | None]] = Queue()
        self._loaded: SimpleQueue[tuple[int, bytes]] = SimpleQueue()
        self._last_tries: set[int] = set()
        self._one_last_try = threading.Lock()
        self._stopped, self._is_first_tick = threading.Event(), True
        for _ in range(settings.concurrency):
            start_daemon("worker", self._run_jobs)
        self._store_writer = start_daemon("store-writer", self._serve)

    @property
    def jobs_in_hand(self) -> int:
        return len(self._in_hand)

    def take(self, key: int, deaths: int) -> Future[None]:
        """Done when the job has ended in the database. `deaths` is how many workers have gone silent with it."""
        if (done := self._in_hand.setdefault(key, fresh := Future[None]())) is fresh:
            done.set_running_or_notify_cancel()  # The work goes on if whoever waits for it gives up.
            if deaths >= MAX_ATTEMPTS - 1:
                self._last_tries.add(key)
            self._inbox.put((key, None))
        return done

    def close(self) -> None:
        self._stopped.set()
        self._runner.stop()
        self._store_writer.join(2 * REFRESH_SECONDS)
        self._runner.close()

    def _serve(self) -> None:
        waiting: dict[int, jobs.Processed | str | None] = {}
        next_tick = 0.0
        while not self._stopped.is_set():
            with suppress(Empty):
                waiting.update([self._inbox.get(timeout=0 if waiting else REFRESH_SECONDS)])
                time.sleep(_GATHER_SECONDS)
            waiting.update(self._inbox.get() for _ in range(self._inbox.qsize()))
            try:
                if time.monotonic() >= next_tick:
                    self._tick()
                    next_tick = time.monotonic() + REFRESH_SECONDS
                if waiting:
                    self._load_and_store(waiting)
                    waiting = {}
            except LockedOutError as error:
                self._quit(str(error))
                return
            except ShadowlaneError as error:
                self._log.once(f"Jobs wait until the store works again. {error}", logging.ERROR)
                self._stopped.wait(REFRESH_SECONDS)
            except Exception as error:
                self._log.bug(error)
                self._quit(STOPPED_BY_BUG)
                return
        with suppress(ShadowlaneError):
            self._tick()

    def _tick(self) -> None:
        self._controls.refresh()
        self._runner.paused_versions = self._controls.paused_versions
        self._sink.tidy()
        fault = " ".join(self._paused_for("wrong_set_up")) or None
        if fault or self._is_first_tick:  # A worker that starts may have another set-up.
            if fault:
                self._log.once(fault)
            self._sql.database.write(
                partial(note_workers_pause, experiment=self._runner.spec.experiment, message=fault)
            )
            self._is_first_tick = False

    def _load_and_store(self, waiting: dict[int, jobs.Processed | str | None]) -> None:
        """One transaction for all that has come in. It can be repeated, since a job ends only once."""
        results = {key: result for key, result in waiting.items() if result is not None}
        wanted = [key for key in waiting if key not in results]

        def work(connection: sa.Connection) -> dict[int, bytes]:
            if results:
                rows = jobs.end(connection, self._admitted(connection, results))
                insert_rows(connection, rows, experiments_exist=True, captured=True)
            return jobs.payloads(connection, wanted) if wanted else {}

        payloads = self._sql.database.write(work) if results else self._sql.database.read(work)
        for key in waiting:
            if key in results:
                self._last_tries.discard(key)
                self._in_hand.pop(key).set_result(None)
            elif key in payloads:
                self._loaded.put((key, payloads[key]))
            else:  # It was erased while it was handed out, and counted then.
                self._inbox.put((key, "forgotten"))

    def _admitted(
        self, connection: sa.Connection, results: dict[int, jobs.Processed | str]
    ) -> dict[int, jobs.Processed | str]:
        """Redaction may have been turned on while these jobs ran."""
        spec = self._runner.spec
        if spec.redact is not None or not is_marked(connection, spec.experiment):
            return results
        return {key: result if isinstance(result, str) else "unredacted" for key, result in results.items()}

    def _run_jobs(self) -> None:
        while True:
            self._run_job(*self._loaded.get())

    def _run_job(self, key: int, payload: bytes) -> None:
        result: jobs.Processed | str
        try:
            result = self._work(payload) if self._may_start(key) else "worker_died"
        except LockedOutError as error:
            self._quit(str(error))
            return
        except UnavailableError:
            self._quit(" ".join(self._paused_for("sandbox_unavailable")))
            return
        except ShadowlaneError as error:
            self._log.once(str(error))
            result = "redact_error" if isinstance(error, RedactionError) else "store_error"
        except Exception as error:
            if not self._stopped.is_set():
                self._log.bug(error)
            result = "internal_error"
        if not self._stopped.is_set():  # Or the runs were cut short, and the job is another worker's.
            self._inbox.put((key, result))

    def _may_start(self, key: int) -> bool:
        """Last tries take turns, so that a job which kills workers does not take those along that were beside it."""
        if key not in self._last_tries:
            return True
        self._one_last_try.acquire()
        self._in_hand[key].add_done_callback(lambda _: self._one_last_try.release())
        return self._sql.database.write(partial(jobs.begin_last_try, key=key))

    def _work(self, payload: bytes) -> jobs.Processed | str:
        """The job's record, or the ledger's reason why there is none."""
        while self._paused_for("rate_limited") and not self._stopped.wait(0.1):
            pass  # The backlog can wait, which a queue in a service cannot.
        if self._controls.paused:
            return "paused"
        if refusal := self._controls.unredacted:
            self._log.once(refusal)
            return "unredacted"
        if spent := self._controls.budget.spent():
            self._log.once(spent)
            return "over_budget"
        for message in self._paused_for("stuck_threads"):
            self._log.once(message)
        job = unpack(jobs.opened(self._sql.database.encryption, payload))
        record, primary = job.record, stored_calls(job.record, job.addresses) if self._runner.spec.models else None
        if primary and not primary.can_be_asked:
            advice = "Have redact= change only the texts in a model call, and keep its structure."
            raise RedactionError(f"A job has failed, because its redacted model call cannot be sent. {advice}", "")
        recording = Recording(record.primary.steps, record.facts, redacted=job.redacted)
        try:
            finished = run_pipeline(self._runner, record, Request(record.input, recording, primary))
        except NoRunError as error:
            _check_sandboxes(error.reasons)
            return error.reasons[0]
        _check_sandboxes(finished.lost_runs)
        record = record.replace(primary=finished.record.primary, candidates=finished.record.candidates)
        return jobs.Processed(to_row(record), finished.lost_runs)

    def _paused_for(self, reason: str) -> list[str]:
        """The messages of the candidates that are paused for this reason."""
        return [pause.message for pause in self._runner.pauses() if pause and pause.reason == reason]


def _check_sandboxes(lost: list[str]) -> None:
    """A sandbox that cannot start here costs no run, since the job can go back for another worker."""
    if "sandbox_unavailable" in lost:
        raise UnavailableError
