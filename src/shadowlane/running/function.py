"""A candidate's function, and how an input becomes its arguments."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any, NamedTuple

from shadowlane import checks
from shadowlane.recording.rebuild import parameter_hints, rebuild
from shadowlane.recording.snapshot import SnapshotError, fresh, snapshot
from shadowlane.running.candidate import Candidate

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


class CandidateFunction:
    """A candidate's function, imported into this process, with what its signature says."""

    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        target: Any = candidate.target
        self.function: Callable[..., Any] = checks.imported(target) if isinstance(target, str) else target
        try:
            self._parameters = parameters = checks.signature(self.function).parameters.values()
        except (TypeError, ValueError):
            cause = "Python cannot tell its parameters" if callable(self.function) else "that is not a callable"
            raise TypeError(
                f"The candidate {candidate.name!r} is called as candidate(**input), but it is {target!r}, and {cause}. "
                "Give a function with the wrapped function's parameter names."
            ) from None
        self.names = {each.name for each in parameters if each.kind in _BY_NAME}
        self.is_async = any(
            checks.is_kind(self.function, test) for test in (inspect.iscoroutinefunction, inspect.isasyncgenfunction)
        )
        self.takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in parameters)
        self.takes_tools = self.takes_any or "tools" in self.names
        self._hints = parameter_hints(self.function)
        self._defaults: dict[str, Any] = {}

    def fit(self, primary: PrimarySignature) -> None:
        """Refuse a primary whose calls this function could not take. Borrow the hints and defaults that it lacks."""
        for each in self._parameters:
            if each.kind is Parameter.POSITIONAL_ONLY and each.default is each.empty:
                raise self._misfit(f"its parameter {each.name!r} is positional-only")
        if not self.takes_any and (extra := set(primary.names) - self.names):
            raise self._misfit(f"it has no parameter {min(extra)!r}")
        required = {each.name for each in self._parameters if each.default is each.empty} & self.names
        supplied = {*primary.names, "seed", *(["tools"] if primary.tools else [])}
        if not primary.open_ended and (missing := required - supplied):
            raise self._misfit(f"it requires {min(missing)!r}, which the wrapped function does not have")
        self._defaults = {name: value for name, value in primary.defaults.items() if name in required}
        self.add_hints(primary.hints)

    def add_hints(self, hints: Mapping[str, Any]) -> None:
        self._hints = {**hints, **self._hints}

    def arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """Fresh objects for every run, so that no run sees what another changed."""
        values: dict[str, Any] = fresh(self._defaults | given)
        for name, hint in self._hints.items():
            if name in values and type(values[name]) is not hint:
                values[name] = rebuild(values[name], hint)
        return values

    def _misfit(self, cause: str) -> TypeError:
        return TypeError(
            f"The candidate {self.candidate.name!r} is called as candidate(**input), but {cause}. "
            "Give it the wrapped function's parameter names, or shape the input with project=."
        )
