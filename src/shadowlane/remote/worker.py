"""From a job's number to its stored record. One thread talks to the store, and a pool runs the candidates."""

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
from shadowlane.actions.redacted import marked
from shadowlane.actions.rules import Rules
from shadowlane.capture.budget import Budget
from shadowlane.capture.remote_job import unpack
from shadowlane.capture.retention import Retention
from shadowlane.capture.settings import RecordSpec
from shadowlane.errors import LockedOutError, ShadowlaneError
from shadowlane.llm.scrubbing import scrubbed
from shadowlane.privacy.applying import RedactionError, identity_of, redacted
from shadowlane.record import new_id
from shadowlane.recording.log import OnceLog
from shadowlane.running.backends.base import UnavailableError
from shadowlane.running.pool import Pool, Task
from shadowlane.running.runner import Runner
from shadowlane.store import jobs
from shadowlane.store.rows import Row, to_row
from shadowlane.store.spend import sync_spend
from shadowlane.store.sql import SqlStore, insert_rows

MAX_ATTEMPTS = 3
_TICK_SECONDS = 0.5
_GATHER_SECONDS = 0.003  # A transaction costs about the same for one job as for ten.


class Worker:
    def __init__(
        self,
        sql: SqlStore,
        recipe: RecordSpec,
        concurrency: int,
        budget: Budget,
        upkeep: Retention,
        quit: Callable[[str], None],
    ) -> None:
        """`quit` is called, from any thread, if this worker is of no use and should leave its jobs to others."""
        self._sql, self._recipe, self._budget, self._upkeep, self._quit = sql, recipe, budget, upkeep, quit
        rules = Rules(recipe.rules)
        self._runner = Runner(
            recipe.targets, recipe.tools, rules=rules, prices=recipe.prices, charge=budget.charge, all_cores=True
        )
        self._id, self._log = new_id(), OnceLog(f"{recipe.experiment}: ")
        self._in_hand: dict[int, Future[None]] = {}
        # A job to load, or its result. Not a SimpleQueue, whose timed wait can last for ever.
        self._inbox: Queue[tuple[int, Row | str | None]] = Queue()
        self._tasks: SimpleQueue[Task[None]] = SimpleQueue()
        self._suspects: set[int] = set()
        self._one_suspect = threading.Lock()
        self._paused, self._stopped = False, threading.Event()
        self._pool = Pool(concurrency, self._tasks.get)
        self._clerk = threading.Thread(target=self._serve, name="shadowlane-keeper", daemon=True)
        self._clerk.start()

    def take(self, key: int, deaths: int) -> Future[None]:
        """Done when the job has ended in the database. `deaths` is how many workers have gone silent with it."""
        if (done := self._in_hand.setdefault(key, fresh := Future[None]())) is fresh:
            done.set_running_or_notify_cancel()  # The work goes on if whoever waits for it gives up.
            if deaths >= MAX_ATTEMPTS - 1:
                self._suspects.add(key)
            self._inbox.put((key, None))
        return done

    def close(self) -> None:
        self._stopped.set()
        self._runner.stop()
        self._pool.stop()
        self._clerk.join(2 * _TICK_SECONDS)
        self._runner.clear_up()

    def _serve(self) -> None:
        waiting: dict[int, Row | str | None] = {}
        next_tick = 0.0
        while not self._stopped.is_set():
            with suppress(Empty):
                waiting.update([self._inbox.get(timeout=0 if waiting else _TICK_SECONDS)])
                time.sleep(_GATHER_SECONDS)
            waiting.update(self._inbox.get() for _ in range(self._inbox.qsize()))
            try:
                if time.monotonic() >= next_tick:
                    self._tick()
                    next_tick = time.monotonic() + _TICK_SECONDS
                if waiting:
                    self._exchange(waiting)
                    waiting = {}
            except LockedOutError as error:
                self._quit(str(error))
                return
            except ShadowlaneError as error:
                self._log.once(f"Jobs wait for as long as the store fails. {error}", logging.ERROR)
                self._stopped.wait(_TICK_SECONDS)
            except Exception as error:
                self._log.bug(error)
                self._quit("The worker cannot go on.")
                return
        with suppress(ShadowlaneError):
            self._tick()

    def _tick(self) -> None:
        experiment = self._recipe.experiment
        self._budget.share(partial(sync_spend, self._sql, experiment, self._id))
        was_paused, self._paused = self._paused, self._sql.paused(experiment)
        if was_paused and not self._paused:
            self._runner.forgive()
            self._budget.forgive()
        self._upkeep.step()

    def _exchange(self, waiting: dict[int, Row | str | None]) -> None:
        """One transaction for all that has come in. It can be repeated, since a job ends only once."""
        results = {key: result for key, result in waiting.items() if result is not None}
        wanted = [key for key in waiting if key not in results]

        def work(connection: sa.Connection) -> dict[int, bytes]:
            if results:
                insert_rows(connection, jobs.end(connection, results))
            return jobs.payloads(connection, wanted) if wanted else {}

        payloads = self._sql.database.write(work) if results else self._sql.database.read(work)
        for key in waiting:
            if key in payloads:
                self._tasks.put(self._settle(key, payloads[key]))
            else:
                self._suspects.discard(key)
                self._in_hand.pop(key).set_result(None)

    def _settle(self, key: int, payload: bytes) -> Task[None]:
        result: Row | str
        try:
            result = (yield from self._work(payload)) if self._may_start(key) else "worker_died"
        except LockedOutError as error:
            self._quit(str(error))
            return
        except UnavailableError:
            self._quit(" ".join(filter(None, (venue.unavailable() for venue in self._runner.venues))))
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
        if key not in self._suspects:
            return True
        self._one_suspect.acquire()
        self._in_hand[key].add_done_callback(lambda _: self._one_suspect.release())
        return self._sql.database.write(partial(jobs.begin_last_try, key=key))

    def _work(self, payload: bytes) -> Task[Row | str]:
        venues, redact = self._runner.venues, self._recipe.redact
        while any(venue.rate_limited() for venue in venues) and not self._stopped.wait(0.1):
            pass  # The backlog can wait, which a queue in a service cannot.
        if self._paused:
            return "paused"
        if spent := self._budget.spent():
            self._log.once(spent)
            return "over_budget"
        for venue in venues:
            if venue.blocking():
                venue.forgive()  # No primary shares this event loop.
            if stuck := venue.stuck():
                self._log.once(stuck)
        parcel = unpack(jobs.opened(self._sql.database.encryption, payload))
        record, heard = parcel.record, parcel.heard() if self._recipe.models else None
        if heard and (not heard.http_calls or any(isinstance(each.request, str) for each in heard.http_calls)):
            raise RedactionError("Redaction left a model's request that cannot be sent, so that job has failed.", "")
        recording = Recording(record.primary.steps, record.facts, redacted=parcel.redacted)
        runs = yield from self._runner.runs(record.input, None, recording, heard)
        if parcel.redacted:
            runs = [marked(run, record, recognisable=identity_of(redact) is not None) for run in runs]
        whole = record.replace(candidates=runs)
        if self._recipe.model_calls != "whole":  # That is made of screened calls alone.
            whole = scrubbed(whole, ())
        # Both sides again, so that a value which they share stays equal even if `redact` changes it twice.
        whole = redacted(whole, redact)
        return to_row(record.replace(primary=whole.primary, candidates=whole.candidates))
