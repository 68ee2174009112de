"""A model candidate: each of the primary's model calls, asked again over connections of its own."""

import os
import re
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from time import monotonic, perf_counter
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec

from shadowlane import forks
from shadowlane.llm.addresses import below, checked_url, origin, outbound_proxy
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.proposals import model_call
from shadowlane.llm.retry_after import retry_after
from shadowlane.llm.scrubbing import unreasoned
from shadowlane.llm.wire.embedded import holds_calls
from shadowlane.llm.wire.requests import PATHS, Screened, readdressed
from shadowlane.plain import as_text
from shadowlane.record import Effects, Error, ToolStep
from shadowlane.running.backends.base import Attempt, Backend, Resources
from shadowlane.running.calling import Outcome
from shadowlane.running.candidate import Candidate
from shadowlane.running.model_candidate import PRIMARYS_MODEL, Model

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 60.0
_LONGEST_RETRY_AFTER = 3600.0
_DEPLOYMENT = re.compile(r"(?<=/deployments/)[^/]+")


class ModelBackend(Backend):
    """Sends each of the primary's model calls to the candidate's model, whatever the input is. No code runs."""

    effects = Effects("no_code", 0, 0, 0)

    def __init__(self, candidate: Candidate, model: Model) -> None:
        super().__init__(candidate)
        self._name = None if model.name == PRIMARYS_MODEL else model.name
        self._instructions = None if model.instructions is None else as_text(model.instructions)
        self._base = None if model.base_url is None else checked_url("base_url", model.base_url)
        self._key_variable = model.api_key_env
        if model.api_key_env is not None:
            key = os.environ.get(model.api_key_env, "").strip()
            if not (key and key.isascii() and key.isprintable()):
                # Unnamed unless it looks like a name, in case it is the key itself.
                name = model.api_key_env if model.api_key_env.isupper() else "that is named for the candidate's key"
                raise ValueError(f"The environment variable {name} does not hold a key. Set it.")

    def start(self, resources: Resources) -> None:
        # Transports and not a client, which would keep cookies, follow settings of its own and log URLs.
        self._transports: dict[str | None, httpx2.HTTPTransport] = {}
        super().start(resources)

    def reset(self) -> None:
        self.not_before, self._pause = 0.0, FIRST_PAUSE_SECONDS

    def rate_limited(self) -> str | None:
        if monotonic() >= self.not_before:
            return None
        return f"The candidate {self.candidate.name!r} got a 429. It backs off, since it may share the primary's quota."

    def close(self) -> None:
        for transport in list(self._transports.values()):
            transport.close()

    def run(self, attempt: Attempt) -> Outcome:
        started = perf_counter()
        outcome = self._within_timeout(partial(self._ask_all, attempt, started + self.candidate.timeout))
        return outcome or self._late(started)

    def _ask_all(self, attempt: Attempt, deadline: float) -> Outcome:
        recorder, primary, seconds = attempt.recorder, attempt.primary, 0.0
        assert primary is not None
        alike = []
        try:
            for turn, theirs in enumerate(primary.http_calls):
                if turn and (not recorder.open or self._stopped.is_set() or self.rate_limited()):
                    return Outcome(error=Error("RateLimited", "It backed off before its last call."), seconds=seconds)
                ours = self._ask(theirs, attempt, deadline)
                seconds += ours.seconds or 0
                if ours.reply.error:
                    return Outcome(error=ours.reply.error, seconds=ours.seconds and seconds)
                for step in self._resources.proposer.steps(ours, turn, primary.facts):
                    recorder.note(object(), step)
                alike.append(_proposed(ours) == _proposed(theirs))
        except Exception as error:
            return Outcome(error=Error(type(error).__name__))
        recorder.retrievals += primary.retrievals  # It had the same history.
        output = unreasoned(primary.output, primary.http_calls)
        if not alike[-1] or (not all(alike) and holds_calls(output)):
            output = None  # Its shape would show the primary's tool calls as ours.
        return Outcome(_in_place_of(theirs.reply.text, output, ours.reply.text), seconds=seconds)

    def _ask(self, theirs: HttpCall, attempt: Attempt, deadline: float) -> HttpCall:
        assert isinstance(theirs.request, Screened)
        body = msgspec.json.encode(readdressed(theirs.api, theirs.request.request, self._name, self._instructions))
        url, headers = self._addressed(theirs)
        ours = HttpCall(theirs.api, str(url), headers.items(), body)
        attempt.recorder.http_calls.append(ours)
        timeouts = dict.fromkeys(("connect", "read", "write", "pool"), max(0.001, deadline - perf_counter()))
        try:
            request = httpx2.Request("POST", url, headers=headers, content=body, extensions={"timeout": timeouts})
            with closing(self._transport(url).handle_request(request)) as response:
                ours.answered(response.status_code, response.headers.get("content-type", ""))
                self._heed(response)
                for chunk in response.iter_bytes():
                    ours.receive(chunk)
                    if ours.too_large or perf_counter() > deadline:
                        break
        except httpx2.HTTPError as error:
            ours.fail(error)
        if attempt.recorder.open:
            attempt.model_calls.append(model_call(ours, removed=theirs.request.removed))
        return ours

    def _addressed(self, theirs: HttpCall) -> tuple[httpx2.URL, dict[str, str]]:
        url = primary = httpx2.URL(theirs.url)
        if self._base:
            url = below(self._base, PATHS[theirs.api])
        elif self._name and _DEPLOYMENT.search(url.path):  # There the path picks the model, and the body does not.
            url = url.copy_with(path=_DEPLOYMENT.sub(quote(self._name, safe=""), url.path))
        headers = dict(theirs.headers) if origin(url) == origin(primary) else {}
        if self._key_variable:
            key = os.environ.get(self._key_variable, "").strip()
            headers = {name: value for name, value in headers.items() if name == "anthropic-beta"}
            name = "authorization"
            if "api-key" in theirs.headers and origin(url) == origin(primary):  # Azure's.
                name = "api-key"
            elif theirs.api == "anthropic" and "authorization" not in theirs.headers:  # As its older SDKs send it.
                name = "x-api-key"
            headers[name] = f"Bearer {key}" if name == "authorization" else key
        if theirs.api == "anthropic":
            headers["anthropic-version"] = theirs.headers.get("anthropic-version", "2023-06-01")
        return url, headers | {"content-type": "application/json", "user-agent": "shadowlane"}

    def _transport(self, url: httpx2.URL) -> httpx2.HTTPTransport:
        if (proxy := outbound_proxy(url.scheme, url.host)) not in self._transports:
            # The workers bound the connections. Servers commonly drop an idle one after 5 s.
            limits = httpx2.Limits(max_connections=None, keepalive_expiry=4)
            with forks.hold_off():  # OpenSSL loads its certificates.
                self._transports.setdefault(proxy, httpx2.HTTPTransport(limits=limits, proxy=proxy))
        return self._transports[proxy]

    def _heed(self, response: httpx2.Response) -> None:
        if response.status_code == 429:
            asked = min(retry_after(response.headers.get("retry-after", "")) or 0, _LONGEST_RETRY_AFTER)
            fresh = not self.rate_limited()  # The calls in flight all fail together, and that is one refusal.
            self.not_before = max(self.not_before, monotonic() + max(asked, self._pause if fresh else 0))
            self._pause = min(self._pause * (2 if fresh else 1), LONGEST_PAUSE_SECONDS)
        elif response.status_code == 200 and not self.rate_limited():
            self._pause = FIRST_PAUSE_SECONDS


def _proposed(http_call: HttpCall) -> list[ToolStep]:
    return [call.step(0) for call in http_call.reply.calls]


def _in_place_of(theirs: str, output: Any, ours: str) -> Any:
    """The primary's output with our text where its model's was, so that the two sides have one shape."""

    def swapped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: swapped(item) for key, item in value.items()}
        if isinstance(value, Sequence) and not isinstance(value, str | bytes):
            return [swapped(item) for item in value]
        if isinstance(value, str) and value and value in (theirs, theirs.strip()):
            found.append(value)
            return ours if value == theirs else ours.strip()
        return value

    found: list[str] = []
    shaped = swapped(output)
    return shaped if found else output if output is not None and theirs and ours == theirs else ours
