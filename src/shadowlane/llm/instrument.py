"""`instrument`: hooks on an SDK's HTTP client, which watch the bytes go by and change none."""

import inspect
import weakref
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing, suppress
from functools import cache
from typing import Any, Self, TypeVar

from shadowlane.llm.cost import account
from shadowlane.llm.http_call import MAX_WIRE_BYTES, HttpCall
from shadowlane.llm.prices import load_list_prices
from shadowlane.llm.wire.paths import api_at
from shadowlane.recording.log import OnceLog
from shadowlane.recording.recorder import Recorder, listening, running
from shadowlane.recording.strays import note_stray_call

Client = TypeVar("Client")

_log = OnceLog()
_watched: weakref.WeakKeyDictionary[Any, list[tuple[Recorder, HttpCall]]] = weakref.WeakKeyDictionary()
_taps: "weakref.WeakKeyDictionary[Any, _Tap]" = weakref.WeakKeyDictionary()


def instrument(client: Client) -> Client:
    """Make an OpenAI or Anthropic client record its model calls inside a sampled run. Returns the same client."""
    http = getattr(client, "_client", None)
    if http is None or not isinstance(getattr(http, "event_hooks", None), dict):
        raise TypeError(
            f"instrument takes a client of the openai or anthropic SDK, got a {type(client).__name__}. "
            "Pass one such as openai.OpenAI(). For any other client, call record_usage."
        )
    # Hooks and not a wrapper of `send`, whose presence changes how the OpenAI SDK retries.
    hooks = (
        (_on_async_request, _on_async_response)
        if inspect.iscoroutinefunction(http.send)
        else (_on_request, _on_response)
    )
    for event, hook in zip(("request", "response"), hooks, strict=True):
        if hook not in http.event_hooks[event]:
            http.event_hooks[event].append(hook)
    load_list_prices()
    return client


def _on_request(request: Any) -> None:
    try:
        if request.method == "POST" and (api := api_at(request.url.path)):
            if not any(name.startswith("x-stainless-") for name in request.headers):
                return  # The application's own request, over an HTTP client that it shares with the SDK.
            if running() is None:
                note_stray_call()
                return
            body = b""
            with suppress(RuntimeError):  # One that is sent as a stream cannot be read twice.
                body = request.content
            retried = request.headers.get("x-stainless-retry-count", "0") != "0"
            _watched[request] = watching = []
            for recorder in listening(0):
                forget_last_attempt(recorder.attached(HttpCall), body, retried=retried)
                room = MAX_WIRE_BYTES - sum(each.size for each in recorder.attached(HttpCall))
                recorder.attached(HttpCall).append(
                    http_call := HttpCall(api, str(request.url), request.headers.items(), body, room)
                )
                watching.append((recorder, http_call))
                for watcher in list(recorder.watchers.values()):
                    watcher.requested(body)
    except Exception as error:
        _log.bug(error)


def forget_last_attempt(calls: list[HttpCall], body: bytes, *, retried: bool) -> None:
    """A retry by the SDK, or a redirect, is the same call."""
    for earlier in reversed(calls):
        failed = earlier.status != 200 or earlier.broke
        if earlier.body == body and ((retried and failed) or earlier.status in (307, 308)):
            with suppress(ValueError):
                calls.remove(earlier)
            return


def _on_response(response: Any) -> None:
    try:
        if watching := _watched.pop(response.request, None):
            tap = _Tap(watching, response)
            if hasattr(response, "_content"):  # An earlier hook has read it.
                with tap:
                    tap.saw(response.content)
            else:
                _taps[response] = tap
                response.__class__ = _tapped(response.__class__)
    except Exception as error:
        _log.bug(error)


async def _on_async_request(request: Any) -> None:
    _on_request(request)


async def _on_async_response(response: Any) -> None:
    _on_response(response)


class _Tap:
    """Copies a response's bytes to its `HttpCall`s, and is entered around the first reading of the body.

    It does not hold the response, which would delay its release.
    """

    def __init__(self, watching: list[tuple[Recorder, HttpCall]], response: Any) -> None:
        self._watching = watching
        for _, http_call in watching:
            http_call.answered(response.status_code, response.headers.get("content-type", ""))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        watching, self._watching = self._watching, []
        for recorder, http_call in watching:
            http_call.read_to_end = error is None and recorder.open
            if isinstance(error, Exception):
                http_call.fail(error)
            elif recorder.in_candidate and http_call.status == 200:  # Now, so that a run which is killed keeps it.
                account(recorder, http_call)

    def saw(self, chunk: bytes) -> None:
        for recorder, http_call in self._watching:
            if recorder.open:
                http_call.receive(chunk)


@cache
def _tapped(base: Any) -> Any:
    """A response's class until its body is read. A method set on the instance would break pickling."""

    def untapped(response: Any) -> _Tap:
        response.__class__ = base
        return _taps.pop(response, None) or _Tap([], response)

    # Every way of reading a body goes through one of these two, after decompression.
    def iter_bytes(self: Any, *args: Any, **kwargs: Any) -> Iterator[bytes]:
        with untapped(self) as tap, closing(base.iter_bytes(self, *args, **kwargs)) as chunks:
            for chunk in chunks:
                tap.saw(chunk)
                yield chunk

    async def aiter_bytes(self: Any, *args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
        with untapped(self) as tap:
            async with aclosing(base.aiter_bytes(self, *args, **kwargs)) as chunks:
                async for chunk in chunks:
                    tap.saw(chunk)
                    yield chunk

    def reduce(self: Any, protocol: int) -> tuple[Any, ...]:
        return object.__new__, (base,), self.__getstate__()

    members = {"iter_bytes": iter_bytes, "aiter_bytes": aiter_bytes, "__reduce_ex__": reduce, "__slots__": ()}
    return type(base.__name__, (base,), members)
