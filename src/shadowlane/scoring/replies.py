"""A model judge's replies. Each is stored with the record that it is about, so that none is paid for twice."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec

from shadowlane.llm.wire.streams import Json
from shadowlane.record import fingerprint
from shadowlane.scoring.endpoint import Endpoint
from shadowlane.scoring.judge import ASKED_AGAIN, Postponed, Unscored
from shadowlane.scoring.prompts import Prompt
from shadowlane.store.judgements import find_judgement, keep_judgement
from shadowlane.store.sql import SqlStore

T = TypeVar("T")

READ_ATTEMPTS = 3
_AGAIN = "\n\nAn earlier reply was not usable ({reason}). Keep exactly to the schema, and to the length of each list."


class _Outcome(msgspec.Struct, omit_defaults=True):
    """A stored reply, or the reason why the model gave no usable one."""

    value: Any = None
    reason: str | None = None

    def result(self) -> Any:
        if self.reason:
            raise Unscored(self.reason)
        return self.value


class Replies:
    """One model's replies during one run of `score`. Any thread may ask."""

    def __init__(self, sql: SqlStore, endpoint: Endpoint, model: str) -> None:
        self.sql, self.endpoint, self.model = sql, endpoint, model
        # The host, because a small server answers to any model's name with the one that it has loaded.
        self.name = f"{model}@{endpoint.address.base.host}"
        self._asking: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._refused: dict[str, _Outcome] = {}  # By digest: what is asked again by the next run, and not by this one.

    def digest(self, request: Json, *scope: str) -> str:
        """Replies that are stored in different forms have a different `scope`, so that one never serves the other."""
        return fingerprint([self.endpoint.address.base.host, request, *scope])

    def ask(self, key: int, prompt: Prompt[T], *scope: str, storable: Callable[[str], str] = str) -> T:
        """The reply, read. Raises `Unscored` or `Postponed`. Only what `storable` makes of its text is kept."""

        def ask(reason: str | None) -> str:
            # At temperature 0, the same words would get the same reply.
            asked = prompt._replace(task=prompt.task + _AGAIN.format(reason=reason)) if reason else prompt
            content = self.endpoint.text(asked.request(self.model))
            prompt.read(content)
            return storable(content)

        return prompt.read(self.once(key, self.digest(prompt.request(self.model), *scope), ask))

    def once(self, key: int, digest: str, ask: Callable[[str | None], Any]) -> Any:
        """What `ask` gave for this request, now or at any time before. It is told why its last try was no use."""
        with self._lock:
            asking = self._asking.setdefault(digest, threading.Lock())
        with asking:
            digest, outcome = self._found(digest)
            outcome = outcome or self._refused.get(digest) or _outcome(ask)
            if outcome.reason in ASKED_AGAIN:
                self._refused[digest] = outcome
            else:
                keep_judgement(self.sql, key, digest, msgspec.json.encode(outcome))
        return outcome.result()

    def stored(self, digest: str) -> Any:
        """What `once` would give without a call. Raises `Postponed` if it would make one."""
        if (outcome := self._found(digest)[1]) is None:
            raise Postponed
        return outcome.result()

    def _found(self, digest: str) -> tuple[str, _Outcome | None]:
        if (outcome := _stored(self.sql, digest)) and outcome.reason in ASKED_AGAIN:
            # An earlier release stored such a refusal, and a stored reply is never replaced.
            outcome = _stored(self.sql, digest := fingerprint([digest, "again"]))
        return digest, outcome


def _stored(sql: SqlStore, digest: str) -> _Outcome | None:
    return msgspec.json.decode(reply, type=_Outcome) if (reply := find_judgement(sql, digest)) else None


def _outcome(ask: Callable[[str | None], Any]) -> _Outcome:
    reason = None
    for _ in range(READ_ATTEMPTS):
        try:
            return _Outcome(value=ask(reason))
        except Unscored as unscored:
            if (reason := unscored.reason) in (*ASKED_AGAIN, "filtered"):
                break
    return _Outcome(reason=reason)
