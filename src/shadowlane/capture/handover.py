"""Gives the captures that a worker could not store to a detached process, so that the server can replace the worker.

That process is a new interpreter and no fork. So it has none of the application's sockets, locks, threads or hooks.
For the same reason it can run none of the application's code, such as `output=`, a `redact` function or a sink.
"""

import _socket
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from time import monotonic

from shadowlane import green
from shadowlane.capture.backlog import Backlog, Capture, dump
from shadowlane.capture.dispatcher import Dispatcher
from shadowlane.capture.queue import CaptureQueue, Job
from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import SqlSink
from shadowlane.privacy.applying import Redact
from shadowlane.privacy.redactor import Redactor
from shadowlane.recording.log import OnceLog

LIFE_SECONDS = 120
MOST_PROCESSES = max(8, 4 * (os.cpu_count() or 1))  # For one server, whose workers may all be replaced at once.

# The limit is set before any import, and the kernel enforces it. An ignored or blocked signal is inherited.
_BOOT = """\
import os, signal, sys
signal.signal(signal.SIGALRM, signal.SIG_DFL)
signal.pthread_sigmask(signal.SIG_SETMASK, ())
signal.alarm(int(sys.argv[1]))
os.nice(10)
sys.path[:] = sys.argv[2:]
from shadowlane.capture.successor import main
main()
"""
_CLOSE_ON_EXEC = 1


class Handover:
    """The steps for one experiment: `claim`, `pack` and `start`."""

    def __init__(self, settings: Settings, queue: CaptureQueue, dispatcher: Dispatcher, log: OnceLog) -> None:
        self._settings, self._queue, self._dispatcher, self._log = settings, queue, dispatcher, log
        self._slot: _socket.socket | None = None
        self._packed: dict[Job, Capture] = {}
        self.is_packed = False

    def claim(self) -> bool:
        """Whether a process may be started."""
        if self._slot is None and self._dispatcher.may_store:
            self._slot = _free_slot()
        return self._slot is not None

    def pack(self, deadline: float) -> None:
        """The oldest jobs come last, since the worker threads may yet build those, with the runs that had ended."""
        for job in sorted(self._queue.abandoned.copy(), key=lambda job: -job.time):
            if monotonic() < deadline:
                self._packed[job] = self._dispatcher.pack(job)
        self.is_packed = True

    def start(self) -> None:
        """Hand over what is packed by now."""
        sink, writer = self._settings.sink, self._dispatcher.writer
        assert isinstance(sink, SqlSink)
        assert self._slot
        # In this order, the jobs of a write that ends meanwhile are either left out or in doubt.
        doubted, state, unsaved = writer.in_doubt(), writer.state(), self._queue.abandoned.copy()
        given = {job: capture for job, capture in reversed(self._packed.copy().items()) if job in unsaved}
        captures = [capture for job, capture in given.items() if job not in doubted]
        in_doubt = [capture for job, capture in given.items() if job in doubted]
        spec = self._settings.spec._replace(backends=(), tools=None)
        backlog = Backlog(sink.location, sink.queue, spec, bool(self._settings.spec.models), state, captures, in_doubt)
        try:
            pid = _start_process(backlog, self._slot, sink.variables)
        except Exception as error:
            self._log.once(f"No process could be started to store the unfinished captures: {error!r}")
        else:
            writer.pass_to(pid, len(given))
            self._queue.abandoned.difference_update(given)
            self._log.once(
                f"Process {pid} stores {len(given)} unfinished captures. If they lack a candidate's run, "
                "`shadowlane rerun` completes them."
            )


def is_possible(settings: Settings) -> bool:
    if not (isinstance(settings.sink, SqlSink) and _is_ours(settings.spec.redact) and settings.spec.output is None):
        return False
    # In an embedded interpreter, the executable can be the server's own.
    is_python = Path(sys.executable or "").name.startswith("python")
    return sys.platform == "linux" and is_python


def _free_slot() -> _socket.socket | None:
    """The right to start a process, or they could pile up. It is a name that the kernel frees when its holder ends."""
    for number in range(MOST_PROCESSES):
        with suppress(OSError):
            slot = _socket.socket(_socket.AF_UNIX)
            try:
                slot.bind(f"\0shadowlane-{os.getuid()}-{os.getppid()}-{number}")
                return slot
            except OSError:
                slot.close()
    return None


def _start_process(backlog: Backlog, slot: _socket.socket, variables: dict[str, str]) -> int:
    """Return its id, without waiting for it to read."""
    with os.fdopen(_file_in_memory(), "w+b") as memory:
        dump(backlog, memory)
        memory.seek(0)
        process = green.popen(
            [sys.executable, "-I", "-B", "-c", _BOOT, str(LIFE_SECONDS), *map(str, sys.path)],
            stdin=memory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[slot.fileno()],
            env=os.environ | variables,
            process_group=0,  # In a session of its own, Linux would give it as much processor time as the server.
        )
    process.returncode = 0  # Or `Popen` would poll it and warn, while the interpreter ends.
    return process.pid


def _is_ours(redact: Redact | None) -> bool:
    """A detector is the application's code, or a model, whose copies would take the server's memory."""
    return redact is None or (type(redact) is Redactor and redact._given_detector is None)


def _file_in_memory() -> int:
    """It is on no file system. Some builds of Python lack `os.memfd_create`, and some lack ctypes."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("shadowlane-backlog")
    import ctypes

    return int(ctypes.CDLL(None).memfd_create(b"shadowlane-backlog", _CLOSE_ON_EXEC))
