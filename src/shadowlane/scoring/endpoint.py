"""A model judge's calls to its server, and what each kind of failure means for a run of `score`."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import httpx2
import msgspec

from shadowlane.config import Price
from shadowlane.errors import ShadowlaneError
from shadowlane.llm.adapting import Adaptations
from shadowlane.llm.addresses import for_server, own_key_headers
from shadowlane.llm.client import CallError, ModelClient, new_call
from shadowlane.llm.cost import spent_on
from shadowlane.llm.http_call import HttpCall, without_keys
from shadowlane.llm.wire.replies import Reply, Tokens, error_message
from shadowlane.llm.wire.streams import Json
from shadowlane.llm.wire.translation import translated
from shadowlane.record import Api, Count
from shadowlane.recording.recorder import Spent
from shadowlane.scoring import cut_prompts, prompts
from shadowlane.scoring.address import Address
from shadowlane.scoring.judge import Postponed, Unscored
from shadowlane.scoring.spend import Budget, Spend

T = TypeVar("T")

ATTEMPTS = 6
MAX_WAIT_SECONDS = 120.0
TIMEOUT = httpx2.Timeout(300.0, connect=10.0)

_ADDED_BYTES = 256  # More than settings and the translation into another API add to a request.
_ANSWER_KEYS = {"chat": b'"choices"', "responses": b'"output"', "anthropic": b'"content"'}
_FILTER = re.compile(r"content.(?:filter|management|policy)|usage polic|moderation|flagged", re.IGNORECASE)


class Unavailable(ShadowlaneError):
    """The server is down or limits us. The run ends, and a later one goes on."""


class _Usage(msgspec.Struct):
    prompt_tokens: Count


class Endpoint:
    """The judge's server during one run of `score`: what it has answered, and what that cost."""

    def __init__(self, address: Address, prices: Mapping[str, Price], budget: Budget | None = None) -> None:
        self.address = address
        self.client = ModelClient(session=True)
        self.spend = Spend(prices, budget)
        self.answered: set[str] = set()  # Which of "text" and "embeddings" it has given.
        self._adaptations = Adaptations()
        self._takes_counts = address.api != "anthropic"  # Of the items of a list, in a schema.
        # Local servers often take one only in Chat Completions. Their replies would be stored as the model's faults.
        self._may_ignore_schemas = address.api != "chat"

    def text(self, request: Json) -> str:
        """The model's answer to a request of Chat Completions, whichever API the server speaks."""
        probe = prompts.support(["Snow is white."], ["Snow is white."]).request(request["model"])
        reply = self._tried(self._ask, request, probe)
        if not self.address.at_home and cut_prompts.may_be_cut(request, reply.tokens):
            when_padded = Tokens()
            with suppress(Unscored):
                when_padded = self._tried(self._ask, cut_prompts.padded(request), probe).tokens
            if cut_prompts.was_cut(request, reply.tokens, when_padded):
                raise Unscored("prompt_cut")
        if self._may_ignore_schemas:
            if not prompts.is_object(reply.text) and not prompts.is_object(self._tried(self._ask, probe, probe).text):
                self.client.stop()
                raise ShadowlaneError(
                    f"The judge at {self.address} ignores the JSON schema in this API. Try --judge-api chat."
                )
            self._may_ignore_schemas = False
        self.answered.add("text")
        return reply.text

    def embeddings(self, request: Json) -> Any:
        """The `data` of the server's reply."""
        return self._tried(self._embed, request, request | {"input": ["test"]})

    def _tried(self, call: Callable[[Json], T], request: Json, probe: Json) -> T:
        """What `call` gives. `probe` is a like request without a user's text.

        Servers disagree on status codes: a 400 may be one text that is too long, or a wrong key. Whether `probe` fails
        too tells the two apart.
        """

        def paid(asked: Json) -> T:
            size = len(msgspec.json.encode(asked)) + _ADDED_BYTES
            with self.spend.reserved(asked["model"], str(self.address), size, replies="messages" in asked):
                return call(asked)

        try:
            return self.client.retried(partial(paid, request), ATTEMPTS)
        except CallError as failure:
            if failure.status in (401, 404, 429):
                raise self._fatal(failure, request) from None
            try:
                self.client.retried(partial(paid, probe), 1 if failure.temporary else ATTEMPTS)
            except CallError as general:
                raise self._fatal(general, request) from None
            if failure.temporary:
                raise Postponed from None
            refusal = "filtered" if _FILTER.search(str(failure)) else "rejected"
            raise Unscored("unreadable_reply" if failure.status == 200 else refusal) from None

    def _ask(self, request: Json) -> Reply:
        # A small model keeps to the length of a list only if the schema makes it, but some servers refuse to.
        uncounted, counting = prompts.without_counts(request), self._takes_counts
        http_call = self._adapted(request if counting else uncounted)
        if counting and http_call.status in (400, 422) and uncounted != request:
            http_call = self._adapted(uncounted)
            if http_call.status == 200:
                self._takes_counts = False
        if http_call.status != 200:
            raise self._failure(http_call)
        self.spend.add(request["model"], spent_on(http_call))
        error = http_call.reply.error
        if error and not (http_call.foreign and _ANSWER_KEYS[http_call.api] in http_call.received):
            raise self._failure(http_call, outage=not http_call.foreign)
        if not self._may_ignore_schemas:
            self.answered.add("text")
        return http_call.reply

    def _adapted(self, request: Json) -> HttpCall:
        """The last of the calls that it takes to find which settings the model accepts."""
        api, url = self.address.api, self.address.url(request["model"])
        asked = translated(request | {"temperature": 0}, "chat", api).request
        if api == "responses" or (api == "chat" and self.address.at_home):
            asked = asked | {"store": False}  # Or the provider may keep the users' texts.
        while True:
            sent, _ = self._adaptations.applied(str(url), asked)
            http_call = self._sent(api, url, for_server(url, sent), request["model"])
            if not self._adaptations.learn(http_call, sent):
                return http_call

    def _embed(self, request: Json) -> Any:
        model = request["model"]
        url = self.address.embeddings_url(model)
        http_call = self._sent("chat", url, request, model)
        if http_call.status != 200:
            raise self._failure(http_call)
        reply, tokens = Json(), None
        with suppress(msgspec.DecodeError, UnicodeError):
            reply = msgspec.json.decode(http_call.received, type=Json)
            tokens = msgspec.convert(reply.get("usage"), _Usage).prompt_tokens or None
        self.spend.add(model, Spent(model, tokens, 0, url=str(self.address), at_most=(len(http_call.body), 0)))
        if "data" not in reply:
            raise self._failure(http_call, outage=bool(reply.get("error")))
        self.answered.add("embeddings")
        return reply["data"]

    def _sent(self, api: Api, url: httpx2.URL, body: Json, model: str) -> HttpCall:
        if not self.client.wait():
            raise Postponed
        http_call = new_call(api, url, own_key_headers(url, api, self.address.key), body)
        try:
            self.client.send(http_call, TIMEOUT)
        except httpx2.HTTPError as error:
            cause = f"{type(error).__name__}: {self._quoted(str(error))}"
            if not isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                self.spend.add(model, spent_on(http_call))  # The server may have done the work.
            elif not self.answered:
                self.client.stop()
                raise ShadowlaneError(
                    f"Cannot reach the judge at {self.address} ({cause}). Check --judge-url, and that the server runs."
                ) from None
            raise CallError(cause) from None
        return http_call

    def _failure(self, http_call: HttpCall, *, outage: bool = False) -> Exception:
        """Some gateways report an `outage` inside a 200."""
        cause = f"HTTP {http_call.status}: {self._quoted(error_message(bytes(http_call.received)))}"
        failure = CallError(cause, None if outage else http_call.status, http_call.retry_after)
        if failure.temporary and (wait := failure.retry_after):
            if wait > MAX_WAIT_SECONDS:
                self.client.stop()
                return Unavailable(f"The judge at {self.address} asks for a pause of {wait:,.0f} s ({failure}).")
            self.client.pause(wait)
        return failure

    def _fatal(self, failure: CallError, request: Json) -> ShadowlaneError:
        self.client.stop()
        if failure.temporary:
            return Unavailable(f"The judge at {self.address} is unavailable ({failure}).")
        if failure.status in (401, 403):
            advice = self.address.key_advice()
        elif "messages" in request:
            advice = "Check the model's name, --judge-url, --judge-api, and that the server takes a JSON schema."
        else:
            advice = "Check the model's name. If the server gives no embeddings, leave out --embedding-model."
        return ShadowlaneError(f"Cannot use {request['model']!r} at {self.address} ({failure}). {advice}")

    def _quoted(self, text: str) -> str:
        """Servers repeat the key that they refuse."""
        return repr(without_keys(text, [self.address.key], shortest=1)[:300])
