"""A model candidate: each of the primary's model calls, asked again over connections of its own."""

from contextlib import suppress
from functools import partial
from time import perf_counter
from typing import Any

import httpx2

from shadowlane.llm.addresses import candidate_headers, candidate_url, checked_url, read_key
from shadowlane.llm.client import SDK_ATTEMPTS, CallError, ModelClient, new_call, sdk_would_retry
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.proposals import model_call
from shadowlane.llm.scrubbing import unreasoned
from shadowlane.llm.wire.embedded import holds_calls
from shadowlane.llm.wire.requests import Screened, readdressed
from shadowlane.plain import as_text, map_texts
from shadowlane.record import Effects, Error, ToolStep
from shadowlane.running.attempt import Attempt, Resources
from shadowlane.running.backends.base import Backend
from shadowlane.running.calling import CutShortError, Outcome
from shadowlane.running.candidate import Candidate
from shadowlane.running.model_candidate import PRIMARYS_MODEL, Model
from shadowlane.running.pauses import Pause, after_429


class _BackingOffError(Exception):
    """Another run of the candidate has got a 429, so this one makes no further call."""


class ModelBackend(Backend):
    """Sends each of the primary's model calls to the candidate's model, whatever the input is. No code runs."""

    effects = Effects("no_code", 0, 0, 0)

    def __init__(self, candidate: Candidate, model: Model) -> None:
        super().__init__(candidate)
        self._name = None if model.name == PRIMARYS_MODEL else model.name
        self._instructions = None if model.instructions is None else as_text(model.instructions)
        self._base = None if model.base_url is None else checked_url("base_url", model.base_url)
        self._key_variable = model.api_key_env
        if (variable := model.api_key_env) is not None and not read_key(variable):
            # Unnamed unless it looks like a name, in case it is the key itself.
            name = variable if variable.isupper() else "that is named for the candidate's key"
            raise ValueError(f"The environment variable {name} does not hold a key. Set it.")

    def start(self, resources: Resources) -> None:
        self._client = ModelClient(pause_on_429=True)
        super().start(resources)

    def reset(self) -> None:
        self._client.resume()

    def pause(self) -> Pause | None:
        return after_429(self.candidate.name, self._client) or super().pause()

    def stop(self) -> None:
        super().stop()
        self._client.stop()

    def close(self) -> None:
        self._client.close()

    def run(self, attempt: Attempt) -> Outcome:
        started = perf_counter()
        outcome = self._within_timeout(partial(self._ask_all, attempt, started + self.candidate.timeout))
        return outcome or self._late(started)

    def _ask_all(self, attempt: Attempt, deadline: float) -> Outcome:
        recorder, primary, seconds = attempt.recorder, attempt.primary, 0.0
        assert primary is not None
        alike = []
        try:
            for turn, primary_call in enumerate(primary.http_calls):
                candidate_call, before = self._ask(primary_call, attempt, deadline)
                seconds += before + (candidate_call.seconds or 0)
                if error := candidate_call.reply.error:
                    status = candidate_call.status if (candidate_call.status or 0) >= 400 else None
                    return Outcome(error=error, seconds=candidate_call.seconds and seconds, http_status=status)
                # The next request follows from the primary's reply. So it is a second chance only if that failed too.
                failure, last = candidate_call.reply.failure, turn == len(primary.http_calls) - 1
                if failure and (last or not (primary_call.reply.failure or primary_call.reply.error)):
                    return Outcome(candidate_call.reply.text, failure, seconds)
                for step in self._resources.proposer.steps(candidate_call, turn, primary.facts):
                    recorder.note(object(), step)
                alike.append(_proposed(candidate_call) == _proposed(primary_call))
        except _BackingOffError:
            return Outcome(lost="rate_limited")
        except Exception as fault:
            return Outcome(error=Error(type(fault).__name__))
        recorder.retrievals += primary.retrievals  # It had the same history.
        output = unreasoned(primary.output, primary.http_calls)
        if not alike[-1] or (not all(alike) and holds_calls(output)):
            output = None  # Its shape would show the primary's tool calls as the candidate's.
        return Outcome(_in_place_of(primary_call.reply.text, output, candidate_call.reply.text), seconds=seconds)

    def _ask(self, primary_call: HttpCall, attempt: Attempt, deadline: float) -> tuple[HttpCall, float]:
        """The last try, and the seconds before it. As for the primary, only that try is stored and charged."""
        assert isinstance(primary_call.request, Screened)
        request = readdressed(primary_call.api, primary_call.request.request, self._name, self._instructions)
        url = candidate_url(primary_call, self._base, self._name)
        headers = candidate_headers(primary_call, url, self._key_variable)
        charged, tries = attempt.recorder.attached(HttpCall), list[HttpCall]()

        def once() -> None:
            if not attempt.recorder.open or self._stopped.is_set():
                raise CutShortError  # Nobody waits for this run any more.
            if tries:
                charged.remove(tries[-1])
            if self._client.paused:
                raise _BackingOffError
            tries.append(call := new_call(primary_call.api, url, headers, request))
            charged.append(call)  # Now, so that a call that times out is charged.
            with suppress(httpx2.HTTPError):  # Its reply has the error.
                self._client.send(call, httpx2.Timeout(max(0.001, deadline - perf_counter())), deadline)
            # A 429 is not tried again, since the quota may be the primary's.
            if call.status != 429 and sdk_would_retry(call):
                raise CallError("The provider failed.", call.status, call.retry_after, temporary=True)

        with suppress(CallError):
            self._client.retried(once, SDK_ATTEMPTS, deadline)
        if attempt.recorder.open:
            attempt.model_calls.append(model_call(tries[-1], removed=primary_call.request.removed))
        return tries[-1], tries[-1].started - tries[0].started


def _proposed(http_call: HttpCall) -> list[ToolStep]:
    return [call.step(0) for call in http_call.reply.calls]


def _in_place_of(primary_text: str, output: Any, candidate_text: str) -> Any:
    """The primary's output with the candidate's text in place of its own, so that the two sides have one shape."""

    def swapped(text: str) -> str:
        if not text or text not in (primary_text, primary_text.strip()):
            return text
        found.append(text)
        return candidate_text if text == primary_text else candidate_text.strip()

    found: list[str] = []
    shaped = map_texts(output, swapped)
    if found:
        return shaped
    return output if output is not None and primary_text and candidate_text == primary_text else candidate_text
