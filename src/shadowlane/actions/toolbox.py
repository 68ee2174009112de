"""`Toolbox`: what an agent calls its tools through. Both sides see the same names, schemas and methods."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from shadowlane.actions.descriptor import NOT_RUN, Call, Descriptor, Refusal
from shadowlane.recording.recorder import candidate_run
from shadowlane.recording.snapshot import fresh

T = TypeVar("T")
Listing = list[tuple[str, str, dict[str, Any], dict[str, Any]]]  # Each an `Offered`, as a tuple that `marshal` takes.
CallLike = Sequence[Any] | Mapping[str, Any]


class Denied(Exception):
    """The call was not run: the policy or the approver refused it, or it was invalid. The message suits a model."""


class Stopped(Exception):
    """The candidate's run is over: its next step has no truthful answer. Catching this changes nothing."""


class Answer(NamedTuple):
    """What came of one call."""

    result: Any = None
    error: Exception | None = None
    refusal: Refusal | None = None  # Set if the toolbox refused the call, and not if the tool itself raised `Denied`.


class Offered(NamedTuple):
    """A tool, as both sides know it."""

    name: str
    description: str
    schema: dict[str, Any]
    native: dict[str, Any]


class Toolbox(ABC):
    """One side's tools. A `call` or `call_all` is one turn. Arguments are a mapping, or the model's JSON text."""

    def __init__(self, descriptors: Iterable[Descriptor]) -> None:
        self._listing = listing_of(descriptors)

    def schemas(self, format: Literal["openai", "responses", "anthropic"] = "openai") -> list[dict[str, Any]]:
        """The `tools` of a request to Chat Completions, to the Responses API, or to Anthropic's Messages."""
        if format not in ("openai", "responses", "anthropic"):
            raise ValueError(f'format must be "openai", "responses" or "anthropic", got {format!r}.')
        key = "input_schema" if format == "anthropic" else "parameters"
        tools = [{"name": name, "description": text, key: fresh(schema)} for name, text, schema, _ in self._listing]
        if format == "openai":
            return [{"type": "function", "function": tool} for tool in tools]
        # The Responses API is strict unless told otherwise, which would make every optional parameter required.
        return [{"type": "function", **tool, "strict": False} for tool in tools] if format == "responses" else tools

    def call(
        self,
        name: str,
        args: Mapping[str, Any] | str | None = None,
        *,
        reason_code: str | None = None,
        confidence: float | None = None,
        confidence_source: Literal["model", "calibrator"] = "model",
    ) -> Any:
        """The tool's result or its exception. Raises `Denied`, or in a candidate `Stopped`."""
        return self.call_all([Call(name, args, reason_code, confidence, confidence_source)])[0]

    async def acall(
        self,
        name: str,
        args: Mapping[str, Any] | str | None = None,
        *,
        reason_code: str | None = None,
        confidence: float | None = None,
        confidence_source: Literal["model", "calibrator"] = "model",
    ) -> Any:
        """`call`, for async tools too."""
        return (await self.acall_all([Call(name, args, reason_code, confidence, confidence_source)]))[0]

    def call_all(self, calls: Iterable[CallLike], *, return_exceptions: bool = False) -> list[Any]:
        """The calls of one turn, each `(name, args)` or a mapping of `call`'s parameters.

        All are tried. The first exception is then raised, or with `return_exceptions` each takes its result's place.
        """
        return _results(at_once(self._turn(_calls(calls), can_wait=False)), return_exceptions)

    async def acall_all(self, calls: Iterable[CallLike], *, return_exceptions: bool = False) -> list[Any]:
        """`call_all`, for async tools too. They run concurrently."""
        return _results(await self._turn(_calls(calls), can_wait=True), return_exceptions)

    @abstractmethod
    async def _turn(self, calls: list[Call], *, can_wait: bool) -> list[Answer]:
        """Answer the calls of one turn. It serves the sync methods too, by never suspending unless `can_wait`."""


def listing_of(descriptors: Iterable[Descriptor]) -> Listing:
    return [(each.name, each.description, each.parameters.schema, each.native) for each in descriptors]


def offered_by(toolbox: Toolbox) -> list[Offered]:
    return list(map(Offered._make, toolbox._listing))


async def answers_of(toolbox: Toolbox, calls: list[Call], *, can_wait: bool = True) -> list[Answer]:
    return await toolbox._turn(calls, can_wait=can_wait)


async def resolved(value: Any, *, can_wait: bool) -> Any:
    if not inspect.isawaitable(value):
        return value
    if can_wait:
        return await value
    if inspect.iscoroutine(value):
        value.close()
    raise TypeError("This tool or approver is async. Use `await tools.acall(...)`.")


def refuse_in_candidate(action: str) -> None:
    """Raises in a candidate's context. Safety cannot rest on this, since a plain thread lacks that context."""
    if run := candidate_run():
        run.journal_now().block(f"tool:{action}")
        raise Denied(f"{action} {NOT_RUN}: a candidate may call it only through its own toolbox.")


def _calls(calls: Iterable[CallLike]) -> list[Call]:
    try:
        return [Call(**each) if isinstance(each, Mapping) else Call(*_not_text(each)) for each in calls]
    except TypeError:
        raise TypeError('Each call must be (name, args), or a mapping such as {"name": ..., "args": ...}.') from None


def _not_text(call: Sequence[Any]) -> Sequence[Any]:
    if isinstance(call, str):
        raise TypeError
    return call


def at_once(turn: Coroutine[Any, Any, T]) -> T:
    try:
        turn.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("A turn that may not wait did so.")


def _results(answers: list[Answer], return_exceptions: bool) -> list[Any]:
    for answer in answers:
        if answer.error is not None and not return_exceptions:
            raise answer.error
    return [answer.result if answer.error is None else answer.error for answer in answers]
