"""Off the request path: run a job's candidates, and make the record that is stored."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import msgspec

from shadowlane.actions.playback import Recording
from shadowlane.capture.backlog import Job
from shadowlane.capture.intake import Intake
from shadowlane.models.accounts import settle
from shadowlane.models.exchange import Exchange
from shadowlane.models.proposals import Proposer, model_call
from shadowlane.plain import as_json_data
from shadowlane.record import ModelCall, Record, fingerprint, new_id
from shadowlane.running.on_loop import CutShortError
from shadowlane.running.pool import Task
from shadowlane.running.runner import Runner
from shadowlane.running.venue import Heard


class Labels(NamedTuple):
    experiment: str
    primary_name: str
    primary_version: str | None


# What is kept of the primary's model calls: nothing, the calls, also their tool calls as its steps where it used no
# toolbox, or all that with its one call as the record's input and output.
Keeping = Literal["usage", "calls", "steps", "whole"]


class LostError(Exception):
    def __init__(self, reason: str, advice: str, error_type: str = "") -> None:
        self.reason, self.advice, self.error_type = reason, advice, error_type


def make_record(job: Job, labels: Labels, keeping: Keeping, intake: Intake, runner: Runner) -> Task[Record]:
    args, kwargs, facts = job.taken
    try:
        given = intake.named(args, kwargs)
    except TypeError:
        raise LostError(
            "bad_call", "A call's arguments did not fit the wrapped function, so it has no input."
        ) from None
    recorder = job.recorder
    facts, journal = as_json_data(facts or {}), recorder.journal
    recording = Recording(journal.steps(), facts, journal.context) if journal else Recording((), facts)
    heard, more, version = None, dict[str, Any](), labels.primary_version
    if recorder.calls or recorder.exchanges:
        settle(recorder, runner.prices)
    if recorder.exchanges and keeping != "usage":
        calls = [_stored(each, turn, runner.proposer, facts) for turn, each in enumerate(recorder.exchanges)]
        if keeping == "whole":
            [call] = calls
            given, job.output, job.error, calls = (
                call.request or {},
                call.text,
                call.error,
                [call.replace(request=None)],
            )
            version = version or recorder.calls[0].asked_for or None
        more["model_calls"] = calls
        if keeping != "calls" and not journal:
            more["steps"] = [step for call in calls for step in call.proposals]
        heard = Heard(recorder.exchanges, job.output, recorder.retrievals, facts)
    try:
        candidates = yield from runner.runs(given, job.loop, recording, heard)
    except CutShortError:
        advice = "The event loop or the interpreter ended under a candidate. Close the Shadow before they end."
        raise LostError("cut_short", advice) from None
    tags = as_json_data({key: value for each in recorder.tags for key, value in each.items()})
    return Record(
        experiment=labels.experiment,
        id=new_id(),
        time=datetime.fromtimestamp(job.time, UTC),
        subject=tags.pop("subject", None),
        request_id=tags.pop("request_id", None),
        tags=tags,
        facts=facts,
        input=as_json_data(given),
        primary=recorder.run(labels.primary_name, job.output, job.error, job.seconds, version=version, **more),
        candidates=candidates,
    )


def _stored(exchange: Exchange, turn: int, proposer: Proposer, facts: dict[str, Any]) -> ModelCall:
    request = {} if isinstance(exchange.request, str) else exchange.request._asdict()
    return model_call(exchange, proposals=proposer.steps(exchange, turn, facts), **request)


def redacted(record: Record, redact: Callable[[Record], Record] | None) -> Record:
    """The fingerprint is taken afterwards, since a hash of the raw input would confirm a guess at it."""
    if redact:
        identity = {"experiment": record.experiment, "id": record.id}  # Or the store would not match the ledger.
        try:
            record = redact(record)
        except BaseException as error:
            kind = type(error).__name__
            raise LostError("redact_error", f"redact= raised {kind}, so that record is not stored.", kind) from None
        try:
            if not isinstance(record, Record):
                raise TypeError
            record = msgspec.json.decode(msgspec.json.encode(record.replace(**identity)), type=Record)
        except Exception:
            advice = f"redact= must return a valid Record, and returned a {type(record).__name__} that is not one."
            raise LostError("redact_error", advice, "TypeError") from None
    return record if record.fingerprint else record.replace(fingerprint=fingerprint(record.input))
