"""Runs the command in a process that is forked from one which has the large libraries loaded, and none of ours.

Loading them is most of a command's time. Whatever a fork would not reproduce gets a new interpreter instead.
"""

import gc
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from importlib import import_module
from pathlib import Path

TIMEOUT = 150
LIBRARIES = (
    *("msgspec", "numpy", "psycopg", "pydantic.type_adapter", "rich.table"),
    *("sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "typer"),
)


def read_at_start():
    return {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LANG", "LC_"))}


class Commands:
    def __init__(self):
        self._lock, self._started_with = threading.Lock(), read_at_start()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.server = subprocess.Popen([sys.executable, "-P", __file__], text=True, **pipes)

    def run(self, args, **options):
        if options or read_at_start() != self._started_with or not self._lock.acquire(blocking=False):
            command = [sys.executable, "-m", "shadowlane", *args]
            return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=TIMEOUT, **options)
        try:
            with tempfile.TemporaryDirectory() as folder:
                print(json.dumps([args, str(Path.cwd()), dict(os.environ), folder]), file=self.server.stdin, flush=True)
                status = int(self.server.stdout.readline())
                return subprocess.CompletedProcess(args, status, *(Path(folder, n).read_text("utf-8") for n in "12"))
        finally:
            self._lock.release()


def serve():
    """Returns only in a child, with its request."""
    for name in LIBRARIES:
        import_module(name)
    gc.freeze()  # Or each child's collector would walk all of it, and so copy it.
    for line in sys.stdin:
        if not (child := os.fork()):
            return json.loads(line)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


if __name__ == "__main__":
    sys.argv[1:], cwd, environment, folder = serve()
    for descriptor in range(3):
        os.dup2(os.open(Path(folder, str(descriptor)), os.O_RDWR | os.O_CREAT), descriptor)
    os.chdir(cwd)
    sys.path.insert(0, cwd)
    os.environ.clear()
    os.environ.update(environment)
    signal.alarm(TIMEOUT)
    runpy.run_module("shadowlane", run_name="__main__", alter_sys=True)
