"""Sampling whole conversations: a key that all the turns share decides for each of them."""

import asyncio
from collections.abc import Callable
from hashlib import sha256
from numbers import Integral
from time import perf_counter
from uuid import UUID

from shadowlane.capture.inputs import Args, ExcludedError, Kwargs
from shadowlane.privacy.pseudonyms import NO_KEY, Pseudonyms
from shadowlane.running.slowness import RULE, SLOW_SECONDS, SlownessBreaker

_SHORTEST_SECRET = 16  # A shorter key could be guessed from its hash.
_KEYLESS = (
    "Requests are excluded because they have no conversation key. "
    "Give a request that belongs to no conversation a key of its own, such as a random UUID."
)
_SLOW = f"Requests are excluded for a while, because conversation= held up the request {RULE}. Keep I/O out of it."


class Conversations:
    """Finds the key of each request, and the draw that goes with a key."""

    def __init__(self, experiment: str, key_function: Callable[..., object]) -> None:
        self._prefix, self._key_function = f"{experiment}\n".encode(), key_function
        # It runs on every request. In the other hooks' breaker, its quick calls would hide their slow ones.
        self._breaker = SlownessBreaker()

    def key(self, args: Args, kwargs: Kwargs) -> str | ExcludedError:
        """The key, or the reason to exclude the request if it is sampled."""
        if self._breaker.tripped:
            return ExcludedError("slow_hook", _SLOW)
        started = perf_counter()
        try:
            return _as_key(self._key_function(*args, **kwargs))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return _hook_error(
                f"raised {type(error).__name__}. It gets the wrapped call's arguments, without a method's receiver"
            )
        finally:
            self._breaker.note(perf_counter() - started > SLOW_SECONDS)

    def draw(self, key: str) -> float:
        """A number from 0 to below 1. Two releases that run side by side must agree on it, so it can never change."""
        digest = sha256(self._prefix + key.encode(errors="surrogatepass")).digest()
        return int.from_bytes(digest[:6]) / 2**48


def as_subject(key: str) -> str:
    """A key may be a session's cookie or token, which masking knows only by a field's name. `forget` finds the hash."""
    return key if len(key) < _SHORTEST_SECRET else Pseudonyms(NO_KEY).subject(key)


def _as_key(value: object) -> str | ExcludedError:
    if isinstance(value, str):
        return str.strip(value) or ExcludedError("no_conversation", _KEYLESS)
    if value is None:
        return ExcludedError("no_conversation", _KEYLESS)
    if isinstance(value, Integral | UUID) and not isinstance(value, bool):
        return str(value)
    # Another object's text may hold its address, which differs between turns.
    return _hook_error(f"returned a {type(value).__name__}. It must return text, a whole number or a UUID")


def _hook_error(cause: str) -> ExcludedError:
    return ExcludedError("hook_error", f"Requests are excluded because conversation= {cause}.")
