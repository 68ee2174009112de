"""Threads for what an async candidate hands to `asyncio.to_thread`."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from shadowlane.threads import start_daemon

_MOST = 16


class DaemonExecutor:
    """One run's executor. In the loop's own, hung calls would starve the primary's and keep the process alive."""

    def __init__(self) -> None:
        self.threads: set[threading.Thread] = set()
        self._calls: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._lock = threading.Lock()

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            self._calls.append((future, call))
            if len(self.threads) < _MOST:
                self.threads.add(start_daemon("to-thread", self._serve))
        return future

    def _serve(self) -> None:
        while True:
            with self._lock:
                if not self._calls:
                    self.threads.discard(threading.current_thread())
                    return
                future, call = self._calls.popleft()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)
