"""A model candidate: each of the primary's model calls, asked again over connections of its own."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import httpx2

from shadowlane.llm import addresses
from shadowlane.llm.adapting import Adaptations
from shadowlane.llm.client import SDK_ATTEMPTS, CallError, ModelClient, new_call, sdk_would_retry
from shadowlane.llm.cost import charge_for, spent_on
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.proposals import model_call
from shadowlane.llm.scrubbing import unreasoned
from shadowlane.llm.wire.embedded import holds_calls
from shadowlane.llm.wire.endings import token_limit
from shadowlane.llm.wire.mirrored import Changes, Mirrored, Original, Server, mirrored
from shadowlane.llm.wire.parameters import halved_limit
from shadowlane.llm.wire.requests import RefusedError, Screened
from shadowlane.llm.wire.streams import Json
from shadowlane.llm.wire.system_prompt import still_given
from shadowlane.plain import as_text
from shadowlane.record import Api, Effects, ToolStep
from shadowlane.running.attempt import Attempt, Resources
from shadowlane.running.backends.base import Backend
from shadowlane.running.calling import CutShortError, Outcome
from shadowlane.running.candidate import Candidate
from shadowlane.running.model_candidate import PRIMARYS_MODEL, Model
from shadowlane.running.pauses import Pause, after_429
from shadowlane.running.set_up import SetUp

_CONNECT_SECONDS = 5.0  # As in the providers' SDKs.
_MOST_ADAPTATIONS = 12  # In one call.
_MOST_ROUTES = 64
_ADVICE = {
    "unknown_field": "That field could be a data policy, or cause an effect. In params= or "
    "--candidate-param, set it to ... to pass it on, or to None (null) to remove it. A control needs it passed on.",
    "untranslatable": "The candidate's API cannot express that. To leave out a field, remove it with params= or "
    "--candidate-param.",
    "needs_reasoning": "Its server needs the reasoning of the earlier turns, which shadowlane does not have.",
    "cannot_repeat": "It cannot be given all that the primary's request had, such as reasoning or a gateway's headers.",
    "no_address": "The primary's signed request cannot be sent again. Give the candidate an address and a key.",
}


class _Route(NamedTuple):
    """Where the candidate is asked, and with which headers."""

    api: Api
    url: httpx2.URL
    address: str  # The URL as text.
    server: Server
    headers: dict[str, str]
    left_out: list[str]  # The names of the primary's unknown headers that it is not given.
    keeps_time: bool  # Its calls end by themselves at the timeout.


class _Turn(NamedTuple):
    """One of the primary's calls, and how the candidate is asked it."""

    primary: HttpCall
    route: _Route
    mirrored: Mirrored


