"""Living with gevent, which turns threads into greenlets that share the request's thread.

There our work would hold up every request, and would go on in a forked child. So an experiment gets one real thread
with a gevent hub of its own, and all its "threads" are greenlets on that hub. Only plain data and the few functions
below cross between the two. Patching may come after our import, so no module binds `sleep` or a queue class early.
"""

import contextvars
import os
import select
import subprocess
import sys
import time
from _queue import Empty, SimpleQueue
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module, util
from types import SimpleNamespace
from typing import IO, Any, TypeVar, cast

T = TypeVar("T")

_POLL_SECONDS, _IDLE_POLL_SECONDS = 0.002, 0.05
_HALT_POLLS = 100
_request_hub: Any = None


def is_on() -> bool:
    return _gevent_has_patched("threading")


def refusal() -> str | None:
    """Why no thread of ours could be kept apart from the requests, if that is so."""
    eventlet = sys.modules.get("eventlet.patcher")
    if eventlet and any(map(eventlet.is_monkey_patched, ("thread", "socket"))):
        return "eventlet has patched this process, and a thread cannot share its locks and sockets. Use gevent."
    if _gevent_has_patched("socket") and not is_on():
        return "gevent has patched sockets and not threads, which then cannot share them. Use monkey.patch_all()."
    return None


class OwnHub:
    """A real thread, and the hub on which it runs greenlets."""

    def __init__(self, first: Callable[[], object]) -> None:
        """It has called `first` by the time that it is built."""
        global _request_hub
        _request_hub, self._gevent = sys.modules["gevent"].get_hub(), sys.modules["gevent"]
        started: SimpleQueue[BaseException | None] = SimpleQueue()
        sys.modules["gevent.monkey"].get_original("_thread", "start_new_thread")(self._serve, (first, started))
        if error := started.get():
            raise error

    def soon(self, function: Callable[[], object]) -> None:
        """From any thread."""
        self._hub.loop.run_callback_threadsafe(self._gevent.spawn, function)

    def halt(self) -> None:
        """Block the thread for good. If it woke while the interpreter is ending, greenlet would crash the process."""

        def block() -> None:
            halted.append(True)
            SimpleQueue[None]().get()

        halted: list[bool] = []
        self.soon(block)
        for _ in range(_HALT_POLLS):
            time.sleep(_POLL_SECONDS)
            if halted:
                time.sleep(_POLL_SECONDS)
                return

    def _serve(self, first: Callable[[], object], started: Any) -> None:
        try:
            self._hub = self._gevent.get_hub()
            first()
        except BaseException as error:
            started.put(error)
            return
        started.put(None)
        while True:
            self._gevent.sleep(3600)


def on_request_hub(function: Callable[[], T]) -> T:
    """Call the application's own code where its clients are: a gevent socket works only on the hub that made it."""
    if _request_hub is None or sys.modules["gevent"].get_hub() is _request_hub:
        return function()
    ended: list[tuple[Any, BaseException | None]] = []

    def call() -> None:
        try:
            ended.append((function(), None))
        except BaseException as error:
            ended.append((None, error))

    _request_hub.loop.run_callback_threadsafe(sys.modules["gevent"].spawn, contextvars.copy_context().run, call)
    while not ended:
        time.sleep(_POLL_SECONDS)
    result: T
    result, error = ended[0]
    if error:
        raise error
    return result


def receive(queue: "SimpleQueue[T]") -> T:
    """The next item of a queue that requests fill. A greenlet has to poll, or it would block all others on its hub."""
    while is_on():
        with suppress(Empty):
            return queue.get_nowait()
        time.sleep(_IDLE_POLL_SECONDS)
    return queue.get()


def popen(command: list[str], **options: Any) -> "subprocess.Popen[bytes]":
    """gevent's own `Popen` works only on the main thread's hub, and runs the application's fork hooks."""
    start: type[subprocess.Popen[bytes]] = (_unpatched_subprocess() if is_on() else subprocess).Popen
    return start(command, **options)


def cooperative(pipe: IO[bytes]) -> IO[bytes]:
    """In place of a pipe that only this hub reads. Other greenlets run while it waits."""
    if not is_on():
        return pipe
    with pipe:
        return cast(IO[bytes], import_module("gevent.fileobject").FileObjectPosix(os.dup(pipe.fileno()), "rb"))


def await_input(pipe: IO[bytes]) -> None:
    """Let other greenlets run until a pipe without a buffer can be read."""
    if is_on():
        select.select([pipe], [], [])


@cache
def _unpatched_subprocess() -> Any:
    """A second copy of the module, since gevent takes parts out of the first."""
    spec: Any = subprocess.__spec__
    spec.loader.exec_module(copy := util.module_from_spec(spec))
    close = sys.modules["gevent.monkey"].get_original("os", "close")  # gevent's closes only later.
    vars(copy).update(TimeoutExpired=subprocess.TimeoutExpired, os=SimpleNamespace(**vars(os) | {"close": close}))
    return copy


def _gevent_has_patched(module: str) -> bool:
    monkey = sys.modules.get("gevent.monkey")
    return bool(monkey and monkey.is_module_patched(module))
