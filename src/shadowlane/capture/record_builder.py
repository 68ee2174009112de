"""Off the request path: run a job's candidates, and make the record that is stored."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from shadowlane.actions.playback import Recording
from shadowlane.actions.rules import Rules
from shadowlane.capture.inputs import Inputs
from shadowlane.capture.queue import Job
from shadowlane.capture.settings import RecordSpec
from shadowlane.capture.sinks import Prepare
from shadowlane.errors import ShadowlaneError
from shadowlane.llm.cost import settle
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.proposals import model_call
from shadowlane.llm.scrubbing import scrubbed
from shadowlane.plain import as_json_data
from shadowlane.privacy.applying import RedactionError, redacted
from shadowlane.record import ModelCall, Record, new_id
from shadowlane.running.backends.base import PrimaryCalls
from shadowlane.running.on_loop import CutShortError
from shadowlane.running.pool import Task
from shadowlane.running.runner import Runner
from shadowlane.running.slowness import SLOW_SECONDS

Charge = Callable[[str, float | None], None]


class LostError(Exception):
    def __init__(self, reason: str, advice: str, error_type: str = "") -> None:
        super().__init__(reason, advice, error_type)
        self.reason, self.advice, self.error_type = reason, advice, error_type


class Built(NamedTuple):
    item: Any  # The record, in the form that its sink takes.
    worrying: bool  # A run failed or was slow, so some candidate may have to pause.


class BuildsRecords(Protocol):
    def make(self, job: Job, wanted: Callable[[], bool]) -> Task[Built | None]: ...
    def troubles(self) -> dict[str | None, list[str]]:
        """Messages, by the reason for which they exclude requests, or under None if they do not."""

    def forgive(self) -> None: ...
    def stop(self) -> None: ...
    def clear_up(self) -> None: ...


class RecordBuilder:
    def __init__(
        self,
        recipe: RecordSpec,
        intake: Inputs | None,
        prepare: Prepare,
        store: Path | None,
        charge: Charge,
    ) -> None:
        self._recipe, self._intake, self._prepare = recipe, intake, prepare
        options: dict[str, Any] = {"rules": Rules(recipe.rules), "prices": recipe.prices, "charge": charge}
        self._runner = Runner(recipe.targets, recipe.tools, store, **options)

    def forgive(self) -> None:
        self._runner.forgive()

    def stop(self) -> None:
        self._runner.stop()

    def clear_up(self) -> None:
        self._runner.clear_up()

    @property
    def not_before(self) -> float:
        return max((venue.not_before for venue in self._runner.venues), default=0.0)

    def troubles(self) -> dict[str | None, list[str]]:
        venues = self._runner.venues
        blocking = [note for venue in venues if (note := venue.blocking())]
        all_block = len(blocking) == len(venues)
        return {
            "rate_limited": [note for venue in venues if (note := venue.rate_limited())],
            "sandbox_unavailable": [note for venue in venues if (note := venue.unavailable())],
            "blocking_candidate": blocking if all_block else [],
            None: ([] if all_block else blocking) + [note for venue in venues if (note := venue.stuck())],
        }

    def make(self, job: Job, wanted: Callable[[], bool]) -> Task[Built | None]:
        record = yield from self._record(job)
        if not wanted():
            return None
        if self._recipe.model_calls != "whole":  # That is made of screened calls alone.
            record = scrubbed(record, job.recorder.http_calls)
        try:
            item = self._prepare(record, redacted(record, self._recipe.redact), job.recorder.http_calls)
        except RedactionError as error:
            raise LostError("redact_error", str(error), error.kind) from None
        except ShadowlaneError as error:
            raise LostError("store_error", f"A record cannot be stored. {error}", type(error).__name__) from None
        slow = SLOW_SECONDS * 1000
        return Built(item, any(run.error or (run.latency_ms or 0) > slow for run in record.candidates))

    def _record(self, job: Job) -> Task[Record]:
        recipe, recorder, (args, kwargs, facts) = self._recipe, job.recorder, job.taken
        try:
            given = self._intake.named(args, kwargs) if self._intake else {}
        except TypeError:
            advice = "A call's arguments did not fit the wrapped function, so it has no input."
            raise LostError("bad_call", advice) from None
        facts, journal = as_json_data(facts or {}), recorder.journal
        recording = Recording(journal.steps(), facts, journal.context) if journal else Recording((), facts)
        heard, more, version = None, dict[str, Any](), recipe.primary_version
        if any(each.foreign for each in recorder.http_calls) and recipe.models:
            raise LostError("not_a_model", "A reply was not in its API's format, so the request is not mirrored.")
        if recorder.calls or recorder.http_calls:
            settle(recorder, recipe.prices)
        if recorder.http_calls and recipe.model_calls != "usage":
            calls = [self._stored(each, turn, facts) for turn, each in enumerate(recorder.http_calls)]
            if recipe.model_calls == "whole":
                [call] = calls
                given, job.output, job.error = call.request or {}, call.text, call.error
                calls, version = [call.replace(request=None)], recorder.calls[0].asked_for or None
            more["model_calls"] = calls
            if recipe.model_calls != "calls" and not journal:
                more["steps"] = [step for call in calls for step in call.proposals]
            heard = PrimaryCalls(recorder.http_calls, job.output, recorder.retrievals, facts)
        try:
            candidates = yield from self._runner.runs(given, job.loop, recording, heard)
        except CutShortError:
            advice = "The event loop or the interpreter ended under a candidate. Close the Shadow before they end."
            raise LostError("cut_short", advice) from None
        tags = as_json_data({key: value for each in recorder.tags for key, value in each.items()})
        return Record(
            experiment=recipe.experiment,
            id=new_id(),
            time=datetime.fromtimestamp(job.time, UTC),
            subject=tags.pop("subject", None),
            request_id=tags.pop("request_id", None),
            tags=tags,
            facts=facts,
            input=as_json_data(given),
            primary=recorder.run(recipe.primary_name, job.output, job.error, job.seconds, version=version, **more),
            candidates=candidates,
        )

    def _stored(self, http_call: HttpCall, turn: int, facts: dict[str, Any]) -> ModelCall:
        request = {} if isinstance(http_call.request, str) else http_call.request._asdict()
        return model_call(http_call, proposals=self._runner.proposer.steps(http_call, turn, facts), **request)
