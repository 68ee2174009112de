"""What a request asks, in the words of no API."""

from collections.abc import Set
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from shadowlane.llm.wire.streams import Json
from shadowlane.record import Api

MALFORMED = "a malformed request"
FINAL_ASSISTANT = "a final assistant message"  # Some APIs have the model continue it, and others answer it.
SYSTEM_ROLES = ("system", "developer")

_T = TypeVar("_T")


class UntranslatableError(Exception):
    """The target cannot be asked the same question. `what` says what cannot be kept, and holds no user's text."""

    def __init__(self, what: str) -> None:
        super().__init__(what)
        self.what = what


class Media(NamedTuple):
    """An inline image or PDF."""

    media_type: str
    data: str  # In base64.
    name: str | None = None
    detail: str | None = None


Part = str | Media


@dataclass(slots=True)
class Call:
    """A tool call in the history. It holds its own result, since every API wants the result right after it."""

    id: str | None
    name: str
    arguments: str | Json  # The model's JSON text, or the data that it stood for.
    result: list[Part] = field(default_factory=list)
    failed: bool = False


class Turn(NamedTuple):
    role: str
    parts: list[Part]
    calls: list[Call]


@dataclass(slots=True)
class Tool:
    name: str
    description: str | None
    schema: Json
    strict: bool


class Format(NamedTuple):
    """The answer must be JSON: any object, or else what the schema allows."""

    schema: Json | None = None
    strict: bool = False
    name: str | None = None
    description: str | None = None


@dataclass(slots=True)
class Question:
    """A reader fills this in, and a writer spells it out. Both add to `removed` whatever they lose or change."""

    source: Api
    turns: list[Turn] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    choice: str | None = None  # "auto", "none" or "required".
    forced: str | None = None  # The one tool that the model must call.
    allowed: list[str] | None = None  # The tools that `choice` is among, if not all. `finish` drops the others.
    parallel: bool | None = None
    format: Format | None = None
    limit: int | None = None
    stop: list[str] = field(default_factory=list)
    effort: str | None = None
    verbosity: str | None = None
    settings: Json = field(default_factory=dict)  # Fields that have one name in all the APIs that have them.
    removed: set[str] = field(default_factory=set)
    _unanswered: list[Call] = field(default_factory=list)

    def say(self, role: str, parts: list[Part]) -> None:
        if role not in ("user", "assistant", *SYSTEM_ROLES):
            raise UntranslatableError("a message with an unknown role")
        if role != "user" and not all(isinstance(part, str) for part in parts):
            raise UntranslatableError("an image or a file that is not from the user or a tool")
        if role == "assistant" and not any(parts):
            return
        if role == "assistant" and self._is_calling():
            self.removed.add("message.order")
            self.turns[-1].parts.extend(parts)
        else:
            self._begin(role, parts)

    def call(self, call: Call) -> None:
        """Calls are parallel until one of them has its result."""
        last = self.turns[-1] if self.turns else None
        if not (last and last.role == "assistant" and (not last.calls or self._is_calling())):
            self._begin("assistant", [])
        self.turns[-1].calls.append(call)
        self._unanswered.append(call)

    def answer(self, call_id: str | None, result: list[Part], *, failed: bool = False) -> None:
        """Gives the result to the first call that has none and that has its id, if any. Ids are not always unique."""
        for at, call in enumerate(self._unanswered):
            if call_id is None or call.id == call_id:
                call.result, call.failed = result, failed
                del self._unanswered[at]
                if at:
                    self.removed.add("tool_result.order")
                return
        raise UntranslatableError("a tool result without its call")

    def finish(self) -> None:
        """Checks what holds for every target, once the reader is done."""
        if self._unanswered:
            raise UntranslatableError("a tool call without its result")
        if not self.turns:
            raise UntranslatableError("a request without a message")
        if self.limit is not None and self.limit < 1:
            raise UntranslatableError("a request for no tokens")
        names = {tool.name for tool in self.tools}
        if len(names) < len(self.tools):
            raise UntranslatableError("two tools with one name")
        chosen = [self.forced] if self.forced is not None else self.allowed or []
        if not names.issuperset(chosen) or (self.choice == "required" and (not names or self.allowed == [])):
            raise UntranslatableError("a choice of a tool that is not offered")
        if self.allowed is not None and names != set(self.allowed):  # Some servers ignore such a list in silence.
            self.removed.add("tool_choice.allowed_tools")
            self.tools = [tool for tool in self.tools if tool.name in self.allowed]
        if not self.tools:  # They mean nothing then, and servers refuse them.
            self.choice = self.parallel = None

    def lose_others(self, given: Json, known: Set[str], prefix: str = "") -> None:
        """Names each field of `given` that is set and that the reader does not know."""
        if not given.keys() <= known:
            for name in given.keys() - known:
                if given[name] is not None:
                    self.removed.add(name if name == "cache_control" else prefix + name[:40])

    def kept_settings(self, names: Set[str]) -> Json:
        self.lose_others(self.settings, names)
        return {name: value for name, value in self.settings.items() if name in names}

    def opening(self) -> list[Turn]:
        """The system prompts that come before the first message."""
        return list(takewhile(lambda turn: turn.role in SYSTEM_ROLES, self.turns))

    def _begin(self, role: str, parts: list[Part]) -> None:
        if self._unanswered:  # Their results will move ahead of this turn.
            self.removed.add("message.order")
        self.turns.append(Turn(role, parts, []))

    def _is_calling(self) -> bool:
        """The last turn has calls, and none of them has its result yet."""
        calls = self.turns[-1].calls if self.turns else []
        return 0 < len(calls) <= len(self._unanswered) and self._unanswered[-len(calls)] is calls[0]


def typed(value: Any, kind: type[_T]) -> _T:
    if type(value) is not kind:
        raise UntranslatableError(MALFORMED)
    return value


def optional(value: Any, kind: type[_T]) -> _T | None:
    return None if value is None else typed(value, kind)


def listed(value: Any) -> list[Any]:
    return [] if value is None else typed(value, list)


def mapping(value: Any) -> Json:
    return {} if value is None else typed(value, dict)


def whole(value: Any) -> int | None:
    """A count, which a client may have written with a point."""
    return int(value) if type(value) is float and value.is_integer() else optional(value, int)


def one_of(value: Any, *choices: str) -> str | None:
    if value is not None and value not in choices:
        raise UntranslatableError(MALFORMED)
    return optional(value, str)


def present(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def sampling(request: Json) -> Json:
    """The model and the settings of its sampling, which are spelt alike everywhere."""
    numbers = present(temperature=request.get("temperature"), top_p=request.get("top_p"))
    if not all(type(number) in (int, float) and number >= 0 for number in numbers.values()):
        raise UntranslatableError(MALFORMED)
    return present(model=optional(request.get("model"), str), **numbers, top_k=whole(request.get("top_k")))


def joined(parts: list[Part]) -> str:
    """The texts among some parts, as one."""
    return "\n".join([part for part in parts if isinstance(part, str)])
