"""The candidate's toolbox. It repeats the decision and never the effect, and never invents a success."""

import asyncio
import threading
import weakref
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

from shadowlane import green
from shadowlane.actions.descriptor import Call, Descriptor, Refusal, refusal_of
from shadowlane.actions.policy import Policy, decided, refusal
from shadowlane.actions.redacted import real_ruling
from shadowlane.actions.tape import Found, Tape
from shadowlane.actions.toolbox import Answer, Denied, Stopped, Toolbox, resolved
from shadowlane.actions.tools import Implementation, Tools
from shadowlane.record import Error, ToolStep
from shadowlane.recording.rebuild import rebuild
from shadowlane.recording.recorder import Recorder
from shadowlane.recording.snapshot import MAX_BYTES, fresh

_MOST_CALLS_AFTER_STOP = 50


class Catalogue(NamedTuple):
    """What a candidate may use of `Tools`. The real functions and the approver are not in it."""

    descriptors: Mapping[str, Descriptor]
    policy: Policy | None
    shadows: Mapping[str, Implementation]

    @classmethod
    def of(cls, tools: Tools) -> "Catalogue":
        return cls(tools._descriptors, tools._policy, tools._shadows)

    def decided(self, call: Call, facts: Mapping[str, Any]) -> tuple[ToolStep, dict[str, Any]]:
        return decided(call, self.descriptors.get(call.name), self.policy, facts)


class Recording(NamedTuple):
    """What a candidate's calls are answered from: the primary's calls, and the request's facts."""

    steps: Sequence[ToolStep] = ()
    facts: Mapping[str, Any] = {}
    context: object = None  # Only for a `shadow` implementation that asks for it.
    redacted: bool = False


class _Match(NamedTuple):
    step: ToolStep  # With its answer, or with where that is to come from.
    refusal: Refusal | None = None


class Halted(BaseException):
    """Ends a candidate that keeps catching `Stopped`, and would otherwise spin for good."""


