"""Threads for what an async candidate hands to `asyncio.to_thread`."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

_MOST = 16


class DaemonExecutor:
    """For one run. In the loop's own executor, hung calls would starve the primary's and keep the process alive."""

    def __init__(self) -> None:
        self.threads: set[threading.Thread] = set()
        self._calls: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self._lock = threading.Lock()

    def submit(self, call: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            self._calls.append((future, call))
            if len(self.threads) < _MOST:
                thread = threading.Thread(target=self._serve, name="shadowlane-to-thread", daemon=True)
                thread.start()
                self.threads.add(thread)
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
