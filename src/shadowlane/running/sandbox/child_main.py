"""The child that runs a candidate. It has no tool and no policy: each turn is a question to the service."""

import asyncio
import itertools
import marshal
import os
import pkgutil
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from contextvars import Context
from time import monotonic
from typing import Any

import msgspec

from shadowlane import green
from shadowlane.actions.descriptor import Call
from shadowlane.actions.playback import Halted, replayed_error
from shadowlane.actions.toolbox import Answer, Listing, Stopped, Toolbox
from shadowlane.errors import ShadowlaneError
from shadowlane.llm.cost import account
from shadowlane.llm.http_call import HttpCall
from shadowlane.plain import as_json_data
from shadowlane.record import Error
from shadowlane.recording import recorder as recording
from shadowlane.recording.journal import Journal
from shadowlane.recording.rebuild import rebuild
from shadowlane.recording.recorder import Recorder, current
from shadowlane.recording.snapshot import MAX_BYTES, TooLargeError
from shadowlane.running import calling
from shadowlane.running.calling import CandidateRecorder
from shadowlane.running.function import CandidateFunction, PrimarySignature
from shadowlane.running.relay import sockets
from shadowlane.running.sandbox import blocked_attempts, diagnosis, protocol, self_test, state, substitutes
from shadowlane.running.sandbox.refusals import MOST_REFUSALS, Refusal
from shadowlane.running.sandbox.refused_reads import Noticer
from shadowlane.running.sandbox.sending import unpickled

_GRACE_SECONDS = 0.1


class Pipes:
    """The pipes to the service, moved aside so that `print` and `input` cannot disturb them."""

    def __init__(self) -> None:
        self._in, self._out = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self.channel = socket.socket(fileno=os.dup(0)) if hasattr(socket, "send_fds") else None  # For the relay.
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
    """A list that sends each new item to the service, so that a killed run keeps what it spent and attempted."""

    def __init__(self, pipes: Pipes, message: Callable[[Any], protocol.Message]) -> None:
        self._pipes, self._message = pipes, message

    def append(self, item: Any) -> None:
        super().append(item)
        self._pipes.send(self._message(item))


class _RemoteToolbox(Toolbox):
    """One run's toolbox, which sends each turn to the service."""

    def __init__(self, pipes: Pipes, recorder: Recorder, listing: Listing, returns: dict[str, Any]) -> None:
        self._pipes, self._recorder, self._listing, self._returns = pipes, recorder, listing, returns

    def for_catalogue(self, _: object) -> Toolbox:
        """The wrapped agents that the candidate calls get this same toolbox."""
        return self

    async def _turn(self, calls: list[Call], *, can_wait: bool) -> list[Answer]:
        turn = protocol.Turn.of(calls, can_wait)
        with self._pipes.asking:
            if not self._recorder.open:
                raise Stopped("The run is over.")
            self._pipes.send(turn)
            reply = self._pipes.receive()
        if not isinstance(reply, list):
            raise Halted if reply is None else Stopped(reply)
        return [
            Answer(rebuild(result, self._returns.get(call.name, Any)), error and replayed_error(Error(*error)), refusal)
            for call, (result, error, refusal) in zip(calls, reply, strict=True)
        ]


class _Listener:
    """Passes on to the service what the candidate records, attempts and is refused, one run after another."""

    def __init__(self, pipes: Pipes, settings: protocol.Settings) -> None:
        self._pipes, self.muted = pipes, False
        self.noticer = Noticer(settings.package, settings.hidden, self._refused)
        self.begin()

    def begin(self) -> CandidateRecorder:
        pipes, journal = self._pipes, Journal()
        journal.blocked = _Relayed(pipes, protocol.Blocked)
        recorder = CandidateRecorder(journal=journal, on_error=self.failed)
        recorder.retrievals, recorder.calls = _Relayed(pipes, protocol.Retrieved), _Relayed(pipes, protocol.Spent)
        recording.whole_process, self._journal = recorder, journal
        self.refusals: list[Refusal] = []
        return recorder

    def blocked(self, attempt: str) -> None:
        if not self.muted:
            self._journal.block(attempt)

    def failed(self, error: BaseException) -> None:
        self.noticer.note_error(error, self.refusals)

    def _refused(self, refusal: Refusal) -> None:
        if not (self.muted or refusal in self.refusals) and len(self.refusals) < MOST_REFUSALS:
            self.refusals.append(refusal)
            self._pipes.send(protocol.Refused(refusal))


def _prove(pipes: Pipes, settings: protocol.Settings) -> None:
    from shadowlane.running.sandbox.confine import confine

    places = pipes.receive()
    try:
        landlock = confine(settings)
    except ShadowlaneError as error:
        pipes.send(protocol.Tried([], problem=str(error)))
        os._exit(0)
    pipes.send(protocol.Tried(list(self_test.refused(places)), landlock))


