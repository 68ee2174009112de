"""Two ways to run the real command line: in the test's own process, which is quick, and in a new one."""

import importlib
import io
import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
import typer

from shadowlane.cli import main

built_once = cache(typer.main.get_command)  # Otherwise Typer reads the signature of every command on each call.


def run_in_new_process(args, **options):
    """The options are those of `subprocess.run`."""
    command = [sys.executable, "-m", "shadowlane", *args]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=150, **options)


def run_in_this_process(args, input=""):
    """Calls `main`, and then undoes what a command changes in its process. An exception is raised into the test."""
    assert threading.current_thread() is threading.main_thread(), "From a thread, use `run_in_new_process`."
    stdin = io.TextIOWrapper(io.BytesIO(input.encode()), "utf-8")
    stdout = io.TextIOWrapper(_Output(), "utf-8", write_through=True)
    stderr = io.TextIOWrapper(_Output(), "utf-8", "backslashreplace", write_through=True)
    importlib.invalidate_caches()  # The test may have just written a module.
    with (
        pytest.MonkeyPatch.context() as patch,
        imports_undone(Path.cwd()),
        _signal_handlers_restored(),
        _logging_to(stderr),
    ):
        patch.setattr(threading, "excepthook", threading.__excepthook__)
        patch.setattr(typer.main, "get_command", built_once)
        patch.setattr(sys, "argv", ["shadowlane", *args])
        patch.setattr(sys, "stdin", stdin)
        patch.setattr(sys, "stdout", stdout)
        patch.setattr(sys, "stderr", stderr)
        if os.environ.get("PYTHONDONTWRITEBYTECODE"):
            patch.setattr(sys, "dont_write_bytecode", True)
        with pytest.raises(SystemExit) as ended:
            main()
    printed, said = (stream.buffer.getvalue().decode() for stream in (stdout, stderr))
    return subprocess.CompletedProcess(args, ended.value.code or 0, printed, said)


class _Output(io.BytesIO):
    """What the command writes, without what the test's own threads and HTTP servers write meanwhile."""

    def __init__(self):
        self._earlier_threads = set(threading.enumerate()) - {threading.current_thread()}

    def write(self, data):
        thread = threading.current_thread()
        if thread in self._earlier_threads or "process_request_thread" in thread.name:
            return sys.__stderr__.buffer.write(data)
        return super().write(data)

    def close(self):
        """It stays readable after the command has closed it."""


@contextmanager
def imports_undone(folder):
    """Afterwards, the modules that came from this folder are forgotten, so that their names can be used again."""
    path, modules = list(sys.path), set(sys.modules)
    try:
        yield
    finally:
        sys.path[:] = [entry for entry in sys.path if entry in path or entry != str(folder)]
        for name in set(sys.modules) - modules:
            if f"{folder}{os.sep}" in str(getattr(sys.modules[name], "__dict__", {}).get("__spec__")):
                del sys.modules[name]


@contextmanager
def _signal_handlers_restored():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def _logging_to(stream):
    """Python prints warnings to standard error when no log handler is set, but pytest has set some."""
    handler = logging.StreamHandler(stream)
    handler.setLevel(logging.WARNING)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
