"""How watchers take turns: one claims a task in the store, and its claim runs out if it dies."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
import psutil

from shadowlane.errors import SIGNAL_SECONDS, ShadowlaneError
from shadowlane.record import new_id
from shadowlane.store.process import this_machine
from shadowlane.store.sql import SqlStore
from shadowlane.store.watch_state import change_state
from shadowlane.threads import start_daemon

CLAIM_SECONDS = 30.0


class _Claim(msgspec.Struct):
    owner: str = ""
    until: float = 0.0
    machine: str = ""
    pid: int = 0

    def is_free_for(self, owner: str) -> bool:
        gone = self.machine == this_machine() and not psutil.pid_exists(self.pid)
        return self.owner == owner or self.until < time.time() or gone


@contextmanager
def claimed(sql: SqlStore, experiment: str, task: str, *, wait: bool) -> Iterator[bool]:
    """Whether this watcher has the task to itself. With `wait`, it outwaits the claim of one that has died."""
    owner, ended = new_id(), threading.Event()

    def take(claim: _Claim) -> bool:
        if ended.is_set() or not claim.is_free_for(owner):
            return False
        claim.owner, claim.until = owner, time.time() + CLAIM_SECONDS
        claim.machine, claim.pid = this_machine(), os.getpid()
        return True

    def release(claim: _Claim) -> None:
        if claim.owner == owner:
            claim.until = 0.0

    def renew() -> None:
        while not ended.wait(CLAIM_SECONDS / 6):
            with suppress(ShadowlaneError):
                change_state(sql, experiment, task, _Claim, take)

    deadline = time.monotonic() + (CLAIM_SECONDS + 1 if wait else 0)
    while not change_state(sql, experiment, task, _Claim, take):
        if time.monotonic() >= deadline:
            yield False
            return
        time.sleep(2 * SIGNAL_SECONDS)
    try:
        start_daemon("claim", renew)
        yield True
    finally:
        ended.set()
        with suppress(ShadowlaneError):
            change_state(sql, experiment, task, _Claim, release)
