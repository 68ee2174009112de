"""The child that runs a candidate. It has no tool and no policy: each turn is a question to the service."""

import asyncio
import importlib
import io
import marshal
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from time import monotonic
from typing import Any

import msgspec

from shadowlane.actions.descriptor import Call
from shadowlane.actions.playback import Halted, replayed_error
from shadowlane.actions.toolbox import Answer, Listing, Stopped, Toolbox
from shadowlane.llm.cost import account
from shadowlane.plain import as_json_data
from shadowlane.record import Error
from shadowlane.recording import recorder as recording
from shadowlane.recording.journal import Journal
from shadowlane.recording.rebuild import rebuild
from shadowlane.recording.recorder import Recorder, current
from shadowlane.recording.snapshot import MAX_BYTES, TooLargeError
from shadowlane.running import calling
from shadowlane.running.candidate import Candidate
from shadowlane.running.sandbox import blocked_attempts, confine, diagnosis, protocol, self_test
from shadowlane.running.target import PrimarySignature, Target

_GRACE_SECONDS = 0.1


class Line:
    """The pipes to the service, moved aside so that `print` and `input` cannot disturb them."""

    def __init__(self) -> None:
        self._in, self._out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1):
            os.dup2(nothing, descriptor)
        os.close(nothing)
        self._pid = os.getpid()
        self._sending, self.asking = threading.RLock(), threading.Lock()

    @property
    def forked(self) -> bool:
        return os.getpid() != self._pid

    def send(self, message: protocol.Message) -> None:
        if not self.forked:
            with self._sending:
                protocol.send(self._out, msgspec.json.encode(as_json_data(msgspec.to_builtins(message))))

    def receive(self) -> Any:
        try:
            return marshal.loads(protocol.receive(self._in))
        except EOFError:
            os._exit(0)


class _Relayed(list[Any]):
    """Sent at once, so that a run which is killed keeps what it had spent and attempted."""

    def __init__(self, line: Line, message: Callable[[Any], protocol.Message]) -> None:
        self._line, self._message = line, message

    def append(self, item: Any) -> None:
        super().append(item)
        self._line.send(self._message(item))


class _RemoteToolbox(Toolbox):
    def __init__(self, line: Line, recorder: Recorder, listing: Listing, returns: dict[str, Any]) -> None:
        self._line, self._recorder, self._listing, self._returns = line, recorder, listing, returns

    def toolbox(self, _: object) -> Toolbox:
        """It stands in for a playback too, for the wrapped agents that the candidate calls."""
        return self

    async def _turn(self, calls: list[Call], *, can_wait: bool) -> list[Answer]:
        turn = protocol.Turn.of(calls, can_wait)
        with self._line.asking:
            if not self._recorder.open:
                raise Stopped("The run is over.")
            self._line.send(turn)
            reply = self._line.receive()
        if not isinstance(reply, list):
            raise Halted if reply is None else Stopped(reply)
        return [
            Answer(rebuild(result, self._returns.get(call.name, Any)), error and replayed_error(Error(*error)))
            for call, (result, error) in zip(calls, reply, strict=True)
        ]


class _KnownTypes(pickle.Unpickler):
    """Reads the service's type hints, without importing production's modules for them."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] in sys.stdlib_module_names:
            importlib.import_module(module)
        return super().find_class(module, name) if module in sys.modules else Any


def _hints(pickled: dict[str, bytes]) -> dict[str, Any]:
    hints = {}
    for name, data in pickled.items():
        with suppress(Exception):
            hints[name] = _KnownTypes(io.BytesIO(data)).load()
    return hints


def _listen(line: Line) -> Recorder:
    journal = Journal()
    journal.blocked = _Relayed(line, protocol.Blocked)
    recorder = Recorder(in_candidate=True, journal=journal)
    recorder.retrievals, recorder.calls = _Relayed(line, protocol.Retrieved), _Relayed(line, protocol.Spent)
    recording.whole_process = recorder
    return recorder


def _load(line: Line, settings: protocol.Settings, name: str, offer: PrimarySignature, journal: Journal) -> Target:
    try:
        target = Target(Candidate(settings.target, name=name))
        target.fit(offer)
    except BaseException as error:
        line.send(protocol.Loaded(problem=diagnosis.explain(error, settings.target, journal.blocked)))
        os._exit(0)
    line.send(protocol.Loaded(takes_seed="seed" in target.names))
    return target


def _wait_for(loop: asyncio.Runner, tasks: set[asyncio.Task[Any]], threads: set[threading.Thread]) -> None:
    """What a run sends off in the background would otherwise count against the next run, or against none."""
    deadline = monotonic() + _GRACE_SECONDS
    if tasks:
        loop.run(asyncio.wait(tasks, timeout=_GRACE_SECONDS))
    for thread in threads:
        with suppress(RuntimeError, AssertionError):  # One that is still starting, or that C code started.
            thread.join(deadline - monotonic())


def main(text: str) -> None:
    settings, line = msgspec.json.decode(text, type=protocol.Settings), Line()
    at_import = _listen(line).journal_now()
    if settings.enforce:
        confine.seal()
        line.send(protocol.Tried(list(self_test.refused(line.receive()))))
        blocked_attempts.watch(settings, lambda attempt: recording.whole_process.journal_now().block(attempt))  # type: ignore[union-attr]
    name, fields, hints, returns = line.receive()
    target = _load(line, settings, name, PrimarySignature(*fields), at_import)
    target.borrow(_hints(hints))
    returns, loop = _hints(returns), asyncio.Runner()
    while True:
        given, more, listing = line.receive()
        recorder, context = _listen(line), Context()
        recorder.playback = _RemoteToolbox(line, recorder, listing or [], returns)
        if listing is not None and target.takes_tools:
            more["tools"] = recorder.playback
        context.run(current.set, recorder)
        earlier: set[object] = set(threading.enumerate())
        tasks: set[asyncio.Task[Any]] = set()
        outcome = context.run(calling.call, target, given, more, recorder)
        if outcome.unfinished is not None:
            earlier |= asyncio.all_tasks(loop.get_loop())
            outcome = loop.run(calling.finish(outcome.unfinished, outcome.seconds or 0.0), context=context)
            tasks = asyncio.all_tasks(loop.get_loop()) - earlier
        if line.forked:  # A copy that the candidate left running would take the next input.
            os._exit(0)
        with line.asking:
            recorder.close()
        if recorder.size > MAX_BYTES:
            outcome = calling.Outcome(error=Error.of(TooLargeError()), seconds=outcome.seconds)
        for http_call in list(recorder.http_calls):
            account(recorder, http_call)
        _wait_for(loop, tasks, set(threading.enumerate()) - earlier)
        line.send(protocol.Done(outcome.output, outcome.error, outcome.seconds or 0.0))
