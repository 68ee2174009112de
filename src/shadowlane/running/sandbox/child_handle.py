"""One child process, as the service sees it. Whatever comes from it is untrusted data."""

import marshal
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

import msgspec
import psutil

from shadowlane import green
from shadowlane.errors import ShadowlaneError
from shadowlane.recording.journal import Journal
from shadowlane.running.function import Parameters
from shadowlane.running.relay.environment import tiktoken_cache
from shadowlane.running.relay.server import ChildRelay
from shadowlane.running.sandbox import protocol, self_test, variables
from shadowlane.running.sandbox.errors import ChildEndedError, UnprovenError
from shadowlane.running.sandbox.refusals import Refusal, printable
from shadowlane.running.sandbox.starvation import Load, runnable
from shadowlane.running.sandbox.supervisor import TERMINATED, kill_descendants
from shadowlane.running.sandbox_options import Sandbox, endpoint
from shadowlane.store import SQLITE_SIDE_FILES, sqlite_ledger_folder, user_ledger_folder

_RESOLVE_SECONDS = 1.0
_decode = msgspec.json.Decoder(protocol.Message).decode


class Child:
    """A supervisor process with the child that it starts, and the pipes to that child."""

    relay: ChildRelay  # From when it has passed the self-test.

    def __init__(
        self,
        package: str,
        sandbox: Sandbox,
        store: Path | None,
        all_cores: bool = False,
        placeholders: Mapping[str, str] = {},
    ) -> None:
        if sandbox.enforce and sys.platform != "linux":
            raise UnprovenError("The sandbox cannot be enforced here: it needs Linux.")
        self._store = store and store.resolve()
        if missing := [str(path) for path in sandbox.read if not Path(path).exists()]:
            raise ShadowlaneError(f"Sandbox(read=...) lists {missing[0]}, which does not exist or is out of reach.")
        temporary = Path(tempfile.gettempdir()).resolve()
        wide = [path for path in sandbox.read if temporary.is_relative_to(Path(path).resolve())]
        if sandbox.enforce and wide:
            raise ShadowlaneError(
                f"Sandbox(read=...) lists {wide[0]}, which exposes the service's temporary files in {temporary}. "
                "List a narrower folder, or set TMPDIR to one outside it."
            )
        endpoints = [endpoint(host) for host in sandbox.hosts] if sandbox.enforce else []
        addresses = {host: _resolved(host) for host, _ in endpoints}
        self._resolved_at = monotonic()
        self._settings = protocol.Settings(
            path=[str(Path(each).absolute()) for each in sys.path],
            package=package,
            service=os.getpid(),
            scratch=str(Path(tempfile.mkdtemp(prefix="shadowlane-scratch-")).resolve()),
            folder=str(Path.cwd()),
            enforce=sandbox.enforce,
            read=[str(Path(path).resolve()) for path in (*sandbox.read, tiktoken_cache()) if Path(path).exists()],
            hidden=_hidden(self._store),
            addresses=addresses,
            endpoints=endpoints,
            memory_mb=sandbox.memory_mb,
            all_cores=all_cores,
        )
        self.service_variables = variables.of_service()
        env, pipe = {**placeholders, **variables.of_child(sandbox, self.service_variables)}, subprocess.PIPE
        # The child's standard input is a socket, so that it can hand the relay's connections back over it.
        self.channel: socket.socket | None = None
        far = None
        if hasattr(socket, "send_fds"):  # Windows lacks it, and so has no relay.
            self.channel, far = socket.socketpair()
        for end in filter(None, (self.channel, far)):
            end.setblocking(True)  # Whatever default the application has set.
        if far:
            os.set_blocking(far.fileno(), True)  # gevent's sockets only pretend to block.
        # A group of its own keeps Ctrl-C for the service. A session of its own would get a full share of the CPU.
        own_group: dict[str, Any] = {"process_group": 0} if os.name == "posix" else {}
        try:
            command = self._settings.command("supervisor")
            self._supervisor = green.popen(
                command, stdin=far.fileno() if far else pipe, stdout=pipe, stderr=pipe, env=env, **own_group
            )
        except Exception:
            Path(self._settings.scratch).rmdir()
            raise
        finally:
            if far:
                far.close()
        self._input: Any = self.channel.makefile("wb") if self.channel else self._supervisor.stdin
        assert self._supervisor.stdout
        self._supervisor.stdout = green.cooperative(self._supervisor.stdout)
        self._process = psutil.Process(self._supervisor.pid)
        self.ended = False
        self.shut_down = False  # Whatever stops the service has ended it.
        self.version: str | None = None  # Of the code that it has loaded.
        self.parameters = Parameters()
        self.attempts_at_import = Journal()  # They count against its first run.
        self.refusals_at_import: list[Refusal] = []

    def prove(self) -> tuple[int, list[str]]:
        """Run the self-test. Return Landlock's version, and the names of the effects that were refused."""
        with self_test.laid_out(str(self._store) if self._store else None) as (places, got_through):
            try:
                self.send(places)
                report = self.receive()
            except ChildEndedError as error:
                raise UnprovenError(f"The sandbox could not be set up. {error}") from None
            report = report if isinstance(report, protocol.Tried) else protocol.Tried([])
            if report.problem:
                raise UnprovenError(f"The sandbox cannot be enforced here. {printable(report.problem[:1000])}")
            if through := got_through(report.refused):
                raise UnprovenError(f"The sandbox failed its self-test: a child could {', '.join(through)}.")
            return report.landlock, list(self_test.attempts(places))

    def alive(self) -> bool:
        return not self.ended and self._supervisor.poll() is None

    def load(self) -> Load:
        wanted, seconds = False, 0.0
        with suppress(psutil.Error):
            for process in self._process.children(recursive=True):
                with suppress(psutil.Error):
                    seconds += sum(process.cpu_times()[:4])  # Its own, and that of its children that have ended.
                    wanted = wanted or runnable(process.pid)
        return Load(wanted, seconds)

    def lookup_due(self) -> bool:
        return bool(self._settings.addresses) and monotonic() - self._resolved_at >= _RESOLVE_SECONDS

    def hosts_moved(self) -> bool:
        """The kernel's rules name addresses, so a child is of no use once a listed host has moved."""
        self._resolved_at = monotonic()
        with suppress(ShadowlaneError):  # The addresses that it has may outlast the resolver's trouble.
            return any(set(old).isdisjoint(_resolved(host)) for host, old in self._settings.addresses.items())
        return False

    def send(self, message: Any) -> None:
        assert self._input
        with suppress(OSError, ValueError):  # It has ended, and `receive` says why.
            protocol.send(self._input, marshal.dumps(message))

    def receive(self) -> protocol.Message:
        assert self._supervisor.stdout
        try:
            message: protocol.Message = _decode(protocol.receive(self._supervisor.stdout, protocol.MAX_MESSAGE_BYTES))
        except EOFError:
            raise ChildEndedError(self._why_ended()) from None
        except (ValueError, OSError, RecursionError, msgspec.DecodeError):
            raise ChildEndedError("The candidate's process sent something other than a message.") from None
        return message

    def kill(self) -> None:
        """From any thread. It does not wait, and whoever is reading from the child gets `ChildEndedError`."""
        self.ended = True
        if os.name != "posix":  # There the supervisor cannot catch the signal.
            kill_descendants(self._process)
        self._supervisor.terminate()

    def close(self) -> None:
        """By the thread that owns the child."""
        self.kill()
        try:
            self._supervisor.wait(5)
        except subprocess.TimeoutExpired:
            kill_descendants(self._process)
            self._supervisor.kill()
        if os.name == "posix" and self._supervisor.returncode not in (0, TERMINATED):
            with suppress(OSError):  # It was killed before it could clear up.
                os.killpg(self._supervisor.pid, signal.SIGKILL)
        if self.channel:
            with suppress(OSError):
                self.channel.shutdown(socket.SHUT_RDWR)  # It ends the relay's thread.
            with suppress(OSError, RuntimeError), self.channel, self._input:
                pass
        with suppress(OSError, RuntimeError), self._supervisor:  # A greenlet may still be reading a pipe.
            pass
        shutil.rmtree(self._settings.scratch, ignore_errors=True)

    def _why_ended(self) -> str:
        assert self._supervisor.stderr
        with suppress(subprocess.TimeoutExpired, ValueError):
            self.shut_down = self._supervisor.wait(5) == TERMINATED and not self.ended
            if lines := self._supervisor.stderr.read(65536).decode(errors="replace").strip().splitlines():
                return str(lines[-1][:1000])
        return "The candidate's process ended."


def _hidden(store: Path | None) -> list[str]:
    """The store's files and the ledger files, which stay out of reach even within a listed folder."""
    hidden = [str(user_ledger_folder())]
    if store:
        hidden += [str(sqlite_ledger_folder(store)), *(f"{store}{suffix}" for suffix in ("", *SQLITE_SIDE_FILES))]
    return hidden


def _resolved(host: str) -> list[str]:
    try:
        return list(dict.fromkeys(str(each[4][0]) for each in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)))
    except OSError as error:
        raise ShadowlaneError(f"Sandbox(hosts=...) lists {host}, which cannot be resolved: {error}.") from None
