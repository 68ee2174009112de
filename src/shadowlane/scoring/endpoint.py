"""A model judge's calls to its server, and what each kind of failure means for a run of `score`."""

from contextlib import suppress
from functools import partial

import httpx2
import msgspec

from shadowlane.errors import ShadowlaneError
from shadowlane.llm.client import CallError, ModelClient, new_call
from shadowlane.llm.http_call import HttpCall, without_keys
from shadowlane.llm.wire.replies import Tokens, chat_tokens
from shadowlane.llm.wire.streams import Json
from shadowlane.scoring.address import Address
from shadowlane.scoring.judge import Postponed, Unscored
from shadowlane.scoring.spend import Spend

CHAT, EMBEDDINGS = "/chat/completions", "/embeddings"
ATTEMPTS = 6
MAX_WAIT_SECONDS = 120.0
TIMEOUT = httpx2.Timeout(300.0, connect=10.0)


class Unavailable(ShadowlaneError):
    """The server is down or limits us. The run ends, and a later one goes on."""


class Endpoint:
    """The judge's OpenAI-compatible server during one run of `score`: what it has answered, and what that cost."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.client = ModelClient(session=True)
        self.spend = Spend(str(address))
        self.answered: set[str] = set()  # The paths that have given a reply.
        self._takes_temperature = True

    def post(self, path: str, body: Json, probe: Json) -> Json:
        """The server's reply. `probe` is a like request without a user's text.

        Servers disagree on status codes: a 400 may be one text that is too long, or a wrong key. Whether `probe` fails
        too tells the two apart.
        """
        try:
            return self.client.retried(partial(self._once, path, body), ATTEMPTS)
        except CallError as failure:
            if failure.status in (401, 404, 429):
                raise self._fatal(failure, body) from None
            try:
                self.client.retried(partial(self._once, path, probe), 1 if failure.temporary else ATTEMPTS)
            except CallError as general:
                raise self._fatal(general, body) from None
            if failure.temporary:
                raise Postponed from None
            raise Unscored("unreadable_reply" if failure.status == 200 else "rejected") from None

    def _once(self, path: str, body: Json) -> Json:
        if not self.client.wait():
            raise Postponed
        sent = body | {"temperature": 0} if path == CHAT and self._takes_temperature else body
        http_call = new_call("chat", self.address.url(path), self.address.headers, sent)
        try:
            self.client.send(http_call, TIMEOUT)
        except httpx2.HTTPError as error:
            cause = f"{type(error).__name__}: {self._quoted(str(error))}"
            if not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                self.spend.add(body["model"], Tokens())  # The server may have done the work.
            elif not self.answered:
                self.client.stop()
                raise ShadowlaneError(
                    f"Cannot reach the judge at {self.address} ({cause}). Check --judge-url, and that the server runs."
                ) from None
            raise CallError(cause) from None
        if http_call.status in (400, 422) and "temperature" in sent and b"temperature" in http_call.received:
            self._takes_temperature = False  # Reasoning models refuse it.
            return self._once(path, body)
        return self._read(path, body["model"], http_call)

    def _read(self, path: str, model: str, http_call: HttpCall) -> Json:
        reply: Json = {}
        with suppress(msgspec.DecodeError, UnicodeError):
            reply = msgspec.json.decode(http_call.received, type=Json)
        if http_call.status == 200:
            self.spend.add(model, _tokens(path, reply))
            if ("choices" if path == CHAT else "data") in reply:
                self.answered.add(path)
                return reply
        error, text = reply.get("error"), http_call.received.decode(errors="replace")
        said = error.get("message", error) if isinstance(error, dict) else error or text
        # Some gateways report an outage inside a 200.
        status = None if http_call.status == 200 and error else http_call.status
        failure = CallError(f"HTTP {http_call.status}: {self._quoted(str(said))}", status, http_call.retry_after)
        if failure.temporary and (wait := failure.retry_after):
            if wait > MAX_WAIT_SECONDS:
                self.client.stop()
                raise Unavailable(f"The judge at {self.address} asks for a pause of {wait:,.0f} s ({failure}).")
            self.client.pause(wait)
        raise failure

    def _fatal(self, failure: CallError, body: Json) -> ShadowlaneError:
        self.client.stop()
        if failure.temporary:
            return Unavailable(f"The judge at {self.address} is unavailable ({failure}).")
        advice = (
            self.address.key_advice()
            if failure.status in (401, 403)
            else "Check the model's name, --judge-url, and that the server takes a JSON schema as response_format."
        )
        return ShadowlaneError(f"Cannot use {body['model']!r} at {self.address} ({failure}). {advice}")

    def _quoted(self, text: str) -> str:
        """Servers repeat the key that they refuse."""
        return repr(without_keys(text, [self.address.key], shortest=1)[:300])


def _tokens(path: str, reply: Json) -> Tokens:
    with suppress(AttributeError):  # The usage, or its details, are not an object.
        tokens = chat_tokens(reply.get("usage") or {})
        return tokens._replace(output=tokens.output or 0) if path == EMBEDDINGS else tokens
    return Tokens()
