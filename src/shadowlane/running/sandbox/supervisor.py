"""Starts one child, watches it, and leaves nothing behind. Its last line on standard error says why the child ended."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import msgspec
import psutil

from shadowlane.running.sandbox.protocol import Settings

# Its exit status after SIGTERM. A confined child cannot send it that, so the service did, or what stops the service.
TERMINATED = 128 + signal.SIGTERM

_LOOK_SECONDS = 0.05
_SHUTDOWN_SECONDS = 0.5  # A shutdown signals one process after another, and may reach the child first.
_LOOKS_PER_CENSUS = 10
_PR_SET_CHILD_SUBREAPER = 36


def main(text: str) -> None:
    settings = msgspec.json.decode(text, type=Settings)
    exit_status = 0
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if sys.platform == "linux":  # A process that the child detaches becomes our child, and not init's.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
    try:
        service, started = psutil.Process(settings.service), _start(settings)
        child = psutil.Process(started.pid)
        _lower_priority(child)
        if not settings.all_cores:
            _leave_half_of_the_cores(child)
        with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
            for descriptor in (0, 1):  # The pipes are the child's, and must close when it ends.
                os.dup2(nothing.fileno(), descriptor)
        ending = _watch(child, service, settings.memory_mb) or f"ended with {_status(started)}"
        print(f"The candidate's process {ending}.", file=sys.stderr, flush=True)
    except SystemExit:
        exit_status = TERMINATED
    except Exception as error:
        print(" ".join(str(error).split()), file=sys.stderr, flush=True)
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        kill_descendants(psutil.Process())
        psutil.wait_procs(psutil.Process().children(), 1)  # A container's init may never reap them.
        shutil.rmtree(settings.scratch, ignore_errors=True)
        os._exit(exit_status)


def kill_descendants(ancestor: psutil.Process) -> None:
    """Until none is left, because one may be forking."""
    with suppress(psutil.Error):
        while living := [each for each in ancestor.children(recursive=True) if _alive(each)]:
            for each in living:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            time.sleep(0.005)


def _start(settings: Settings) -> Any:
    env = {"PATH": os.defpath} | dict(os.environ) | dict.fromkeys(("HOME", "TMPDIR"), settings.scratch)
    if settings.endpoints:
        from shadowlane.running.sandbox.hosts import start_with_hosts

        return start_with_hosts(settings, env)
    return subprocess.Popen(settings.command("child_main"), env=env, cwd=settings.folder, stderr=subprocess.DEVNULL)


def _lower_priority(child: psutil.Process) -> None:
    with suppress(OSError, psutil.Error):
        child.nice(getattr(psutil, "IDLE_PRIORITY_CLASS", 19))
        if sys.platform == "linux":  # A nice process still finishes its time slice. An idle one gives way at once.
            os.sched_setscheduler(child.pid, os.SCHED_IDLE, os.sched_param(0))
            Path(f"/proc/{child.pid}/oom_score_adj").write_text("1000")  # Out of memory, it goes before the service.


def _leave_half_of_the_cores(child: psutil.Process) -> None:
    """Even an idle process is given a whole tick now and then, and a request on its core would wait for that."""
    with suppress(OSError, psutil.Error, AttributeError):  # macOS has no affinity.
        cores = child.cpu_affinity()
        child.cpu_affinity(cores[len(cores) // 2 :])


def _watch(child: psutil.Process, service: psutil.Process, memory_mb: int) -> str | None:
    family = [child]
    for look in count(1):
        if not _alive(child):
            break
        if not _alive(service):
            return "outlived the service"
        if look % _LOOKS_PER_CENSUS == 0:
            family = psutil.Process().children(recursive=True)
        # Forks share pages. Counting those once is slow, so it only confirms.
        if all(sum(map(measure, family)) > memory_mb * 2**20 for measure in (_resident, _own_share)):
            return f"went over its memory limit of {memory_mb} MB, which Sandbox(memory_mb=...) sets"
        time.sleep(_LOOK_SECONDS)
    return None


def _status(started: Any) -> str:
    ended = started.wait(1)
    status = ended if isinstance(ended, int) else -ended.signal if ended.signal > 0 else ended.exit_code
    if status in (-signal.SIGTERM, TERMINATED):
        time.sleep(_SHUTDOWN_SECONDS)
    return f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"


def _alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0


def _own_share(process: psutil.Process) -> int:
    with suppress(psutil.Error, AttributeError):  # Only Linux tells.
        return int(process.memory_full_info().pss)
    return _resident(process)
