"""Model calls that belong to no known run.

A thread pool does not pass context variables on, so a call from one cannot be traced to the run that caused it. It may
belong to any run that is in progress in this process, and none of them can then state its cost.
"""

import inspect
import threading
import traceback
from types import FrameType

count = 0  # Only a change of it matters, so an increment that is lost in a race does no harm.


def note_stray_call() -> None:
    """For a model call outside a run. It is no stray if its thread is serving a request of its own."""
    global count
    if threading.current_thread() is not threading.main_thread():
        frames = (frame for frame, _ in traceback.walk_stack(inspect.currentframe()))
        count += not any(map(_begins_a_request, frames))


def _begins_a_request(frame: FrameType) -> bool:
    """A wrapped function, a WSGI application, or the thread in which an ASGI framework runs a plain handler."""
    module = frame.f_globals.get("__name__")
    return (
        module == "shadowlane.capture.wrappers"
        or "start_response" in frame.f_code.co_varnames
        or (module, frame.f_code.co_name) in (("anyio._backends._asyncio", "run"), ("asgiref.sync", "thread_handler"))
    )