class Playback:
    """One candidate run's side of the tools. It has one toolbox, from the first catalogue that it is asked with."""

    def __init__(self, recording: Recording, recorder: Recorder) -> None:
        self._recording, self._recorder = recording, recorder
        self._lock = threading.Lock()
        self._toolbox: Toolbox | None = None
        self._calls_after_stop = count()

    def toolbox(self, catalogue: Catalogue) -> Toolbox:
        with self._lock:
            if self._toolbox is None:
                self._catalogue, self._tape = catalogue, Tape(self._recording.steps, catalogue.descriptors)
                _playbacks[ticket := next(_tickets)] = self
                self._toolbox = _CandidateToolbox(ticket, catalogue.descriptors)
            return self._toolbox

    async def turn(self, calls: list[Call], can_wait: bool) -> list[Answer]:
        recorder, journal = self._recorder, self._recorder.journal_now()
        proposed = [self._proposed(call) for call in calls]
        with self._lock:
            if journal.stopped or not recorder.open or recorder.size > MAX_BYTES:
                raise Halted if next(self._calls_after_stop) > _MOST_CALLS_AFTER_STOP else Stopped(journal.stopped)
            matches = self._matched([step for step, _ in proposed], next(journal.turns)) if calls else []
            steps = [match.step for match in matches]
            # The whole turn is recorded before it stops, or a second parallel refund would stay hidden.
            entries = [object() for _ in steps]
            for entry, step in zip(entries, steps, strict=True):
                recorder.note(entry, step)
            unanswered = {step.side_effect for step in steps if not (step.source or step.error)}
            if unanswered:
                journal.stopped = "new_write" if "write" in unanswered else "unrecorded_read"
                raise Stopped(journal.stopped)
        work = [
            self._answer(entry, match, keywords, can_wait)
            for entry, match, (_, keywords) in zip(entries, matches, proposed, strict=True)
        ]
        return await asyncio.gather(*work) if can_wait and len(work) > 1 else [await each for each in work]

    def _proposed(self, call: Call) -> tuple[ToolStep, dict[str, Any]]:
        step, keywords = self._catalogue.decided(call, self._recording.facts)
        if self._recording.redacted and (real := real_ruling(step, self._recording.steps)):
            step = step.replace(policy=real)
        return step, keywords

    def _matched(self, steps: list[ToolStep], turn: int) -> list[_Match]:
        """Find each step's answer. Writes go first: a turn has no order."""
        self._tape.begin_turn()
        steps = [step.replace(turn=turn) for step in steps]
        writes = {at: self._tape.write(step) for at, step in enumerate(steps) if step.side_effect == "write"}
        return [_played(step, writes[at]) if at in writes else self._read(step) for at, step in enumerate(steps)]

    def _read(self, step: ToolStep) -> _Match:
        if step.policy is None:
            return _Match(step, "invalid")
        if step.policy.result == "deny":
            return _Match(step.replace(error=refusal(step.action, step.policy)), "denied")
        found = self._tape.read(step)
        # Nobody approves for a candidate, so a read that needs approval is only ever played back.
        if (found is None or found.stale) and step.action in self._catalogue.shadows and step.policy.result == "allow":
            return _Match(step.replace(source="shadow", stale=self._tape.primary_has_written))
        return _played(step, found)

    async def _answer(self, entry: object, match: _Match, keywords: dict[str, Any], can_wait: bool) -> Answer:
        if (step := match.step).source != "shadow":
            descriptor = self._catalogue.descriptors.get(step.action)
            result = rebuild(fresh(step.result), descriptor.returns if descriptor else Any)
            return Answer(result, replayed_error(step.error) if step.error else None, match.refusal)
        try:
            read = self._catalogue.shadows[step.action]
            reading = green.on_request_hub(lambda: read(keywords, self._recording.context))
            result = await resolved(reading, can_wait=can_wait)
            self._recorder.note(entry, step.replace(result=result))
        except Exception as error:
            self._recorder.note(entry, step.replace(error=Error.of(error)))
            return Answer(error=error)
        return Answer(result)


def _played(step: ToolStep, found: Found | None) -> _Match:
    if found is None:
        return _Match(step.replace(error=None))
    played = step.replace(source="recorded", stale=found.stale, result=found.step.result, error=found.step.error)
    return _Match(played, refusal_of(found.step))


def replayed_error(error: Error) -> Exception:
    """An exception of the recorded class, if its name is unambiguous, so that a candidate's `except` clauses work."""
    if error.type == "Denied":
        return Denied(error.message)
    named, frontier = set(), [Exception]
    while frontier:
        frontier += (kind := frontier.pop()).__subclasses__()
        if kind.__name__ == error.type and kind.__module__ != __name__:
            named.add(kind)
    builtin = {kind for kind in named if kind.__module__ == "builtins"}
    [base] = builtin or (named if len(named) == 1 else [Exception])
    try:
        return _replayed(error.type, base)(error.message)
    except TypeError:
        return _replayed(error.type, Exception)(error.message)


@cache
def _replayed(name: str, base: type[Exception]) -> type[Exception]:
    """A plain subclass, since the class's own constructor and text may need what was not recorded."""
    return type(name, (base,), {"__init__": Exception.__init__, "__str__": Exception.__str__, "__module__": __name__})


_tickets = count()
_playbacks: weakref.WeakValueDictionary[int, Playback] = weakref.WeakValueDictionary()


class _CandidateToolbox(Toolbox):
    """It holds only schemas and a number, so a candidate cannot reach the application's functions through it."""

    def __init__(self, ticket: int, descriptors: Mapping[str, Descriptor]) -> None:
        super().__init__(descriptors.values())
        self._ticket = ticket

    async def _turn(self, calls: list[Call], *, can_wait: bool) -> list[Answer]:
        if (playback := _playbacks.get(self._ticket)) is None:
            raise Stopped("The run is over.")
        return await playback.turn(calls, can_wait)
