"""The one way from a request to a record that may be stored. Capture, workers and `rerun` all take it."""

from collections.abc import Sequence
from typing import NamedTuple

from shadowlane.actions.redacted import given_to_candidates, marked
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.scrubbing import scrubbed
from shadowlane.privacy.applying import identity_of, keys_of, redacted
from shadowlane.privacy.hidden import hidden_as_in
from shadowlane.record import Record, Run
from shadowlane.running.runner import Request, Runner
from shadowlane.running.slowness import SLOW_SECONDS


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
    """Run the candidates, add their runs to the primary's record, scrub it and redact it.

    The order is a promise: `redact` sees only what scrubbing has left, and a store sees only what `redact`
    returned. `http_calls` are the primary's, whose keys are scrubbed.

    Raises RedactionError or NoRunError.
    """
    spec = runner.spec
    runs, lost = runner.runs(request)
    if not (runs or set(lost).issubset(runner.keeps_unfinished)):
        raise NoRunError(lost)
    if request.recording.redacted:  # The record comes from the store, so the candidates saw pseudonyms.
        recognisable = spec.redact is None or identity_of(spec.redact) is not None  # A user's own leaves no sign.
        runs = [marked(run, record, recognisable=recognisable) for run in runs]
    given, record = record, record.replace(candidates=runs)
    if not spec.proxied:  # The proxy's record is made of screened model calls alone.
        record = scrubbed(record, http_calls)
    if given.fingerprint:  # It has been stored before, so it holds only hashes of its subject and its credentials.
        record = hidden_as_in(given, record, keys_of(spec.redact))
    # Both sides go through `redact` together, so that a value which they share stays equal.
    stored = redacted(record, runner.redact)
    input_redacted = spec.remote and given_to_candidates(stored) != given_to_candidates(record)
    return Finished(stored, input_redacted, any(map(_failed_or_slow, runs)), lost)


def _failed_or_slow(run: Run) -> bool:
    return run.error is not None or (run.latency_ms or 0) > SLOW_SECONDS * 1000
