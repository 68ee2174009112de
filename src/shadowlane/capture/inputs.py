"""From a call's arguments to the record's input: the hooks, the snapshot and the parameter names."""

import asyncio
import inspect
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from time import perf_counter
from typing import Any, NamedTuple

from shadowlane import checks
from shadowlane.capture import endpoints
from shadowlane.recording.rebuild import parameter_hints
from shadowlane.recording.snapshot import SnapshotError, snapshot
from shadowlane.running.backends.base import Backend
from shadowlane.running.function import PrimarySignature
from shadowlane.running.slowness import SLOW_SECONDS, SlownessBreaker

Args = tuple[Any, ...]
Kwargs = dict[str, Any]
Arguments = tuple[Args, Kwargs, Kwargs | None]  # The arguments, or what `project` made of them, and the facts.

_MAX_REASON_CHARS = 64


class Hooks(NamedTuple):
    eligible: Callable[..., str | None] | None
    project: Callable[..., Mapping[str, Any]] | None
    facts: Callable[..., Mapping[str, Any]] | None


class ExcludedError(Exception):
    """A sampled request cannot be shadowed. `reason` is the ledger's, and `advice` is for the log."""

    def __init__(self, reason: str, advice: str | None = None) -> None:
        self.reason, self.advice = reason, advice


class Inputs:
    """Knows the wrapped function's parameters and hooks, and so what the input of each call is."""

    def __init__(self, function: Callable[..., Any], hooks: Hooks, backends: Sequence[Backend], *, tools: bool) -> None:
        self._hooks = hooks
        self._hooked = any(hooks)
        self.breaker = SlownessBreaker()
        self._explained: set[str] = set()
        signature = checks.signature(function)
        parameters = [each for each in signature.parameters.values() if not (tools and each.name == "tools")]
        self._receiver = _receiver(function, parameters, backends if hooks.project is None else None)
        self._signature = signature.replace(parameters=parameters[1:] if self._receiver else parameters)
        parameters = list(self._signature.parameters.values())
        self._positional = [each.name for each in parameters if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]
        primary = PrimarySignature.of(self._signature.parameters, parameter_hints(function), tools=tools)
        self.refusal = None if hooks.project else endpoints.about_parameters(function)  # Why no call has an input.
        try:
            for backend in backends:
                backend.fit(PrimarySignature(tools=tools) if hooks.project else primary)
        except TypeError:
            if self.refusal:  # To give the candidate those parameters would not help.
                raise TypeError(self.refusal) from None
            raise

    @classmethod
    def none(cls) -> "Inputs":
        """For the proxy, which wraps no function."""
        return cls(lambda: None, Hooks(None, None, None), (), tools=False)

    def take(self, args: Args, kwargs: Kwargs) -> tuple[Arguments, int]:
        """On the request path: a snapshot and its size. Naming the arguments is slow, and waits."""
        if self.refusal:
            raise ExcludedError("unsnapshottable", self.refusal)
        if self._receiver:
            args, kwargs = self.without_receiver(args, kwargs)
        facts = None
        if self._hooked:
            projected, facts = self._ask_hooks(args, kwargs)
            if projected is not None:
                args, kwargs = (), projected
        try:
            return snapshot((args, kwargs, facts))
        except SnapshotError as error:
            # Finding the parameter repeats the work, so it is done only until it has been said.
            if str(error) in self._explained:
                raise ExcludedError(error.reason) from None
            self._explained.add(str(error))
            raise ExcludedError(
                error.reason,
                f"Requests are excluded because {self._culprit(args, kwargs)} cannot be snapshotted: {error}. "
                "Pass project= a function that returns just the plain data that the candidate needs.",
            ) from None

    def without_receiver(self, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        if self._receiver in kwargs:
            return args, {name: value for name, value in kwargs.items() if name != self._receiver}
        return args[1:] if self._receiver else args, kwargs

    def named(self, args: Args, kwargs: Kwargs) -> Kwargs:
        """The input. Raises TypeError if the caller's arguments did not fit the function."""
        if self._hooks.project:
            return kwargs
        # Defaults are left out: the candidate's own may be the very change that is being tried.
        if not kwargs and len(args) <= len(self._positional):
            return dict(zip(self._positional, args, strict=False))
        named: Kwargs = {}
        for name, value in self._signature.bind_partial(*args, **kwargs).arguments.items():
            named |= value if self._signature.parameters[name].kind is Parameter.VAR_KEYWORD else {name: value}
        return named

    def _culprit(self, args: Args, kwargs: Kwargs) -> str:
        sizes = {}
        try:
            for name, value in self.named(args, kwargs).items():
                declared = self._hooks.project or name in self._signature.parameters  # Other names are request text.
                culprit = f"the parameter {name!r}" if declared else "a keyword argument"
                sizes[culprit] = snapshot(value)[1]
        except SnapshotError:
            return culprit
        except TypeError:
            pass
        return max(sizes, key=sizes.__getitem__, default="an argument")

    def _ask_hooks(self, args: Args, kwargs: Kwargs) -> tuple[Kwargs | None, Kwargs | None]:
        if self.breaker.tripped:
            raise ExcludedError("slow_hook")
        eligible, project, facts = self._hooks
        started = perf_counter()
        try:
            if eligible and (reason := _ask("eligible", _reason, eligible, args, kwargs)):
                raise ExcludedError(reason)
            return (
                _ask("project", _mapping, project, args, kwargs) if project else None,
                _ask("facts", lambda value: snapshot(_mapping(value))[0], facts, args, kwargs) if facts else None,
            )
        finally:
            self.breaker.note(perf_counter() - started > SLOW_SECONDS)


class _WrongAnswerError(Exception):
    pass


def _ask(name: str, check: Callable[[Any], Any], hook: Callable[..., Any], args: Args, kwargs: Kwargs) -> Any:
    try:
        return check(hook(*args, **kwargs))
    except (_WrongAnswerError, SnapshotError) as error:
        cause = f"returned a value that cannot be used: {error}"
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        cause = f"raised {type(error).__name__}. It gets the wrapped call's arguments, without a method's receiver"
    raise ExcludedError("hook_error", f"Requests are excluded because {name}= {cause}.")


def _reason(value: object) -> str | None:
    if value is None:
        return None
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise _WrongAnswerError("it must be None for an eligible request, or else a reason as text")
    return str.__str__(value)[:_MAX_REASON_CHARS]


def _mapping(value: object) -> Kwargs:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) for key in value):
        raise _WrongAnswerError("it must be a mapping whose keys are text")
    return dict(value)


def _receiver(function: object, parameters: list[Parameter], backends: Sequence[Backend] | None) -> str | None:
    """The name of a method's first parameter. While its class is being defined, a method is only a function."""
    if not parameters or inspect.ismethod(function) or parameters[0].kind > Parameter.POSITIONAL_OR_KEYWORD:
        return None
    first = parameters[0]
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    in_class = bool(owner) and not owner.endswith("<locals>")
    wanted = backends is None or any(each.may_take(first.name) for each in backends)
    unconventional = in_class and first.annotation is first.empty and not wanted
    return first.name if first.name == "self" or (in_class and first.name == "cls") or unconventional else None
