"""Calls to an OpenAI-compatible server, and what each kind of failure means for a run of `score`."""

import random
import threading
import time
from contextlib import suppress
from typing import Any

import httpx2
import msgspec

from shadowlane.errors import ShadowlaneError
from shadowlane.llm.retry_after import retry_after
from shadowlane.scoring.address import Address
from shadowlane.scoring.score import Postponed
from shadowlane.scoring.spend import Spend, Tokens

CHAT, EMBEDDINGS = "chat/completions", "embeddings"
ATTEMPTS = 6
FIRST_WAIT_SECONDS = 0.5
MAX_WAIT_SECONDS = 120.0
TIMEOUT = httpx2.Timeout(300.0, connect=10.0)

Json = dict[str, Any]


class Unavailable(ShadowlaneError):
    """The server is down or limits us. The run ends, and a later one goes on."""


class Unscored(Exception):
    """The judge has no usable reply to this request. The argument is the reason to store."""


class _Failed(Exception):
    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.status = status
        self.told_when = False  # Whether the server said when to try again.
        self.passing = status is None or status in (408, 409, 429) or (status >= 500 and status != 501)


class Endpoint:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.spend = Spend(str(address))
        self.answered: set[str] = set()  # The paths that have given a reply.
        self._stopped = threading.Event()
        self._not_before = 0.0
        self._takes_temperature = True
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {address.key}"} if address.key else {},
            timeout=TIMEOUT,
            limits=httpx2.Limits(max_connections=None),
        )

    def stop(self) -> None:
        """Calls in flight go on, since they are paid for. No other is made."""
        self._stopped.set()

    def close(self) -> None:
        self._client.close()

    def post(self, path: str, body: Json, trial: Json) -> Json:
        """The server's reply. `trial` is a like request without a user's text.

        Servers disagree on status codes: a 400 may be one text that is too long, or a wrong key. Whether `trial` fails
        too tells the two apart.
        """
        try:
            return self._retried(path, body, ATTEMPTS)
        except _Failed as failure:
            if failure.status in (401, 404, 429):
                raise self._fatal(failure, body) from None
            try:
                self._retried(path, trial, 1 if failure.passing else ATTEMPTS)
            except _Failed as general:
                raise self._fatal(general, body) from None
            if failure.passing:
                raise Postponed from None
            raise Unscored("unreadable_reply" if failure.status == 200 else "rejected") from None

    def _retried(self, path: str, body: Json, attempts: int) -> Json:
        for attempt in range(attempts - 1):
            try:
                return self._once(path, body)
            except _Failed as failure:
                if not failure.passing and (failure.status != 200 or attempt > 0):
                    raise
                if not failure.told_when:
                    self._stopped.wait(FIRST_WAIT_SECONDS * 2**attempt * random.uniform(1, 1.25))
        return self._once(path, body)

    def _once(self, path: str, body: Json) -> Json:
        while (wait := self._not_before - time.monotonic()) > 0 and not self._stopped.wait(wait):
            pass
        if self._stopped.is_set():
            raise Postponed
        sent = body | {"temperature": 0} if path == CHAT and self._takes_temperature else body
        try:
            response = self._client.post(self.address.url(path), json=sent)
        except httpx2.RequestError as error:
            cause = f"{type(error).__name__}: {self._quoted(str(error))}"
            if not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                self.spend.add(body["model"], None)  # The server may have done the work.
            elif not self.answered:
                self.stop()
                raise ShadowlaneError(
                    f"Cannot reach the judge at {self.address} ({cause}). Check --judge-url, and that the server runs."
                ) from None
            raise _Failed(cause) from None
        if response.status_code in (400, 422) and "temperature" in sent and "temperature" in response.text:
            self._takes_temperature = False  # Reasoning models refuse it.
            return self._once(path, body)
        return self._read(path, body["model"], response)

    def _read(self, path: str, model: str, response: httpx2.Response) -> Json:
        reply: Json = {}
        with suppress(msgspec.DecodeError, UnicodeError):
            reply = msgspec.json.decode(response.content, type=dict[str, Any])
        if response.status_code == 200:
            self.spend.add(model, _tokens(path, reply))
            if ("choices" if path == CHAT else "data") in reply:
                self.answered.add(path)
                return reply
        error = reply.get("error")
        said = error.get("message", error) if isinstance(error, dict) else error or response.text
        # Some gateways report an outage inside a 200.
        status = None if response.status_code == 200 and error else response.status_code
        failure = _Failed(f"HTTP {response.status_code}: {self._quoted(str(said))}", status)
        if failure.passing and (wait := retry_after(response.headers.get("Retry-After", ""))) is not None:
            if wait > MAX_WAIT_SECONDS:
                self.stop()
                raise Unavailable(f"The judge at {self.address} asks for a pause of {wait:,.0f} s ({failure}).")
            # For every thread, because a limit is the account's.
            self._not_before = max(self._not_before, time.monotonic() + wait)
            failure.told_when = True
        raise failure

    def _fatal(self, failure: _Failed, body: Json) -> ShadowlaneError:
        self.stop()
        if failure.passing:
            return Unavailable(f"The judge at {self.address} is unavailable ({failure}).")
        advice = (
            self.address.key_advice()
            if failure.status in (401, 403)
            else "Check the model's name, --judge-url, and that the server takes a JSON schema as response_format."
        )
        return ShadowlaneError(f"Cannot use {body['model']!r} at {self.address} ({failure}). {advice}")

    def _quoted(self, text: str) -> str:
        """Servers repeat the key that they refuse."""
        return repr((text.replace(self.address.key, "[key]") if self.address.key else text)[:300])


def _tokens(path: str, reply: Json) -> Tokens | None:
    with suppress(msgspec.ValidationError):
        tokens = msgspec.convert(reply.get("usage"), Tokens)
        # No prompt is empty: a server that does not count says 0.
        if tokens.prompt_tokens and (path == EMBEDDINGS or tokens.completion_tokens is not None):
            return tokens
    return None
