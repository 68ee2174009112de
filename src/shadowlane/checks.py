"""Checks of options. A bad value is refused, never clamped."""

import inspect
import math
import pkgutil
import sys
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any


class FixedOptions:
    """A class whose options take effect in its constructor, so that assigning one later would do nothing."""

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            ours = next(each for each in reversed(type(self).__mro__[:-2]) if issubclass(each, FixedOptions))
            if name in inspect.signature(ours).parameters:
                raise AttributeError(f"{name} is fixed once a {ours.__name__} is built. Pass it to the constructor.")
        super().__setattr__(name, value)


def label(option: str, value: object) -> None:
    if not isinstance(value, str) or not value.strip() or not value.isprintable():
        raise ValueError(f"{option} must be printable text that is not blank, got {value!r}.")


def share(option: str, value: float) -> None:
    if not _is_number(value) or not 0 <= value <= 1:
        hint = f" For {value:g}% of requests, use {value / 100:g}." if _is_number(value) and 1 < value <= 100 else ""
        raise ValueError(f"{option} must be between 0 and 1, got {value!r}.{hint}")


def count(option: str, value: int) -> None:
    if not _is_number(value) or not isinstance(value, Integral) or value < 1:
        raise ValueError(f"{option} must be a whole number of at least 1, got {value!r}.")


def seconds(option: str, value: float, *, zero: bool) -> None:
    if not _is_number(value) or not 0 <= value < math.inf or (value == 0 and not zero):
        least = "0 or more" if zero else "more than 0"
        raise ValueError(f"{option} must be a finite number of seconds, {least}, got {value!r}.")


def days(option: str, value: float | None) -> None:
    if value is not None and not (_is_number(value) and 0 < value < math.inf):
        raise ValueError(f"{option} must be a finite number of days, more than 0, got {value!r}.")


def amount(option: str, value: float) -> None:
    if not _is_number(value) or not 0 <= value < math.inf:
        raise ValueError(f"{option} must be a finite amount, 0 or more, got {value!r}.")


def plain_function(option: str, value: object) -> None:
    if not callable(value) or is_kind(value, inspect.iscoroutinefunction):
        raise TypeError(f"{option} must be a function that is not async, got {value!r}.")


def signature(function: Callable[..., Any]) -> inspect.Signature:
    """From Python 3.14, a hint needs no quotes to name what is defined later, or only for type checkers."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def is_kind(function: object, test: Callable[[object], bool]) -> bool:
    """An `inspect` test that also sees through an object with `__call__`."""
    return test(function) or test(type(function).__call__)


def imported(name: str) -> Any:
    """The object that an import string names."""
    try:
        return pkgutil.resolve_name(name)
    except SystemExit as error:  # With status 0, it would pass a gate.
        raise ValueError(f'Importing {name!r} exits. Put its script under `if __name__ == "__main__":`.') from error
    except Exception as error:
        raise ValueError(
            f"Cannot import {name!r}: {type(error).__name__}: {error}. "
            'Write it as "package.module:name", importable from the working folder or the installed packages.'
        ) from error


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
