"""The life of a watcher: its rounds, the thread that delivers its events, and its end."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from shadowlane.errors import SIGNAL_SECONDS, ShadowlaneError
from shadowlane.store.sql import SqlStore
from shadowlane.threads import start_daemon
from shadowlane.watch.events import HOUR, Event
from shadowlane.watch.watcher import Watcher
from shadowlane.watch.webhook import NotAcceptedError

DONE, CANNOT, WORK_REMAINS = 0, 2, 3
GRACE_SECONDS = 3.0  # For the calls in flight, after a signal.
FIRST_WAIT, LONGEST_WAIT = 1.0, 300.0


class _Sender:
    """A thread with a connection of its own, so that neither scoring nor a signal comes between a send and its note."""

    def __init__(self, watcher: Watcher, send: Callable[[Event], None], *, once: bool) -> None:
        self._watcher, self._send, self._once = watcher, send, once
        self.wake, self.stopped = threading.Event(), threading.Event()
        self.delivered, self._last_sent = False, None
        self.broken: BaseException | None = None
        self.thread = start_daemon("sender", self._serve)

    def stop(self) -> None:
        self.stopped.set()
        self.wake.set()
        self.thread.join(GRACE_SECONDS)

    def _serve(self) -> None:
        wait = FIRST_WAIT
        while self.wake.wait() and not self.stopped.is_set():
            self.wake.clear()
            try:
                self._deliver()
                wait = FIRST_WAIT
            except NotAcceptedError as error:
                self._watcher.health.note("webhook", error)
                if not self._once:
                    self.stopped.wait(max(wait, min(error.wait, HOUR)))
                    wait = min(2 * wait, LONGEST_WAIT)
                    self.wake.set()
            except ShadowlaneError:
                pass  # The next round tells of the store's fault, and wakes this thread again.
            except Exception as error:  # Such as a closed output. A watcher that tells nobody must not run on.
                self.broken = error
            if self._once or self.broken:
                return

    def _send_once(self, event: Event) -> None:
        """The store may have gone down before it could note the last one."""
        if event["id"] != self._last_sent:
            self._send(event)
            self._last_sent = event["id"]

    def _deliver(self) -> None:
        with SqlStore(self._watcher.store) as sql:
            if outbox := self._watcher.outbox(sql):
                outbox.deliver(self._send_once, self.stopped.is_set, wait=self._once)
                self.delivered = not outbox.waiting()
        if self.delivered and "webhook" in self._watcher.health.faults:
            self._watcher.health.note("webhook")


def run(watcher: Watcher, send: Callable[[Event], None], interval: float | None, ready: Callable[[], object]) -> int:
    """Returns the exit status. Without an `interval`, it does one round."""
    once = interval is None
    sender, stopped = _Sender(watcher, send, once=once), WORK_REMAINS if once else DONE
    with _stopping_on_signals(watcher, sender, stopped), suppress(KeyboardInterrupt):
        try:
            ready()
            while True:
                due = time.monotonic() + (interval or float("inf"))
                finished = watcher.round(once=once, deliver=(lambda: None) if once else sender.wake.set)
                sender.wake.set()
                while sender.thread.is_alive() and (left := due - time.monotonic()) > 0:
                    time.sleep(min(left, SIGNAL_SECONDS / (10 if once else 1)))
                if sender.broken:
                    raise sender.broken
                if once:
                    return _status(watcher, finished and sender.delivered)
        finally:
            sender.stop()
            watcher.sql.database.close()
    return stopped


def _status(watcher: Watcher, finished: bool) -> int:
    faults = {part for part, fault in watcher.health.faults.items() if fault}
    # Without its judge, a gate may name a score that is not there yet.
    if "store" in faults or ("gate" in faults and "judge" not in faults):
        return CANNOT
    return DONE if finished and not faults else WORK_REMAINS


@contextmanager
def _stopping_on_signals(watcher: Watcher, sender: _Sender, status: int) -> Iterator[None]:
    """A judge's call or a scorer can take minutes. Ending in the middle of one loses nothing but that reply.

    The deadline stays afterwards, since Python's exit would wait for the judge's threads.
    """
    deadline = threading.Timer(GRACE_SECONDS, os._exit, [status])
    deadline.daemon = True

    def stop(*_: object) -> None:
        if deadline.ident is None:
            deadline.start()
            sender.stopped.set()  # The deadline could come between a new send and its note.
            watcher.scoring.stop()
            raise KeyboardInterrupt

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
