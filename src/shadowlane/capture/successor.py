"""The detached process: it redacts and stores a worker's backlog, and goes on with that worker's ledger."""

import os
import pickle
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import sqlalchemy as sa

from shadowlane.actions.redacted import given_to_candidates
from shadowlane.actions.rules import Rules
from shadowlane.capture.backlog import Backlog, Capture, Unbuilt
from shadowlane.capture.record_builder import LostError, primarys_side
from shadowlane.capture.remote_job import as_job
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import Ledger, lost, total
from shadowlane.llm.cost import settle
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.proposals import Proposer
from shadowlane.privacy.applying import RedactionError
from shadowlane.record import ToolStep
from shadowlane.running.output import with_plain_output
from shadowlane.running.pipeline import Finished, scrub_and_redact
from shadowlane.store import commit
from shadowlane.store.dialects import hold
from shadowlane.store.ledger_files import later
from shadowlane.store.ledgers import find_process
from shadowlane.store.process import Process
from shadowlane.store.rows import Row, to_row
from shadowlane.store.sql import SqlStore

T = TypeVar("T")

_BATCH, _BATCH_SECONDS = 50, 0.5  # Short writes, since the service's own wait for them.
_TRIES, _RETRY_SECONDS = 15, 1.0
_POLL_SECONDS = 0.02


def main() -> None:
    """However this ends, what is still pending counts as an unclean stop."""
    backlog: Backlog = pickle.load(sys.stdin.buffer)
    os.close(0)
    while os.getppid() == backlog.state.pid:  # Until the worker has ended, the ledger is its own.
        time.sleep(_POLL_SECONDS)
    with SqlStore(backlog.location) as sql:
        store_backlog(sql, backlog)


def store_backlog(sql: SqlStore, backlog: Backlog) -> None:
    state = _retried(lambda: _last_state(sql, backlog.state))
    if state is None:
        return
    ledger = state.ledger
    waiting = deque(backlog.captures + (backlog.in_doubt if ledger.processed == backlog.state.ledger.processed else []))
    state = state.replace(
        pid=os.getpid(), ledger=total([ledger, lost({"drain_timeout": ledger.pending - len(waiting)})])
    )
    while True:
        batch: list[Capture] = []
        deadline = time.monotonic() + _BATCH_SECONDS
        while waiting and len(batch) < _BATCH and time.monotonic() < deadline:
            batch.append(_finished(waiting.popleft(), backlog))
        state = _stored(sql, backlog, state.replace(state="running" if waiting else "closed"), batch)
        if not waiting:
            return


def _last_state(sql: SqlStore, given: Process) -> Process | None:
    """The worker's latest state. None if the store was replaced, and its requests went with the old one."""

    def read(connection: sa.Connection) -> Process | None:
        hold(connection, "ledger")  # The server may still be at the worker's last write.
        return find_process(connection, given.experiment, given.id)

    left = [each for each in sql.take_in_ledgers() if each.id == given.id]
    stored = sql.database.read(read)
    if (stored.ledger.processed if stored else 0) < given.ledger.processed:
        return None
    state = later(stored, given)
    if state is not stored:  # Unlike a file, it has the user's reasons by name.
        state = state.replace(ledger=state.ledger.replace(excluded=given.ledger.excluded))
    for each in left:
        state = later(state, each)
    return state


def _finished(capture: Capture, backlog: Backlog) -> Capture:
    """With its row, or as a loss."""
    if not capture.unbuilt:
        return capture
    try:
        return Capture(_row(pickle.loads(capture.unbuilt), backlog), lost_runs=capture.lost_runs)
    except LostError as error:
        return Capture(loss=error.reason)
    except RedactionError:
        return Capture(loss="redact_error")
    except ShadowlaneError:
        return Capture(loss="store_error")
    except Exception:
        return Capture(loss="internal_error")


def _row(unbuilt: Unbuilt, backlog: Backlog) -> Row:
    """The record without any candidate's run."""
    (job, proposals), spec = unbuilt, backlog.spec
    http_calls = job.recorder.attached(HttpCall)

    def propose(http_call: HttpCall, turn: int, facts: dict[str, Any]) -> list[ToolStep]:
        return proposals[turn] if proposals else Proposer(None, Rules(spec.rules)).steps(http_call, turn, facts)

    settle(job.recorder, spec.prices)
    given, _ = primarys_side(spec, job, job.arguments[1], propose, mirrors=backlog.mirrors)
    given = given.replace(primary=with_plain_output(given.primary, streamed=job.streamed))
    record, stored = scrub_and_redact(spec, spec.redact, given, [], http_calls)
    if not backlog.queue:
        return to_row(stored)
    return as_job(Finished(stored, given_to_candidates(stored) != given_to_candidates(record), False, []), http_calls)


def _stored(sql: SqlStore, backlog: Backlog, before: Process, batch: list[Capture]) -> Process:
    """Store a batch with the ledger that counts it, and return that state."""
    saving, rows = [each for each in batch if each.row], [each.row for each in batch if each.row]
    after: Process | None = None

    def process(refused: Mapping[int, str]) -> Process:
        nonlocal after
        kept = [each for at, each in enumerate(saving) if at not in refused]
        runs = Counter(reason for each in kept for reason in each.lost_runs)
        losses = Counter([*refused.values(), *(each.loss for each in batch if each.loss)])
        saved = Ledger(processed=len(kept), pending=-len(kept), lost_runs=runs)
        after = before.replace(updated=time.time(), ledger=total([before.ledger, saved, lost(losses)]))
        return after

    def write() -> Process:
        if not (after and commit.took_effect(sql, after)):
            commit.commit(sql, rows, process, backlog.queue, redacted=backlog.spec.redact is not None)
        assert after
        return after

    return _retried(write)


def _retried(work: Callable[[], T]) -> T:
    for _ in range(_TRIES - 1):
        with suppress(ShadowlaneError):
            return work()
        time.sleep(_RETRY_SECONDS)
    return work()
