"""The primary's toolbox: the only one that executes."""

import asyncio
from collections.abc import Mapping
from typing import Any, NamedTuple

from shadowlane.actions.descriptor import Call, propose
from shadowlane.actions.policy import Decision, proposal_of, refusal, rule
from shadowlane.actions.toolbox import Answer, Denied, Toolbox, refuse_in_candidate, resolved
from shadowlane.actions.tools import Tools
from shadowlane.record import Error, Ruling, ToolStep
from shadowlane.recording.messages import Messages
from shadowlane.recording.recorder import Recorder, listening
from shadowlane.recording.snapshot import SnapshotError, fresh, snapshot

_messages = Messages()

MISSING = object()  # The context of a request whose `context` hook raised.


class Request(NamedTuple):
    facts: Mapping[str, Any] | None  # None if the hook raised.
    context: object


class LiveToolbox(Toolbox):
    def __init__(self, tools: Tools, request: Request) -> None:
        super().__init__(tools._descriptors.values())
        self._tools, self._request = tools, request
        # Found now, so that calls from the primary's own threads are recorded too.
        self._journals = {recorder: recorder.journal_now() for recorder in listening(0)}

    async def _turn(self, calls: list[Call], *, can_wait: bool) -> list[Answer]:
        for call in calls:
            refuse_in_candidate(str(call.name))
        turns = {recorder: next(journal.turns) for recorder, journal in self._journals.items()} if calls else {}
        if can_wait and len(calls) > 1:
            return await asyncio.gather(*(self._answer(call, turns, can_wait) for call in calls))
        return [await self._answer(call, turns, can_wait) for call in calls]

    async def _answer(self, call: Call, turns: dict[Recorder, int], can_wait: bool) -> Answer:
        tools = self._tools
        step, keywords = propose(call, tools._descriptors.get(call.name))
        if not step.invalid:
            step = step.replace(policy=rule(tools._policy, step, self._request.facts))
        entry = object()
        _note(turns, entry, step, keywords)
        try:
            step = await self._cleared(step, can_wait)
            if step.error:
                return Answer(error=Denied(step.error.message))
            step = step.replace(source="executed")
            try:
                result = await resolved(tools._real[call.name](keywords, self._request.context), can_wait=can_wait)
            except BaseException as error:
                step = step.replace(error=Error.of(error))
                if isinstance(error, Exception):
                    return Answer(error=error)
                raise
            step = step.replace(result=result)
            return Answer(result)
        finally:
            _note(turns, entry, step)

    async def _cleared(self, step: ToolStep, can_wait: bool) -> ToolStep:
        """The step with an error, unless it may run."""
        real, ruling = self._tools._real.get(step.action), step.policy
        if ruling is None:
            return step
        if real is None:
            return step.replace(error=Error("Denied", f"There is no tool named {step.action}."))
        if real.context and self._request.context is MISSING:
            return step.replace(error=Error("Denied", f"{step.action} was not run: it is unavailable."))
        if ruling.result == "require_approval":
            step = step.replace(approved=await self._approved(step, ruling, can_wait))
        return step if ruling.result == "allow" or step.approved else step.replace(error=refusal(step.action, ruling))

    async def _approved(self, step: ToolStep, ruling: Ruling, can_wait: bool) -> bool:
        if self._tools._approve is None:
            return False
        decision = Decision(ruling.result, ruling.reason_codes)
        try:
            granted = self._tools._approve(proposal_of(step), decision, fresh(self._request.facts))
            return await resolved(granted, can_wait=can_wait) is True
        except Exception as error:
            _messages.once(f"approve= raised {type(error).__name__}, which refuses the call. If async, it needs acall.")
            return False


def _note(turns: dict[Recorder, int], entry: object, step: ToolStep, keywords: object = None) -> None:
    for recorder, turn in turns.items():
        try:
            snapshot(keywords)
            recorder.note(entry, step.replace(turn=turn))
        except SnapshotError as error:
            recorder.journal_now().unsupported = True
            _messages.once(f"Requests are excluded because a call of {step.action} cannot be snapshotted: {error}.")
