"""`Tools`: the application's tools, each classified as a read or a write."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any, Literal, NamedTuple, TypedDict, TypeVar, Unpack, cast, get_args, overload

from shadowlane import checks
from shadowlane.actions.descriptor import Descriptor
from shadowlane.actions.foreign import unpacked
from shadowlane.actions.policy import Decision, Policy, Proposal
from shadowlane.actions.schemas import from_hints, from_schema
from shadowlane.actions.toolbox import refuse_in_candidate
from shadowlane.record import Risk, fingerprint
from shadowlane.recording.rebuild import return_hint

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)
Approve = Callable[[Proposal, Decision, Mapping[str, Any]], bool | Awaitable[bool]]


class _Options(TypedDict, total=False):
    context: str | None
    name: str | None
    schema: Mapping[str, Any] | None


class _ReadOptions(_Options, total=False):
    shadow: Function | None


class _WriteOptions(_Options, total=False):
    risk: Risk
    cosmetic: Collection[str]
    unordered: Collection[str]


class Implementation(NamedTuple):
    function: Function
    context: str | None  # The parameter that gets the request's context.

    def __call__(self, keywords: dict[str, Any], context: object) -> Any:
        return self.function(**keywords | {self.context: context} if self.context else keywords)


class Tools(checks.FixedOptions):
    """Register tools here and pass this as `Shadow(tools=...)`. Each side then gets a `Toolbox` of its own.

    Args:
        policy: Decides on every proposal. Without one, all are allowed.
        approve: Asked, for the primary alone, about a proposal that requires approval. Only True grants it.
    """

    def __init__(self, *, policy: Policy | None = None, approve: Approve | None = None) -> None:
        if policy is not None and not isinstance(policy, Policy):
            raise TypeError(f"policy must be a Policy(version, decide), got {policy!r}.")
        if approve is not None and not callable(approve):
            raise TypeError(f"approve must be a function, got {approve!r}.")
        self._policy, self._approve = policy, approve
        self._descriptors: dict[str, Descriptor] = {}
        self._real: dict[str, Implementation] = {}
        self._shadows: dict[str, Implementation] = {}
        self._write_refusal: str | None = None

    @overload
    def read(self, function: F, /, **options: Unpack[_ReadOptions]) -> F: ...
    @overload
    def read(self, /, **options: Unpack[_ReadOptions]) -> Callable[[F], F]: ...
    def read(
        self,
        function: Function | None = None,
        /,
        *,
        shadow: Function | None = None,
        context: str | None = None,
        name: str | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> Any:
        """Register a tool that changes nothing. Also takes `context`, `name` and `schema`, as `write` does.

        `shadow` is a read-only implementation that answers a candidate's reads which the primary did not make.
        """
        if function is None:
            return functools.partial(self.read, shadow=shadow, context=context, name=name, schema=schema)
        if shadow is not None and not callable(shadow):
            raise TypeError(f"shadow must be a function, got {shadow!r}.")
        name = self._add(function, "read", None, (), (), context, name, schema)
        if shadow is not None:
            self._shadows[name] = Implementation(shadow, context if _has_parameter(shadow, context) else None)
        return function

    @overload
    def write(self, function: F, /, **options: Unpack[_WriteOptions]) -> F: ...
    @overload
    def write(self, /, **options: Unpack[_WriteOptions]) -> Callable[[F], F]: ...
    def write(
        self,
        function: Function | None = None,
        /,
        *,
        risk: Risk = "low",
        cosmetic: Collection[str] = (),
        unordered: Collection[str] = (),
        context: str | None = None,
        name: str | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> Any:
        """Register a tool that has an effect. Called directly inside a candidate, the result raises `Denied`.

        Args:
            risk: With "high", any such write that the primary did not make is unsafe.
            cosmetic: Parameters whose values do not make it another write, such as a note.
            unordered: List parameters whose order does not matter. How often an item occurs still does.
            context: A parameter that is filled from `Shadow(context=...)` and left out of the schema.
            name: The tool's name, if not the function's.
            schema: A JSON Schema, or an OpenAI or Anthropic tool definition, to use in place of the type hints.
        """
        if function is None:
            return functools.partial(
                self.write, risk=risk, cosmetic=cosmetic, unordered=unordered, context=context, name=name, schema=schema
            )
        if risk not in get_args(Risk):
            raise ValueError(f'risk must be "low" or "high", got {risk!r}.')
        if self._write_refusal:
            raise ValueError(self._write_refusal)
        name = self._add(function, "write", risk, cosmetic, unordered, context, name, schema)
        is_function = self._real[name].function is function or inspect.isroutine(function)
        return _guarded(function, name) if is_function else function

    def _refuse_writes(self) -> None:
        """Raise if a write is registered, now or later."""
        refusal = (
            "These tools can write, and only an enforced sandbox keeps a candidate from importing the real ones. "
            "Remove enforce=False, or accept that risk with allow_unverified=True."
        )
        if any(each.side_effect == "write" for each in self._descriptors.values()):
            raise ValueError(refusal)
        self._write_refusal = refusal

    def _add(
        self,
        function: Function,
        side_effect: Literal["read", "write"],
        risk: Risk | None,
        cosmetic: Collection[str],
        unordered: Collection[str],
        context: str | None,
        name: str | None,
        schema: Mapping[str, Any] | None,
    ) -> str:
        own: dict[str, Any] = {}
        if foreign := unpacked(function):
            function, own = foreign
            schema = schema or own
        definition = schema.get("function", schema) if schema else {}
        name = name or definition.get("name") or getattr(function, "__name__", "")
        checks.label("A tool's name", name)
        if name in self._descriptors:
            raise ValueError(f"Two tools are named {name!r}. Give one of them name=.")
        try:
            if context is not None and not _has_parameter(function, context):
                raise TypeError(f"it has no parameter {context!r}")
            if schema is None:
                parameters = from_hints(function, context)
            else:
                parameters = from_schema(definition.get("parameters") or definition.get("input_schema") or schema)
            parameters = parameters._replace(check=own.get("check", parameters.check))
            properties = parameters.schema.get("properties", {})
            cosmetic, unordered = _among(properties, "cosmetic", cosmetic), _among(properties, "unordered", unordered)
            if other := [each for each in unordered if not _may_be_list(properties[each])]:
                raise TypeError(f"unordered names {other[0]!r}, which is not a list")
        except (TypeError, ValueError) as error:
            raise TypeError(f"Cannot register the tool {name!r}: {str(error).rstrip('.')}.") from None
        description = definition.get("description") or inspect.cleandoc(function.__doc__ or "")
        version = fingerprint(parameters.schema)[:12]
        self._real[name] = Implementation(function, context)
        returns, native = return_hint(function), own.get("native", {})
        self._descriptors[name] = Descriptor(
            name, description, parameters, version, side_effect, risk, cosmetic, unordered, returns, native
        )
        return name


def _among(parameters: Collection[str], option: str, given: Collection[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    if unknown := set(names) - set(parameters):
        raise TypeError(f"{option} names {min(unknown)!r}, which is not one of its parameters")
    return names


def _may_be_list(schema: Any) -> bool:
    if not isinstance(schema, Mapping):
        return True
    return any(map(_may_be_list, schema["anyOf"])) if "anyOf" in schema else "array" in schema.get("type", "array")


def _has_parameter(function: Function, name: str | None) -> bool:
    return name is not None and name in checks.signature(function).parameters


def _guarded(function: F, action: str) -> F:
    def guarded(*args: Any, **kwargs: Any) -> Any:
        refuse_in_candidate(action)
        return function(*args, **kwargs)

    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        return await guarded(*args, **kwargs)

    is_async = checks.is_kind(function, inspect.iscoroutinefunction)
    return cast(F, functools.wraps(function)(guarded_async if is_async else guarded))
