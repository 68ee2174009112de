"""The primary's toolbox: the only one that executes."""

import asyncio
from collections.abc import Mapping
from typing import Any, NamedTuple

from shadowlane.actions.descriptor import NOT_RUN, Call, Descriptor, refusal_of
from shadowlane.actions.policy import Decision, decided, proposal_of, refusal
from shadowlane.actions.toolbox import Answer, Denied, Toolbox, refuse_in_candidate, resolved
from shadowlane.actions.tools import Implementation, Tools
from shadowlane.record import Error, Ruling, ToolStep
from shadowlane.recording.log import OnceLog
from shadowlane.recording.recorder import listening
from shadowlane.recording.snapshot import SnapshotError, fresh, snapshot

_log = OnceLog()

MISSING = object()  # The context of a request whose `context` hook raised.


class Request(NamedTuple):
    facts: Mapping[str, Any] | None  # None if the hook raised.
    context: object


class LiveToolbox(Toolbox):
    """The toolbox that the primary is given for one request."""

    def __init__(self, tools: Tools, request: Request) -> None:
        super().__init__(tools._descriptors.values())
        self._live = Live(tools, request)

    async def _turn(self, calls: list[Call], *, can_wait: bool) -> list[Answer]:
        for call in calls:
            refuse_in_candidate(str(call.name))
        if not calls:
            return []
        turn = LiveTurn(self._live)
        if can_wait and len(calls) > 1:
            return await asyncio.gather(*(turn.answer(call) for call in calls))
        return [await turn.answer(call, can_wait=can_wait) for call in calls]


class Live:
    """The real tools, for one request. An integration uses it directly, because its framework schedules the calls."""

    def __init__(self, tools: Tools, request: Request) -> None:
        self.descriptors: Mapping[str, Descriptor] = tools._descriptors
        self.real: Mapping[str, Implementation] = tools._real
        self.policy, self.approve, self.request = tools._policy, tools._approve, request
        # Found now, so that calls from the primary's own threads are recorded too.
        self.journals = {recorder: recorder.journal_now() for recorder in listening(0)}

    @staticmethod
    def of(toolbox: Toolbox) -> "Live | None":
        """The real tools behind a toolbox, or None for a candidate's."""
        return toolbox._live if isinstance(toolbox, LiveToolbox) else None

    def decided(self, call: Call) -> tuple[ToolStep, dict[str, Any]]:
        return decided(call, self.descriptors.get(call.name), self.policy, self.request.facts)

    def exclude(self, why: str) -> None:
        """Exclude the request, because the primary makes a call that its record would not show."""
        for recorder, journal in self.journals.items():
            if recorder.open:
                journal.unsupported = True
                _log.once(f"Requests are excluded because {why}.")

    async def cleared(self, step: ToolStep, can_wait: bool) -> ToolStep:
        """The step with an error, unless it may run."""
        real, ruling = self.real.get(step.action), step.policy
        if ruling is None:
            return step
        if real is None:
            return unknown(step)
        if real.context and self.request.context is MISSING:
            return step.replace(error=Error("Denied", f"{step.action} {NOT_RUN}: it is unavailable."))
        if ruling.result == "require_approval":
            step = step.replace(approved=await self._approved(step, ruling, can_wait))
        return step if ruling.result == "allow" or step.approved else step.replace(error=refusal(step.action, ruling))

    async def _approved(self, step: ToolStep, ruling: Ruling, can_wait: bool) -> bool:
        if self.approve is None:
            return False
        decision = Decision(ruling.result, ruling.reason_codes)
        try:
            granted = self.approve(proposal_of(step), decision, fresh(self.request.facts))
            return await resolved(granted, can_wait=can_wait) is True
        except Exception as error:
            _log.once(
                f"approve= raised {type(error).__name__}, so the tool call is refused. If approve= is async, call the "
                "tool with `await tools.acall(...)`."
            )
            return False


class LiveTurn:
    """The calls of one reply of the primary's model, which may come one by one."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._numbers = {recorder: next(journal.turns) for recorder, journal in live.journals.items()}

    async def answer(self, call: Call, *, can_wait: bool = True, noted: object = None) -> Answer:
        """Decide on the call, and run it if it may. It takes the place of the entry that was `noted` for it."""
        refuse_in_candidate(str(call.name))
        live = self._live
        for recorder, journal in live.journals.items():
            if recorder.open:
                journal.entries.pop(noted, None)
        step, keywords = live.decided(call)
        entry = self.note(step, keywords)
        try:
            step = await live.cleared(step, can_wait)
            if step.error:
                return Answer(error=Denied(step.error.message), refusal=refusal_of(step))
            step = step.replace(source="executed")
            try:
                result = await resolved(live.real[call.name](keywords, live.request.context), can_wait=can_wait)
            except BaseException as error:
                step = step.replace(error=Error.of(error))
                if isinstance(error, Exception):
                    return Answer(error=error)
                raise
            step = step.replace(result=result)
            return Answer(result)
        finally:
            self.note(step, entry=entry)

    def note(self, step: ToolStep, keywords: object = None, *, entry: object = None) -> object:
        """Record a call without running it. Returns its entry."""
        entry = entry or object()
        try:
            for recorder, number in self._numbers.items():
                snapshot(keywords)
                recorder.note(entry, step.replace(turn=number))
        except SnapshotError as error:
            self._live.exclude(f"a call of {step.action} cannot be snapshotted: {error}")
        return entry


def unknown(step: ToolStep) -> ToolStep:
    return step.replace(error=Error("Denied", f"There is no tool named {step.action}."))
