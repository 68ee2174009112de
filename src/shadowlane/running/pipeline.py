"""The one way from a request to a record that may be stored. Capture, workers and `rerun` all take it."""

from collections.abc import Sequence
from typing import NamedTuple

from shadowlane.actions.redacted import given_to_candidates, marked
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.scrubbing import scrubbed
from shadowlane.privacy.applying import Redact, identity_of, keys_of, redacted
from shadowlane.privacy.hidden import hidden_as_in
from shadowlane.record import Record, Run
from shadowlane.running.runner import Request, Runner
from shadowlane.running.slowness import SLOW_SECONDS
from shadowlane.running.spec import RecordSpec
from shadowlane.running.split_values import without_split_values


class Finished(NamedTuple):
    """The record to store, and the facts that cannot be read from it once it is redacted."""

    record: Record
    input_redacted: bool  # Redaction changed something that a worker will give to the candidates or to the policy.
    failed_or_slow: bool  # Of some candidate's run, whatever `redact` made of it.
    lost_runs: list[str]  # The ledger's reason for each run that the record lacks.


class NoRunError(Exception):
    """Every run was lost, so the request is a loss. It counts under the first of these `reasons`."""

    def __init__(self, reasons: list[str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons


def run_pipeline(runner: Runner, record: Record, request: Request, http_calls: Sequence[HttpCall] = ()) -> Finished:
    """Run the candidates, add their runs to the primary's record, and make that fit to store.

    Raises RedactionError or NoRunError.
    """
    spec = runner.spec
    runs, lost = runner.runs(request._replace(mapped=record.primary.output_form == "mapped"))
    if not (runs or set(lost).issubset(runner.keeps_unfinished)):
        raise NoRunError(lost)
    if request.recording.redacted:  # The record comes from the store, so the candidates saw pseudonyms.
        recognisable = spec.redact is None or identity_of(spec.redact) is not None  # A user's own leaves no sign.
        runs = [marked(run, record, recognisable=recognisable) for run in runs]
    record, stored = scrub_and_redact(spec, runner.redact, record, runs, http_calls)
    input_redacted = spec.remote and given_to_candidates(stored) != given_to_candidates(record)
    return Finished(stored, input_redacted, any(map(_failed_or_slow, runs)), lost)


def scrub_and_redact(
    spec: RecordSpec, redact: Redact | None, given: Record, runs: list[Run], http_calls: Sequence[HttpCall]
) -> tuple[Record, Record]:
    """The record with these runs, once it is scrubbed and once it is redacted too.

    The order is a promise: `redact` sees only what scrubbing has left, and a store sees only what `redact`
    returned. `http_calls` are the primary's, whose keys are scrubbed.
    """
    record = given.replace(candidates=runs)
    if not spec.proxied:  # The proxy's record is made of screened model calls alone.
        record = scrubbed(record, http_calls)
    if given.fingerprint:  # It has been stored before, so it holds only hashes of its subject and its credentials.
        record = hidden_as_in(given, record, keys_of(spec.redact))
    # Both sides go through `redact` together, so that a value which they share stays equal.
    return record, without_split_values(redacted(record, redact), redact, record)


def _failed_or_slow(run: Run) -> bool:
    return run.error is not None or (run.latency_ms or 0) > SLOW_SECONDS * 1000