def _load(pipes: Pipes, load: protocol.Load, listener: _Listener) -> CandidateFunction:
    try:
        function = CandidateFunction(load.name, load.target if load.function is None else unpickled(load.function))
        function.fit(PrimarySignature(*load.signature))
    except BaseException as error:
        listener.failed(error)
        pipes.send(protocol.Loaded(problem=diagnosis.explain(error, load.target, listener.refusals)))
        os._exit(0)
    return function


def _types(pickles: dict[str, bytes], listener: _Listener) -> dict[str, Any]:
    """They may need modules that the candidate does not import. What those attempt is not held against it."""
    found = {}
    listener.muted = True
    for name, data in pickles.items():
        with suppress(BaseException):
            found[name] = unpickled(data)
    listener.muted = False
    return found


def _instrument(functions: dict[str, str], listener: _Listener) -> None:
    """Only for the frameworks that the candidate has loaded, since importing one takes seconds."""
    listener.muted = True
    for framework in functions.keys() & sys.modules.keys():
        with suppress(Exception):
            pkgutil.resolve_name(functions[framework])()
    listener.muted = False


def _wait_for(loop: asyncio.Runner, tasks: set[asyncio.Task[Any]], threads: set[threading.Thread]) -> None:
    """What a run sends off in the background would otherwise count against the next run, or against none."""
    deadline = monotonic() + _GRACE_SECONDS
    if tasks:
        loop.run(asyncio.wait(tasks, timeout=_GRACE_SECONDS))
    for thread in threads:
        with suppress(RuntimeError, AssertionError):  # One that is still starting, or that C code started.
            thread.join(deadline - monotonic())


def main(text: str) -> None:
    settings, pipes = msgspec.json.decode(text, type=protocol.Settings), Pipes()
    listener = _Listener(pipes, settings)
    if settings.enforce:
        _prove(pipes, settings)
    load = protocol.Load(*pipes.receive())
    if settings.enforce:
        substitutes.hide_env_files(settings.read, settings.scratch)
        substitutes.divert_log_handlers(settings.scratch)
        blocked_attempts.watch(settings, listener.blocked, listener.noticer)
        listener.noticer.watch(set(load.variables), set(load.model_servers))
    if pipes.channel:
        sockets.divert(pipes.channel)
    with substitutes.log_files_diverted(settings.scratch) if settings.enforce else nullcontext():
        function = _load(pipes, load, listener)
        _instrument(load.instruments, listener)
        function.add_hints(
            _types({name: it for name, it in load.hints.items() if name not in function.hints}, listener)
        )
        returns = _types(load.returns, listener)
    if pipes.channel and green.is_on():  # The module has put gevent's sockets in the place of Python's.
        sockets.divert(pipes.channel)
    if "uvloop" in sys.modules:  # If the module has made it the default, its connections would bypass the relay.
        with suppress(AttributeError):
            asyncio.set_event_loop_policy(None)
    loop = asyncio.Runner()
    pipes.send(protocol.Loaded(parameters=function.parameters))
    for earlier_runs in itertools.count():
        given, more, listing = pipes.receive()
        recorder, context = listener.begin(), Context()
        toolbox = _RemoteToolbox(pipes, recorder, listing or [], returns)
        recorder.toolbox = toolbox.for_catalogue
        if listing is not None and function.parameters.may_take("tools"):
            more["tools"] = toolbox
        context.run(current.set, recorder)
        earlier: set[object] = set(threading.enumerate())
        tasks: set[asyncio.Task[Any]] = set()
        outcome = context.run(calling.call, function, given, more, recorder)
        if outcome.unfinished is not None:
            earlier |= asyncio.all_tasks(loop.get_loop())
            outcome = loop.run(calling.finish(outcome.unfinished, outcome.seconds or 0.0), context=context)
            tasks = asyncio.all_tasks(loop.get_loop()) - earlier
        if pipes.forked:  # A copy that the candidate left running would take the next input.
            os._exit(0)
        with pipes.asking:
            recorder.close()
        if recorder.size > MAX_BYTES:
            outcome = calling.Outcome(error=Error.of(TooLargeError()), seconds=outcome.seconds)
        for http_call in list(recorder.attached(HttpCall)):
            account(recorder, http_call)
        _wait_for(loop, tasks, set(threading.enumerate()) - earlier)
        if not earlier_runs:
            with suppress(Exception):
                for place in state.empty_variables(function.function):
                    pipes.send(protocol.Refused(Refusal("state", place[:1000])))
        pipes.send(protocol.Done.of(outcome))