class ModelBackend(Backend):
    """Sends each of the primary's model calls to the candidate's model, whatever the input is. No code runs."""

    effects = Effects("no_code", 0, 0, 0)

    def __init__(self, candidate: Candidate, model: Model) -> None:
        super().__init__(candidate)
        self._model = model
        self._changes = Changes(
            None if model.name == PRIMARYS_MODEL else model.name,
            None if model.instructions is None else as_text(model.instructions),
            model.params or {},
            candidate.control,
        )
        self._base = None if model.base_url is None else addresses.checked_url("base_url", model.base_url)
        if (variable := model.api_key_env) is not None and not addresses.read_key(variable):
            # Unnamed unless it looks like a name, in case it is the key itself.
            name = variable if variable.isupper() else "that is named for the candidate's key"
            raise ValueError(f"The environment variable {name} does not hold a key. Set it.")

    def start(self, resources: Resources) -> None:
        self._client, self._adaptations = ModelClient(pause_on_429=True), Adaptations()
        self._routes: dict[Hashable, _Route] = {}
        self._set_up = SetUp(self.candidate.name, resources.log)
        super().start(resources)

    def has_worked_before(self) -> None:
        self._set_up.has_worked = True

    def reset(self) -> None:
        self._client.resume()
        self._set_up.reset()

    def pause(self) -> Pause | None:
        return self._set_up.pause() or after_429(self.candidate.name, self._client) or super().pause()

    def stop(self) -> None:
        super().stop()
        self._client.stop()

    def close(self) -> None:
        self._client.close()

    def run(self, attempt: Attempt) -> Outcome:
        assert attempt.primary is not None
        started = perf_counter()
        deadline = started + self.candidate.timeout
        try:  # Nothing is paid for until every call is known to have its question.
            turns = list(map(self._turn, attempt.primary.http_calls))
            if not all(each.route.keeps_time for each in turns):
                return self._within_timeout(partial(self._ask_all, turns, attempt, deadline)) or self._late(started)
            outcome = self._ask_all(turns, attempt, deadline)
            return outcome if perf_counter() <= deadline else self._late(started)
        except RefusedError as refusal:
            if advice := _ADVICE.get(refusal.reason.partition(":")[0]):
                name = self.candidate.name
                self._resources.log.once(f"Requests are excluded for {name!r} as {refusal.reason}. {advice}")
            return Outcome(lost=refusal.reason)
        except Exception as fault:
            if not isinstance(fault, CutShortError):
                self._resources.log.bug(fault)
            return Outcome(lost="internal_error")

    def _turn(self, primary: HttpCall) -> _Turn:
        assert isinstance(primary.request, Screened)
        variable = self._model.api_key_env
        alike = primary.envelope, "provider" in primary.request.request, variable and addresses.read_key(variable)
        if (route := self._routes.get(alike)) is None:
            if len(self._routes) >= _MOST_ROUTES:
                self._routes.clear()
            route = self._routes[alike] = self._route(primary)
        original = Original(primary.api, primary.request, primary.plain_body)
        return _Turn(primary, route, mirrored(original, route.api, route.server, self._changes))

    def _route(self, primary: HttpCall) -> _Route:
        """It is kept for later calls, so it may depend only on what `_turn` compares."""
        api = self._model.api or addresses.candidate_api(primary.api, self._base)
        url = addresses.candidate_url(primary, self._base, self._changes.model, api)
        headers = addresses.candidate_headers(primary, url, self._model.api_key_env, api, self._changes.model)
        passed, left_out = addresses.unknown_headers(primary, url, self._changes.params)
        headers, address = headers | passed, str(url)
        keeps_time = self._client.keeps_time(address, headers)
        return _Route(api, url, address, _server(primary, url), headers, left_out, keeps_time)

    def _ask_all(self, turns: list[_Turn], attempt: Attempt, deadline: float) -> Outcome:
        recorder, primary, seconds = attempt.recorder, attempt.primary, 0.0
        assert primary is not None
        alike = []
        for number, turn in enumerate(turns):
            call, before = self._ask(turn, attempt, deadline)
            seconds += before + (call.seconds or 0)
            if error := call.reply.error:
                status = call.status if (call.status or 0) >= 400 else None
                return Outcome(error=error, seconds=call.seconds and seconds, http_status=status)
            # The next request follows from the primary's reply. So it is a second chance only if that failed too.
            failure, last = call.reply.failure, turn is turns[-1]
            if failure and (last or not (turn.primary.reply.failure or turn.primary.reply.error)):
                return Outcome(call.reply.text, failure, seconds)
            for step in self._resources.proposer.steps(call, number, primary.facts):
                recorder.note(object(), step)
            alike.append(_proposed(call) == _proposed(turn.primary))
            if not last:
                self._charge(call, attempt)
        recorder.retrievals += _retrievals(primary.retrievals, turns, attempt)
        if primary.output == turn.primary.reply.text:  # The usual case, which has no shape to follow.
            return Outcome(call.reply.text, seconds=seconds)
        output = unreasoned(primary.output, primary.http_calls)
        if not alike[-1] or (not all(alike) and holds_calls(output)):
            output = None  # Its shape would show the primary's tool calls as the candidate's.
        return Outcome(_in_place_of(turn.primary.reply.text, output, call.reply.text), seconds=seconds)

    def _charge(self, call: HttpCall, attempt: Attempt) -> None:
        """Now, so that the next call is checked against it. What is left is charged at the end of the run."""
        if self._resources.over_budget:
            usd = charge_for(spent_on(call), self._resources.prices)
            if attempt.recorder.open:
                attempt.recorder.charged += usd or 0
                self._resources.charge(self.candidate.name, usd)

    def _ask(self, turn: _Turn, attempt: Attempt, deadline: float) -> tuple[HttpCall, float]:
        """The call that counts, and the seconds of the tries before it. Raises RefusedError if none counts."""
        if self._resources.over_budget and self._resources.over_budget():
            raise RefusedError("over_budget")
        asked, url = turn.mirrored, turn.route.address
        fixed = {*self._changes.params, *(asked.request.keys() - {"store"} if self._changes.control else ())}
        lowered: Json = {}  # For this request alone, since the room for an answer depends on the prompt.
        for _ in range(_MOST_ADAPTATIONS):
            request, adapted = self._adaptations.applied(url, asked.request | lowered)
            adapted += [f"{name}->{value}" for name, value in lowered.items()]
            call, before = self._send(turn, request, attempt, deadline)
            if not call.reply.error:
                break
            if not self._adaptations.learn(call, request, fixed):
                ours = call.status in (400, 422) and _has_our_limit(turn) and "max_tokens" not in fixed
                if not (ours and (half := halved_limit(bytes(call.received), request))):
                    break
                lowered = {"max_tokens": half}
            attempt.recorder.attached(HttpCall).remove(call)
        if excuse := self._set_up.excuse(call, turn.primary):
            self.last_refusal = self._set_up.cause
            raise RefusedError(excuse)
        call.reply = asked.in_primarys_terms(call.reply).held_to(turn.primary.schema)
        if attempt.recorder.open and perf_counter() <= deadline:
            attempt.model_calls.append(
                model_call(call, removed=sorted({*asked.removed, *turn.route.left_out, *adapted}))
            )
        return call, before

    def _send(self, turn: _Turn, request: Json, attempt: Attempt, deadline: float) -> tuple[HttpCall, float]:
        """The last try, and the seconds before it. As for the primary, only that try is stored and charged."""
        charged, tries = attempt.recorder.attached(HttpCall), list[HttpCall]()
        route = turn.route
        body = addresses.for_server(route.url, request, turn.primary)

        def once() -> None:
            if not attempt.recorder.open or self._stopped.is_set():
                raise CutShortError  # Nobody waits for this run any more.
            if tries:
                charged.remove(tries[-1])
            if self._client.paused:  # Another run has got a 429.
                raise RefusedError("rate_limited")
            tries.append(call := new_call(route.api, route.address, route.headers, body))
            call.request = Screened(request, turn.mirrored.private)
            charged.append(call)  # Now, so that a call that times out is charged.
            left = max(0.001, deadline - perf_counter())
            timeout = httpx2.Timeout(connect=min(left, _CONNECT_SECONDS), read=left, write=left, pool=left)
            with suppress(httpx2.HTTPError):  # Its reply has the error.
                self._client.send(call, timeout, deadline)
            # A 429 is not tried again, since the quota may be the primary's.
            if call.status != 429 and sdk_would_retry(call):
                raise CallError("The provider failed.", call.status, call.retry_after, temporary=True)

        with suppress(CallError):
            self._client.retried(once, SDK_ATTEMPTS, deadline)
        return tries[-1], tries[-1].started - tries[0].started


