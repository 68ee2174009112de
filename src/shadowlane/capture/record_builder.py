"""Off the request path: turns a job into the primary's record, and puts that through the pipeline."""

import shlex
import threading
from collections.abc import Callable, Collection, Sequence
from copy import copy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

from msgspec.structs import replace

from shadowlane.actions.playback import Recording
from shadowlane.capture.backlog import Unbuilt
from shadowlane.capture.budget import Budget
from shadowlane.capture.conversations import as_subject
from shadowlane.capture.inputs import Inputs
from shadowlane.capture.queue import Job
from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import Item, Prepare
from shadowlane.errors import ShadowlaneError
from shadowlane.llm.cost import settle
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.proposals import model_call
from shadowlane.llm.wire.framing import unframed
from shadowlane.llm.wire.requests import user_of
from shadowlane.plain import as_json_data
from shadowlane.privacy.applying import RedactionError
from shadowlane.record import ModelCall, Record, ToolStep, new_id
from shadowlane.recording.snapshot import joined
from shadowlane.running.attempt import Charge, OverBudget, PrimaryCalls
from shadowlane.running.output import OutputError
from shadowlane.running.pauses import HaltReasons
from shadowlane.running.pipeline import NoRunError, run_pipeline
from shadowlane.running.runner import Request, Runner
from shadowlane.running.spec import RecordSpec

Propose = Callable[[HttpCall, int, dict[str, Any]], list[ToolStep]]  # Of a call, its turn and the facts.

# For the losses that no pause explains.
_ADVICE = {
    "cut_short": "The event loop or the interpreter ended under a candidate. Close the Shadow before they end.",
    "rate_limited": "A candidate got a 429, so its run is lost. Check its key's quota.",
    "starved": "A sandboxed run timed out because it got no processor. Leave more idle time, or use workers.",
}


class LostError(Exception):
    """A job gives no record. `reason` is the ledger's, and `advice` is for the log, if it has to be told."""

    def __init__(self, reason: str, advice: str = "", error_type: str = "") -> None:
        super().__init__(reason, advice, error_type)
        self.reason, self.advice, self.error_type = reason, advice, error_type


class Built(NamedTuple):
    item: Item  # The record, in the form that its sink takes.
    needs_health_check: bool  # A run failed, was slow or was lost, so some candidate may have to pause.
    lost_runs: list[str]
    advice: str  # On those, for the log.


class BuildsRecords(Protocol):
    """How a dispatcher controls its builder. Each method means what it does in `RecordBuilder`."""

    paused_versions: Collection[tuple[str, str | None]]

    def halt_reasons(self) -> HaltReasons: ...
    def reset(self) -> None: ...
    def end_runs(self) -> None: ...
    def stop(self) -> None: ...
    def close(self) -> None: ...


