"""A candidate's function, and how an input becomes its arguments."""

import inspect
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any, NamedTuple

from shadowlane import checks
from shadowlane.recording.rebuild import parameter_hints, rebuild
from shadowlane.recording.snapshot import SnapshotError, fresh, snapshot

_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class PrimarySignature(NamedTuple):
    """The wrapped function's parameters, which a candidate is called with. By default any name may come."""

    names: tuple[str, ...] = ()
    open_ended: bool = True
    tools: bool = False
    defaults: dict[str, Any] = {}
    hints: dict[str, Any] = {}

    @classmethod
    def of(cls, parameters: Mapping[str, Parameter], hints: dict[str, Any], *, tools: bool) -> "PrimarySignature":
        names = tuple(name for name, each in parameters.items() if each.kind is not Parameter.VAR_KEYWORD)
        defaults = {}
        for name in names:
            # No default at all, or a marker such as FastAPI's Query(), is not data, and every call replaces it.
            with suppress(SnapshotError):
                defaults[name], _ = snapshot(parameters[name].default)
        return cls(names, len(names) < len(parameters), tools, defaults, hints)


class Parameters(NamedTuple):
    """A candidate's parameters that can be given by name."""

    names: frozenset[str] = frozenset()
    required: frozenset[str] = frozenset()
    takes_any: bool = True

    def may_take(self, name: str) -> bool:
        return self.takes_any or name in self.names

    def misfit(self, given: Collection[str], supplied: Collection[str]) -> str | None:
        """Why it cannot be called with an input that has the keys `given`. It also gets `supplied`, if it wants."""
        if extra := [name for name in given if not self.may_take(name)]:
            return f"it has no parameter {min(extra)!r}"
        return f"it requires {min(missing)!r}" if (missing := self.required.difference(given, supplied)) else None


class CandidateFunction:
    """A candidate's function, loaded into this process, with what its signature says."""

    def __init__(self, name: str, target: Any) -> None:
        self._name = name
        self.function: Callable[..., Any] = checks.imported(target) if isinstance(target, str) else target
        try:
            declared = checks.signature(self.function).parameters.values()
        except (TypeError, ValueError):
            cause = "Python cannot tell its parameters" if callable(self.function) else "that is not a callable"
            if inspect.ismodule(self.function):
                cause = "that is only a module, not MODULE:NAME"
            raise TypeError(
                f"The candidate {name!r} is called as candidate(**input), but it is {target!r}, and {cause}. "
                "Give a function with the wrapped function's parameter names."
            ) from None
        for each in declared:
            if each.kind is Parameter.POSITIONAL_ONLY and each.default is each.empty:
                raise self._misfit(f"its parameter {each.name!r} is positional-only")
        self.parameters = Parameters(
            frozenset(each.name for each in declared if each.kind in _BY_NAME),
            frozenset(each.name for each in declared if each.kind in _BY_NAME and each.default is each.empty),
            any(each.kind is Parameter.VAR_KEYWORD for each in declared),
        )
        self.is_async = any(
            checks.is_kind(self.function, test) for test in (inspect.iscoroutinefunction, inspect.isasyncgenfunction)
        )
        self.hints = parameter_hints(self.function)
        self._defaults: dict[str, Any] = {}

    def fit(self, primary: PrimarySignature) -> None:
        """Refuse a primary whose calls this function could not take. Borrow the hints and defaults that it lacks."""
        required = self.parameters.required
        if cause := self.parameters.misfit(primary.names, required):
            raise self._misfit(cause)
        supplied = ["seed", *(["tools"] if primary.tools else [])]
        if not primary.open_ended and (cause := self.parameters.misfit(primary.names, supplied)):
            raise self._misfit(f"{cause}, which the wrapped function does not have")
        self._defaults = {name: value for name, value in primary.defaults.items() if name in required}
        self.add_hints(primary.hints)

    def add_hints(self, hints: Mapping[str, Any]) -> None:
        self.hints = {**hints, **self.hints}

    def arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """Fresh objects for every run, so that no run sees what another changed."""
        values: dict[str, Any] = fresh(self._defaults | given)
        for name, hint in self.hints.items():
            if name in values and type(values[name]) is not hint:
                values[name] = rebuild(values[name], hint)
        return values

    def _misfit(self, cause: str) -> TypeError:
        return TypeError(
            f"The candidate {self._name!r} is called as candidate(**input), but {cause}. "
            "Give it the wrapped function's parameter names, or shape the input with project=."
        )
