"""The one event loop on which all async scorers run. A client that outlives a call only works on its first loop."""

import asyncio
import atexit
import signal
import threading
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from functools import cache

_CLOSING_SECONDS = 2.0


def install() -> None:
    """Make it this thread's current loop. It runs only inside `result`, so a sync scorer may use `asyncio.run`."""
    asyncio.set_event_loop(_runner().get_loop())


def result(awaitable: Awaitable[object]) -> object:
    """Wait for it. Ctrl-C cancels it, and raises KeyboardInterrupt once it has cleaned up."""

    async def without_exit() -> object:
        try:
            return await awaitable
        except SystemExit as error:  # Raised by a task, it would stop the loop.
            return error

    async def wait() -> object:
        try:
            return await asyncio.create_task(without_exit())  # Apart, so that only Ctrl-C ever cancels this task.
        finally:
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError  # Also if the scorer caught its cancellation, or raised something else.

    with _ctrl_c_left_to_asyncio():
        found = _runner().run(wait())
    if isinstance(found, SystemExit):
        raise found
    return found


@contextmanager
def _ctrl_c_left_to_asyncio() -> Iterator[None]:
    """It cancels only in place of Python's own handler. A command's handler would raise in the middle of a scorer."""
    before = signal.getsignal(signal.SIGINT)
    if not callable(before) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


@cache
def _runner() -> asyncio.Runner:
    runner = asyncio.Runner()
    atexit.register(_close, runner.get_loop())
    return runner


def _close(loop: asyncio.AbstractEventLoop) -> None:
    """Not `Runner.close`, which waits without limit, and starts a thread, as Python may refuse to do at exit."""
    if loop.is_closed() or loop.is_running():
        return
    tasks = asyncio.all_tasks(loop)
    for task in tasks:
        task.cancel()
    closing = [*tasks, loop.create_task(loop.shutdown_asyncgens())]
    loop.run_until_complete(asyncio.wait(closing, timeout=_CLOSING_SECONDS))
    loop.close()
