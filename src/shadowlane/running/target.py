"""A candidate's function, and how an input becomes its arguments."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from inspect import Parameter
from typing import Any

from shadowlane import checks
from shadowlane.recording.rebuild import parameter_hints, rebuild
from shadowlane.recording.snapshot import SnapshotError, fresh, snapshot
from shadowlane.running.candidate import Candidate

_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class Target:
    def __init__(self, candidate: Candidate) -> None:
        self.candidate = candidate
        target = candidate.target
        self.function: Callable[..., Any] = checks.imported(target) if isinstance(target, str) else target
        parameters = inspect.signature(self.function).parameters.values()
        self.names = {each.name for each in parameters if each.kind in _BY_NAME}
        self.is_async = checks.is_kind(self.function, inspect.iscoroutinefunction) or checks.is_kind(
            self.function, inspect.isasyncgenfunction
        )
        self.takes_any = any(each.kind is Parameter.VAR_KEYWORD for each in parameters)
        self._required = {each.name for each in parameters if each.default is each.empty} & self.names
        self._hints = parameter_hints(self.function)
        self._defaults: dict[str, Any] = {}

    def fit(self, offered: Mapping[str, Parameter] | None, hints: Mapping[str, Any], *, tools: bool) -> None:
        """Refuse a primary whose calls this function could not take. Borrow the hints and defaults that it lacks.

        `offered` is None if the input's names are not known before a request.
        """
        for each in inspect.signature(self.function).parameters.values():
            if each.kind is Parameter.POSITIONAL_ONLY and each.default is each.empty:
                raise self._misfit(f"its parameter {each.name!r} is positional-only")
        if offered is None:
            return
        named = {name: each for name, each in offered.items() if each.kind is not Parameter.VAR_KEYWORD}
        if not self.takes_any and (extra := named.keys() - self.names):
            raise self._misfit(f"it has no parameter {min(extra)!r}")
        supplied = {"seed", "tools"} if tools else {"seed"}
        if len(named) == len(offered) and (missing := self._required - named.keys() - supplied):
            raise self._misfit(f"it requires {min(missing)!r}, which the wrapped function does not have")
        for name in self._required & named.keys():
            # No default at all, or a marker such as FastAPI's Query(), is not data, and every call replaces it.
            with suppress(SnapshotError):
                self._defaults[name], _ = snapshot(named[name].default)
        self._hints = {**hints, **self._hints}

    def arguments(self, given: dict[str, Any]) -> dict[str, Any]:
        """Fresh objects for every run, so that no run sees what another changed."""
        values = fresh(self._defaults | given)
        return {name: rebuild(value, self._hints.get(name, Any)) for name, value in values.items()}

    def _misfit(self, cause: str) -> TypeError:
        return TypeError(
            f"The candidate {self.candidate.name!r} is called as candidate(**input), but {cause}. "
            "Give it the wrapped function's parameter names, or shape the input with project=."
        )