def _has_our_limit(turn: _Turn) -> bool:
    """Translation makes up a token limit for an API that needs one."""
    assert isinstance(turn.primary.request, Screened)
    return "max_tokens" in turn.mirrored.request and token_limit(turn.primary.request.request) is None


def _server(primary: HttpCall, url: httpx2.URL) -> Server:
    """A gateway may read its settings below any path. One request may reach OpenRouter by several addresses."""
    assert isinstance(primary.request, Screened)
    if addresses.at_primarys_server(primary, url):
        return "same"
    routed = f".{url.host}".endswith(".openrouter.ai") and "provider" in primary.request.request
    return "unknown" if routed or not primary.url or addresses.at_primarys_gateway(primary, url) else "other"


def _retrievals(primarys: Sequence[list[str] | None], turns: list[_Turn], attempt: Attempt) -> list[list[str] | None]:
    """The candidate had the primary's passages, but for those in a system prompt that it replaced."""
    replaced = [each.mirrored.replaced_prompt for each in turns]
    if not any(replaced):
        return list(primarys)
    sent = [each.mirrored.request for each in turns]
    kept = [passages and still_given(passages, replaced, sent) for passages in primarys]
    if kept != list(primarys) and (calls := attempt.model_calls):
        calls[-1] = calls[-1].replace(removed=sorted([*calls[-1].removed, "contexts"]))
    return kept


def _proposed(http_call: HttpCall) -> list[ToolStep]:
    return [call.step(0) for call in http_call.reply.calls]


def _in_place_of(primary_text: str, output: Any, candidate_text: str) -> Any:
    """The candidate's text in the places where the primary's output has its own, and none of the primary's values."""

    def shaped(value: Any) -> Any:
        if isinstance(value, dict):
            held = {key: inner for key, each in value.items() if (inner := shaped(each)) is not None}
            role = {"role": "assistant"} if value.get("role") == "assistant" else {}  # So that it reads as a message.
            return role | held if held else None
        if isinstance(value, list | tuple):
            items = list(map(shaped, value))
            return items if any(each is not None for each in items) else None
        if not (isinstance(value, str) and value and value in (primary_text, primary_text.strip())):
            return None
        return candidate_text if value == primary_text else candidate_text.strip()

    return candidate_text if (found := shaped(output)) is None else found
