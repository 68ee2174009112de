"""A candidate's tools, which hold no function, and what ends its run."""

import asyncio
from collections.abc import Collection
from concurrent.futures import Future
from typing import Any, NoReturn
from uuid import UUID

from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp

from shadowlane.actions.descriptor import Call
from shadowlane.actions.toolbox import Answer, Stopped, Toolbox, answers_of
from shadowlane.errors import ShadowlaneError
from shadowlane.integrations.langchain import safety_checks
from shadowlane.integrations.langchain._private_api import as_output
from shadowlane.integrations.langchain.turns import COMMAND, HandledToolError, Key, Side, Turn, told_to_model
from shadowlane.recording.recorder import candidate_run


class Ended(BaseException):
    """Ends a candidate's run. It is not an Exception, which tool nodes and middleware would swallow or retry."""

    def __init__(self, why: BaseException) -> None:
        self.why = why


class CandidateSide(Side):
    """A candidate's run. Once something has ended it, every later step ends it again."""

    raise_error = True

    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__(toolbox)
        self.uncached: list[object] = []  # The serialized form of each model that was seen to use no cache.
        self._why: BaseException | None = None

    def allow(self, names: Collection[str]) -> None:
        if registered := self.native.keys() & names:
            raise ValueError(f"allow names {min(registered)!r}, a registered tool. Use the one that `build` is given.")
        super().allow(names)

    def raise_if_ended(self) -> None:
        if self._why is not None:
            raise Ended(self._why)

    def _end(self, why: BaseException) -> NoReturn:
        self._why = self._why or why
        raise Ended(self._why)

    def refuse(self, problem: str | None) -> None:
        self.raise_if_ended()
        if problem:
            self._end(ShadowlaneError(problem))

    def on_llm_start(self, *given: Any, run_id: UUID, invocation_params: Any = None, **_: Any) -> None:
        model, prompts = given
        self.refuse(safety_checks.in_model(model, self) or safety_checks.in_request(invocation_params or {}))
        self._asking(run_id, invocation_params, prompts)

    on_chat_model_start = on_llm_start

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        self._replied(run_id, response)

    def on_tool_start(self, serialized: dict[str, Any], *_: Any, **__: Any) -> None:
        """Our own tools report no start, so this is one that was out of sight when the agent was checked."""
        self.raise_if_ended()
        if (name := serialized["name"]) not in self.allowed:
            if run := candidate_run():
                run.journal_now().block(f"tool:{name}")
            self._end(ShadowlaneError(safety_checks.foreign_tool(name)))

    async def _ask(self, calls: list[Call], can_wait: bool) -> list[Answer]:
        self.raise_if_ended()
        try:
            return await answers_of(self.toolbox, calls, can_wait=can_wait)
        except Stopped as stop:
            self._end(stop)

    async def _propose(self, turn: Turn, can_wait: bool) -> None:
        await self._ask([*turn.calls.values(), *turn.unrunnable], can_wait)

    async def _answer(
        self, handed: BaseTool, call: Call, turn: Turn, key: Key, given: Any, options: dict[str, Any], can_wait: bool
    ) -> Any:
        answer = await self._played(call, key, turn, can_wait)
        result, error = answer.result, answer.error
        if isinstance(error, GraphBubbleUp) or (isinstance(result, dict) and COMMAND in result):
            self._end(ShadowlaneError(safety_checks.steering(call.name)))
        if type(error).__name__ in ("HandledToolError", "ValidationError"):  # The primary's model was told of these.
            return told_to_model(HandledToolError(str(error)), call.name, options)
        if error is not None:
            if answer.refusal:
                return told_to_model(error, call.name, options)
            raise error
        return as_output(result, call.name, options, has_artifact=self.native[call.name].get("has_artifact", False))

    async def _played(self, call: Call, key: Key, turn: Turn, can_wait: bool) -> Answer:
        """The first call to arrive asks for the whole turn, and the others wait for that."""
        with self._lock:
            first = turn.begun is None
            if first:
                turn.begun = turn.calls | {key: call}, Future()
                turn.begun[1].set_running_or_notify_cancel()
            calls, answers = turn.begun
        if first:
            try:
                found = await self._ask([*calls.values(), *turn.unrunnable], can_wait)
                answers.set_result(dict(zip(calls, found, strict=False)))
            except BaseException as error:
                answers.set_result(error)
        found = await asyncio.wrap_future(answers) if can_wait else answers.result()
        if isinstance(found, BaseException):
            raise found
        if calls[key] != call:  # Middleware has changed it since the model made it.
            return (await self._ask([call], can_wait))[0]
        answer: Answer = found[key]
        return answer
