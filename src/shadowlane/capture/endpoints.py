"""A FastAPI endpoint that was wrapped in place of the function that answers. Classes are known by their names."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, get_args

from shadowlane import checks
from shadowlane.recording.rebuild import parameter_hints, return_hint

_PACKAGES = ("fastapi", "starlette", "sse_starlette")
# What these give a parameter is live, or may be a credential under any name.
_SUPPLIED = {"Depends", "Header", "Cookie", "HTTPConnection", "Response", "BackgroundTasks", "SecurityScopes"}
_SENT = {"Response", "ServerSentEvent"}
_ROUTERS = {"Starlette", "Router"}
_MOST_LEVELS = 8  # An alias may name itself.
_RECIPE = "See docs/reference/fastapi.md."


def about_parameters(function: Callable[..., Any]) -> str | None:
    """What to wrap, if the framework supplies some of its arguments."""
    hints, supplied, others = parameter_hints(function, extras=True), list[str](), list[str]()
    for name, each in checks.signature(function).parameters.items():
        is_supplied = any(_is(part, _SUPPLIED) for part in (each.default, *_parts(hints.get(name))))
        (supplied if is_supplied else others).append(name)
    if not supplied:
        return None
    return (
        f"Requests are excluded because FastAPI supplies {', '.join(map(repr, supplied))} to the wrapped function, and "
        "a candidate must get no session and no credential. Leave the endpoint unwrapped. Move the code that answers "
        f"into a function of plain data, such as answer({', '.join(others) or 'question'}), that returns the answer or "
        f"yields its text. Wrap that, and call it from the endpoint. Or choose the input with project=. {_RECIPE}"
    )


def about_result(kind: object) -> str | None:
    """What to wrap, if this class is a response or an event of one."""
    if not (isinstance(kind, type) and _is(kind, _SENT)):
        return None
    return (
        f"Requests are excluded when the wrapped function gives a {kind.__name__}, which is not data. Wrap the "
        "generator that yields the text, or the function that returns the content, and build the "
        f"{kind.__name__} from that in the endpoint. {_RECIPE}"
    )


def at_decoration(function: Callable[..., Any]) -> Iterator[str]:
    """What else can be said before any call."""
    if advice := about_result(return_hint(function)):
        yield advice
    if _has_route(function):
        yield (
            "The wrapped function already has a route, which calls it without the wrapper. Put @shadow.wrap below "
            f"the route's decorator, or wrap the function that the endpoint calls. {_RECIPE}"
        )


def _has_route(function: Callable[..., Any]) -> bool:
    with suppress(Exception):
        routers = [each for each in list(inspect.unwrap(function).__globals__.values()) if _is(type(each), _ROUTERS)]
        return any(getattr(route, "endpoint", None) is function for each in routers for route in each.routes)
    return False


def _parts(hint: Any, levels: int = _MOST_LEVELS) -> Iterator[Any]:
    """The hint, and all that `Annotated`, a union or an alias holds."""
    yield hint
    inner = [*get_args(hint)]
    with suppress(Exception):
        inner.append(hint.__value__)
    for each in inner if levels else ():
        yield from _parts(each, levels - 1)


def _is(value: object, names: set[str]) -> bool:
    """Whether it is one of these classes of the frameworks', or an instance."""
    kind: Any = value if issubclass(type(value), type) else type(value)
    return any(each.__name__ in names and str(each.__module__).partition(".")[0] in _PACKAGES for each in kind.__mro__)
