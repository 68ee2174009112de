"""Threads that make calls which may never return."""

import threading
from collections.abc import Callable, Generator
from time import monotonic
from typing import Any, TypeVar

T = TypeVar("T")

# A task yields each risky call with its timeout. It is sent the call's result or, on another thread, None if the
# time ran out. Handing each call to a second thread would be plainer, but costs a quarter of the throughput.
Task = Generator[tuple[Callable[[], Any], float], Any, T]

_LOOK_SECONDS = 0.05


class Pool:
    """Python cannot kill a thread. One that is late is left behind as a daemon, and a new one takes over its task."""

    def __init__(self, size: int, next_task: Callable[[], Task[None] | None]) -> None:
        """`next_task` blocks until there is work, and returns None to end a thread."""
        self._next_task = next_task
        self._calls: dict[object, tuple[float, Task[None]]] = {}  # Whoever pops a call owns its task.
        self._stopped = threading.Event()
        for _ in range(size):
            self._start(None)
        threading.Thread(target=self._watch, name="shadowlane-timeouts", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _start(self, task: Task[None] | None) -> None:
        threading.Thread(target=self._serve, args=(task,), name="shadowlane-worker", daemon=True).start()

    def _serve(self, task: Task[None] | None) -> None:
        result = None
        while task := task or self._next_task():
            try:
                call, timeout = task.send(result)
            except StopIteration:
                task = result = None
                continue
            self._calls[call] = (monotonic() + timeout, task)
            result = call()
            if self._calls.pop(call, None) is None:
                return

    def _watch(self) -> None:
        while not self._stopped.wait(_LOOK_SECONDS):
            for call, (deadline, task) in self._calls.copy().items():
                if monotonic() > deadline and self._calls.pop(call, None) is not None:
                    try:
                        self._start(task)
                    except RuntimeError:  # No thread is to be had at present.
                        self._calls[call] = (deadline, task)
