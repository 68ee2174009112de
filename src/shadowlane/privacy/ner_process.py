"""A model as a detector, in a process of its own.

In the service's process it would take every core from the primary, and a fork could inherit one of its locks, held.
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import Any

from shadowlane import green
from shadowlane.errors import ShadowlaneError


class ModelProcess:
    """A detector that asks a child process. Each process starts its own child, which ends when its input does."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._locks: dict[int, threading.Lock] = {}
        self._children: dict[int, subprocess.Popen[bytes]] = {}
        self("")

    def __call__(self, text: str) -> Any:
        pid = os.getpid()
        with self._locks.setdefault(pid, threading.Lock()):
            child = self._children.pop(pid, None)
            if child is None or child.poll() is not None:
                child = green.popen(
                    [sys.executable, "-P", "-m", "shadowlane.privacy.ner", self._name],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,  # A buffer has a lock too.
                    start_new_session=True,  # It must outlive a Ctrl-C, for the records that are still queued.
                )
            answer = _asked(child, text)
            if isinstance(answer, str):
                child.kill()
                child.communicate()
                raise ShadowlaneError(answer)
            self._children[pid] = child
            return answer


def _asked(child: "subprocess.Popen[bytes]", text: str) -> Any:
    """The spans, or the message of an error."""
    assert child.stdin
    assert child.stdout
    unsent = memoryview(json.dumps(text).encode() + b"\n")
    with suppress(BrokenPipeError):
        while unsent:
            unsent = unsent[child.stdin.write(unsent) :]
    green.await_input(child.stdout)
    line = child.stdout.readline()
    if line.endswith(b"\n"):
        return json.loads(line)
    return "The process of the detector's model ended. It may have run out of memory."


model_process = cache(ModelProcess)
