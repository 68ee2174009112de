"""A candidate's function, and how an input becomes its arguments."""

import inspect
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from inspect import Parameter
from typing import Any, NamedTuple

from shadowlane import checks
from shadowlane.recording.rebuild import parameter_hints, rebuild
from shadowlane.recording.snapshot import SnapshotError, fresh, snapshot
from shadowlane.running.candidate import Candidate
from shadowlane.running.model_candidate import Model
from shadowlane.running.sandbox.options import Sandbox

_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)


class PrimarySignature(NamedTuple):
    """What a candidate will be called with. Without the wrapped function's signature, any name may come."""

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


class Target:
    """A candidate in this process."""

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

    def fit(self, offer: PrimarySignature) -> None:
        """Refuse a primary whose calls this function could not take. Borrow the hints and defaults that it lacks."""
        for each in self._parameters:
            if each.kind is Parameter.POSITIONAL_ONLY and each.default is each.empty:
                raise self._misfit(f"its parameter {each.name!r} is positional-only")
        if not self.takes_any and (extra := set(offer.names) - self.names):
            raise self._misfit(f"it has no parameter {min(extra)!r}")
        required = {each.name for each in self._parameters if each.default is each.empty} & self.names
        supplied = {*offer.names, "seed", *(["tools"] if offer.tools else [])}
        if not offer.open_ended and (missing := required - supplied):
            raise self._misfit(f"it requires {min(missing)!r}, which the wrapped function does not have")
        self._defaults = {name: value for name, value in offer.defaults.items() if name in required}
        self.borrow(offer.hints)

    def borrow(self, hints: Mapping[str, Any]) -> None:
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


class Apart:
    """A candidate in a sandbox. Its code is never imported here, so a child is the first to see its signature."""

    is_async = False

    def __init__(self, candidate: Candidate, sandbox: Sandbox) -> None:
        self.candidate, self.sandbox, self.name = candidate, sandbox, str(candidate.target)
        self.offer = PrimarySignature()
        import_module("shadowlane.running.sandbox.pool")  # At start-up, where a missing extra is noticed.

    def fit(self, offer: PrimarySignature) -> None:
        self.offer = offer


class Asked:
    """A model candidate. It takes the primary's model calls, whatever the input is."""

    is_async = False

    def __init__(self, candidate: Candidate, model: Model) -> None:
        self.candidate, self.model = candidate, model
        import_module("shadowlane.running.backends.model")  # At start-up, or the first request would wait for it.
        if model.api_key_env is not None:
            key = os.environ.get(model.api_key_env, "").strip()
            if not (key and key.isascii() and key.isprintable()):
                # Unnamed unless it looks like a name, in case it is the key itself.
                name = model.api_key_env if model.api_key_env.isupper() else "that is named for the candidate's key"
                raise ValueError(f"The environment variable {name} does not hold a key. Set it.")

    def fit(self, offer: PrimarySignature) -> None:
        pass


class Elsewhere:
    """A candidate that workers run. The service imports none of its code, and needs none of its keys."""

    is_async = False

    def __init__(self, candidate: Candidate) -> None:
        self.candidate, self._offer = candidate, PrimarySignature()

    def fit(self, offer: PrimarySignature) -> None:
        self._offer = offer
        if callable(self.candidate.target):
            self.here()

    def here(self) -> "Target | Apart | Asked":
        target = target_of(self.candidate)
        target.fit(self._offer)
        return target


AnyTarget = Target | Apart | Asked | Elsewhere


def target_of(candidate: Candidate) -> Target | Apart | Asked:
    if isinstance(candidate.target, Model):
        return Asked(candidate, candidate.target)
    return Apart(candidate, candidate.sandbox) if candidate.sandbox else Target(candidate)
