"""The service's side of loading a candidate into a child, and of one run there."""

from time import perf_counter
from typing import TYPE_CHECKING, Any

from shadowlane.actions.descriptor import Call
from shadowlane.actions.playback import Catalogue, Halted
from shadowlane.actions.toolbox import Answer, Stopped, answers_of, at_once, listing_of
from shadowlane.errors import ShadowlaneError
from shadowlane.record import MAX_ERROR_CHARS, Error
from shadowlane.recording import instrumented
from shadowlane.recording.recorder import record_contexts, spend
from shadowlane.recording.snapshot import snapshot
from shadowlane.running.attempt import Attempt
from shadowlane.running.calling import Outcome
from shadowlane.running.on_loop import LoopRun
from shadowlane.running.sandbox import protocol, state, variables
from shadowlane.running.sandbox.code import Code
from shadowlane.running.sandbox.errors import ChildEndedError
from shadowlane.running.sandbox.refusals import Refusal, distinct, printable
from shadowlane.running.slowness import SlownessBreaker

if TYPE_CHECKING:
    from shadowlane.running.sandbox.child_handle import Child

_NO_TOOLS = Catalogue({}, None, {})


def load(child: "Child", code: Code, catalogue: Catalogue | None) -> None:
    """Have the child load the candidate."""
    returns = {name: each.returns for name, each in (catalogue or _NO_TOOLS).descriptors.items()}
    hints = code.signature.hints | (code.function.hints if code.function else {})
    signature = tuple(code.signature._replace(hints={}))
    sent = code.sent(), signature, code.pickled_hints(hints), code.pickled_hints(returns)
    known = child.service_variables
    service = list(known), variables.model_servers(known), instrumented.functions.copy()
    child.send(tuple(protocol.Load(code.candidate.name, code.name, *sent, *service)))
    try:
        while not isinstance(message := child.receive(), protocol.Loaded):
            if isinstance(message, protocol.Blocked):
                child.attempts_at_import.block(message.attempt)
            elif isinstance(message, protocol.Refused):
                child.refusals_at_import = distinct([*child.refusals_at_import, message.refusal])
    except ChildEndedError as error:
        raise ShadowlaneError(f"Importing {code.name!r} did not finish. {error}") from None
    if message.problem:
        raise ShadowlaneError(printable(message.problem[:MAX_ERROR_CHARS]).strip())
    child.parameters = message.parameters


def run(child: "Child", attempt: Attempt, catalogue: Catalogue | None, refusals: list[Refusal]) -> Outcome:
    """Blocks until the child has answered or is killed, and adds to `refusals`. It is called in the run's context."""
    started, journal = perf_counter(), attempt.recorder.journal_now()
    while child.attempts_at_import.blocked:
        journal.block(child.attempts_at_import.blocked.pop(0))
    try:
        more = {"seed": attempt.seed} if attempt.seed is not None and "seed" in child.parameters.names else {}
        child.send((attempt.given, more, listing_of(catalogue.descriptors.values()) if catalogue else None))
        while True:
            match child.receive():
                case protocol.Done() as done:
                    return done.outcome(perf_counter() - started)
                case protocol.Retrieved(texts):
                    record_contexts(texts)  # type: ignore[arg-type]
                case protocol.Spent(call):
                    spend(call)
                case protocol.Blocked(what):
                    journal.block(what)
                case protocol.Refused(refusal):
                    if refusal.kind != "state" or state.is_filled(refusal.name):
                        refusals[:] = distinct([*refusals, refusal])
                case protocol.Turn() as turn:
                    child.send(_reply(attempt, catalogue or _NO_TOOLS, turn.calls(), turn.can_wait))
                case _:
                    raise ChildEndedError("The candidate's process sent a message out of turn.")
    except BaseException as error:
        child.kill()
        return Outcome(error=Error.of(error), seconds=perf_counter() - started)


def _reply(attempt: Attempt, catalogue: Catalogue, calls: list[Call], can_wait: bool) -> Any:
    """The policy and the `shadow` implementations run here, out of the child's reach."""
    needs_loop = can_wait and any(call.name in catalogue.shadows for call in calls)

    async def turn() -> Any:
        try:
            answers = await answers_of(attempt.recorder.toolbox(catalogue), calls, can_wait=needs_loop)
        except Stopped as stop:
            return str(stop)
        except Halted:
            return None
        return [_plain(answer) for answer in answers]

    if not needs_loop:
        return at_once(turn())
    task = LoopRun(turn(), attempt.context.copy(), SlownessBreaker())
    return task.wait(attempt.loop(), float("inf"), lambda: attempt.recorder.open)


def _plain(answer: Answer) -> tuple[Any, tuple[str, str] | None, str | None]:
    error = None if answer.error is None else Error.of(answer.error)
    return snapshot(answer.result)[0], (error.type, error.message) if error else None, answer.refusal