class RecordBuilder(Runner):
    """A runner for live requests, which first has to make a record of what the primary did."""

    keeps_unfinished = ("drain_timeout", "cut_short")  # The process is ending, and `rerun` can complete the record.

    def __init__(
        self,
        spec: RecordSpec,
        threads: int,
        charge: Charge,
        prepare: Prepare,
        inputs: Inputs,
        store: Path | None = None,
        over_budget: OverBudget | None = None,
    ) -> None:
        super().__init__(spec, threads, charge, over_budget=over_budget, store=store)
        self._prepare, self._inputs = prepare, inputs
        self._settling = threading.Lock()  # A job that is copied while it is settled would lack a call's cost.

    @classmethod
    def of(cls, settings: Settings, inputs: Inputs, budget: Budget) -> Self:
        threads = settings.concurrency if settings.sample_rate else 0
        return cls(
            settings.spec, threads, budget.charge, settings.sink.prepare, inputs, settings.sink.path, budget.check
        )

    def build(self, job: Job) -> Built:
        given, http_calls = self._input(job), job.recorder.attached(HttpCall)
        if job.recorder.calls or http_calls:
            with self._settling:
                settle(job.recorder, self.spec.prices)
        record, request = primarys_side(self.spec, job, given, self.proposer.steps, mirrors=bool(self.spec.models))
        try:
            mapped = self.spec.output is not None
            primary = self.outputs.given_to(record.primary, job.output, streamed=job.streamed, mapped=mapped)
            record = record if primary is record.primary else record.replace(primary=primary)
            finished = run_pipeline(self, record, request, http_calls)
            item = self._prepare(finished, http_calls)
        except NoRunError as error:
            raise LostError(error.reasons[0], self._advice(error.reasons)) from None
        except OutputError as error:
            raise LostError("output_error", str(error), error.kind) from None
        except RedactionError as error:
            raise LostError("redact_error", str(error), error.kind) from None
        except ShadowlaneError as error:
            raise LostError("store_error", f"A record cannot be stored. {error}", type(error).__name__) from None
        lost = finished.lost_runs
        return Built(item, finished.failed_or_slow or bool(lost), lost, self._advice(lost))

    def unbuilt(self, job: Job) -> tuple[Unbuilt, list[str]]:
        """After `stop`: a copy for another process to build, and the reason for each run that it lacks."""
        given, facts, recorder = self._input(job), as_json_data(job.arguments[2] or {}), job.recorder
        with self._settling:
            calls, http_calls = list(recorder.calls), list(map(copy, recorder.attached(HttpCall)))
        proposals = None
        if self.spec.tools and self.spec.model_calls != "usage":
            proposals = [self.proposer.steps(each, turn, facts) for turn, each in enumerate(http_calls)]
        if journal := copy(recorder.journal):
            vars(journal).update(entries=dict(enumerate(journal.stored_steps())), context=None, turns=None)
        recorder = replace(
            recorder, calls=calls, attachments={HttpCall: http_calls}, journal=journal, outer=None, watchers={}
        )
        arguments, output = ((), as_json_data(given), facts), as_json_data(job.output)
        plain = replace(job, arguments=arguments, output=output, recorder=recorder, loop=None, item=None)
        return Unbuilt(plain, proposals), self.runs(Request(given, Recording((), facts))).lost

    def end_runs(self) -> None:
        """From now on, each job is built without the runs that it still lacks."""
        self.stop()

    def _advice(self, reasons: Sequence[str]) -> str:
        if "drain_timeout" in reasons:
            lineup = [each.candidate for each in self.backends]
            options = [["--name", each.name, *(["--version", each.version] if each.version else [])] for each in lineup]
            return (
                "Some captures are stored without a candidate's run, which had not ended at closing. "
                f"`shadowlane rerun` completes them, with {' and with '.join(map(shlex.join, options))}."
            )
        explained = {pause.reason for pause in self.pauses() if pause} if reasons else ()
        return next((_ADVICE[each] for each in reasons if each in _ADVICE and each not in explained), "")

    def _input(self, job: Job) -> dict[str, Any]:
        try:
            return self._inputs.named(*job.arguments[:2])
        except TypeError:
            advice = "A call's arguments did not fit the wrapped function, so it has no input."
            raise LostError("bad_call", advice) from None


def primarys_side(
    spec: RecordSpec, job: Job, given: dict[str, Any], propose: Propose, *, mirrors: bool
) -> tuple[Record, Request]:
    """`given` is the input, and `mirrors` says whether some candidate is a `Model`. The job must be settled."""
    recorder = job.recorder
    facts, journal, http_calls = as_json_data(job.arguments[2] or {}), recorder.journal, recorder.attached(HttpCall)
    primary, more, version = None, dict[str, Any](), spec.primary_version
    if any(each.foreign for each in http_calls) and mirrors:
        raise LostError("not_a_model", "A reply was not in its API's format, so the request is not mirrored.")
    output = joined(job.output) if spec.output is not None and job.streamed and not job.error else job.output
    if http_calls and spec.model_calls != "usage":
        calls = [_model_call(each, propose(each, turn, facts)) for turn, each in enumerate(http_calls)]
        if spec.proxied:  # Its one call is the record's input and output.
            [call] = calls
            given, output, job.error = call.request or {}, call.text, call.error
            calls, version = [call.replace(request=None)], recorder.calls[0].asked_for or None
        more["model_calls"] = calls
        if spec.model_calls == "steps" and not journal:
            more["steps"] = [step for call in calls for step in call.proposals]
        primary = PrimaryCalls(http_calls, unframed(output), recorder.retrievals, facts)
    tags = as_json_data({key: value for each in recorder.tags for key, value in each.items()})
    if spec.proxied and not tags.get("subject", "").strip():
        tags["subject"] = user_of(http_calls[0].body)
    if job.conversation and not (tags.get("subject") or "").strip():
        key = as_json_data(job.conversation)
        tags["subject"] = as_subject(key) if spec.redact is None else key
    record = Record(
        experiment=spec.experiment,
        id=new_id(),
        time=datetime.fromtimestamp(job.time, UTC),
        subject=tags.pop("subject", None),
        request_id=tags.pop("request_id", None),
        tags=tags,
        facts=facts,
        input=as_json_data(given),
        primary=recorder.run(spec.primary_name, output, job.error, job.seconds, version=version, **more),
        candidates=[],
    )
    recording = Recording(journal.steps(), facts, journal.context) if journal else Recording((), facts)
    return record, Request(given, recording, primary, job.loop)


def _model_call(http_call: HttpCall, proposals: list[ToolStep]) -> ModelCall:
    request = {} if isinstance(http_call.request, str) else http_call.request._asdict()
    return model_call(http_call, proposals=proposals, **request)
