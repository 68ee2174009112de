"""Stored inputs, played through a new candidate."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from queue import SimpleQueue
from types import UnionType
from typing import Any, Union, get_args, get_origin

from shadowlane.actions.arguments import MAX_ARGUMENT_DEPTH
from shadowlane.actions.playback import Catalogue, Recording
from shadowlane.actions.redacted import shows_pseudonyms
from shadowlane.actions.tools import Tools
from shadowlane.capture.remote_job import Address, stored_calls
from shadowlane.config import Price, ToolSettings
from shadowlane.errors import SIGNAL_SECONDS, ShadowlaneError
from shadowlane.ledger import Ledger
from shadowlane.plain import MAX_DEPTH, parse_json, too_deep
from shadowlane.privacy.applying import Redact, identity_of, keys_of
from shadowlane.privacy.masking import masked
from shadowlane.privacy.pseudonyms import Pseudonyms, is_keyed
from shadowlane.record import NO_CONTENT, Error, Record, Run, ToolStep, new_id
from shadowlane.running.attempt import PrimaryCalls, UnavailableError
from shadowlane.running.backends.base import Backend
from shadowlane.running.backends.local import local_backend
from shadowlane.running.candidate import Candidate
from shadowlane.running.function import Parameters
from shadowlane.running.pipeline import NoRunError, run_pipeline
from shadowlane.running.runner import Request, Runner, Runs
from shadowlane.running.spec import RecordSpec
from shadowlane.running.threads import start_daemon
from shadowlane.store.commit import commit
from shadowlane.store.merge import identity
from shadowlane.store.process import Process, Ran
from shadowlane.store.redaction import refuse_if_redacted
from shadowlane.store.rows import Scored
from shadowlane.store.sql import PAGE, SqlStore

_WRONG_SET_UP = ("HTTP401", "HTTP403", "HTTP404")
_READ_AHEAD = 100  # Records that wait for a thread, or for the store.


@dataclass
class Counts:
    """What one `rerun` did."""

    done_before: int = 0  # Records, as are the next two. The others count runs.
    without_content: int = 0
    without_calls: int = 0  # That a model candidate could be asked.
    stored: int = 0
    failures: Counter[str] = field(default_factory=Counter)  # Among those stored, by the error's type.
    not_run: Counter[str] = field(default_factory=Counter)  # By reason.


def rerun(
    sql: SqlStore,
    experiment: str,
    candidate: Candidate,
    *,
    allow_unverified: bool = False,
    tools: Tools | None = None,
    prices: Mapping[str, Price] = {},
    rules: ToolSettings = ToolSettings(),  # noqa: B008
    redact: Redact | None = None,
    concurrency: int = 4,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Counts:
    """Append the trials that each record lacks. `progress` is told the records done, and how many there are to do."""
    if redact is None:
        refuse_if_redacted(sql, experiment, "the new runs")
    # One trial at a time, so that a record can be taken up where it was left.
    spec = RecordSpec(
        experiment, [_backend(replace(candidate, trials=1), allow_unverified)], prices, tools=tools, redact=redact
    )
    spec = spec._replace(rules=rules) if spec.models else spec  # They classify a model's tool calls.
    runner = _StoredInputRunner(spec, concurrency, store=sql.database.path, all_cores=True)
    with ExitStack() as stack:
        stack.callback(runner.close)
        stack.callback(runner.stop)
        [backend] = runner.backends
        try:
            parameters = backend.parameters()
        except UnavailableError as error:
            raise ShadowlaneError(f"Cannot use the candidate: {error}") from None
        candidate, status = replace(candidate, version=backend.version), sql.status(experiment)
        total = _count_and_check(sql, experiment, status.last_key, candidate, parameters, tools, redact)
        if status.records:
            _say_started(sql, experiment, candidate)
        player = _Player(sql, runner, concurrency, lambda done: progress(done, total))
        stack.callback(player.close)
        player.counts.done_before = status.records - total
        if total:
            progress(0, total)
        for key, record, _ in sql.bodies(experiment, until=status.last_key):
            if NO_CONTENT in record.tags.items():
                player.counts.done_before -= 1
                player.counts.without_content += 1
            elif trials := _missing_trials(record, candidate):
                primary = _model_calls(record) if spec.models else None
                if primary and not primary.can_be_asked:
                    player.counts.without_calls += 1
                else:
                    player.play(key, record, request_for(record, tools, redact)._replace(primary=primary), trials)
        player.wait(for_all_but=0)
    return player.counts


def request_for(record: Record, tools: Tools | None, redact: Redact | None = None) -> Request:
    steps = _typed(record.primary.steps, tools)
    redacted = shows_pseudonyms(record) or (redact is not None and not identity_of(redact))  # It may leave no sign.
    return Request(record.input, Recording(steps, record.facts, redacted=redacted))


def _model_calls(record: Record) -> PrimaryCalls:
    """A record holds no address, so the candidate has to have its own."""
    return stored_calls(record, [Address("", {})] * len(record.primary.model_calls))


def supplied_to(tools: Tools | None) -> list[str]:
    """The parameters that a candidate gets beside a stored input."""
    return ["seed", "tools"] if tools else ["seed"]


def _backend(candidate: Candidate, allow_unverified: bool) -> Backend:
    try:
        return local_backend(candidate, allow_unverified=allow_unverified)
    except (TypeError, ValueError) as error:
        raise ShadowlaneError(f"Cannot use the candidate: {error}") from None


def _say_started(sql: SqlStore, experiment: str, candidate: Candidate) -> None:
    """This makes the version the newest, even if every record has its run from before an edit that was undone."""
    process = Process(
        experiment=experiment,
        id=new_id(),
        machine="",
        pid=0,
        updated=time.time(),
        state="closed",
        ledger=Ledger(),
        candidates=[Ran(candidate.name, candidate.version, control=candidate.control)],
    )
    commit(sql, [], lambda _: process)


def _missing_trials(record: Record, candidate: Candidate) -> list[int]:
    present = set(map(identity, record.candidates))
    return [trial for trial in range(candidate.trials) if (candidate.name, candidate.version, trial) not in present]


def _typed(steps: list[ToolStep], tools: Tools | None) -> list[ToolStep]:
    """A log or a trace has a result as JSON text, where the candidate expects what its tool is declared to return."""
    known = Catalogue.of(tools).descriptors if tools else {}
    return [
        step.replace(result=_as_declared(step.result, known[step.action].returns))
        if step.schema_version is None and isinstance(step.result, str) and step.action in known
        else step
        for step in steps
    ]


def _as_declared(text: str, returns: Any) -> Any:
    allowed = get_args(returns) if get_origin(returns) in (Union, UnionType) else (returns,)
    if any(each in (str, Any, object) for each in allowed):
        return text
    try:
        data = parse_json(text, MAX_ARGUMENT_DEPTH)
    except ValueError:
        return text
    is_number = isinstance(data, int | float) and any(each in (int, float, bool) for each in allowed)
    return data if is_number or data is None or isinstance(data, dict | list) else text


def _count_and_check(
    sql: SqlStore,
    experiment: str,
    until: int,
    candidate: Candidate,
    parameters: Parameters,
    tools: Tools | None,
    redact: Redact | None,
) -> int:
    """A mistake in the command must not be stored as the candidate's failure, so every record is looked at first."""
    total = 0
    for _, record, _ in sql.bodies(experiment, until=until):
        if record.primary.name == candidate.name:
            raise ShadowlaneError(f"{candidate.name!r} is the name of the primary. Give the candidate another --name.")
        if _missing_trials(record, candidate) and NO_CONTENT not in record.tags.items():
            total += 1
            if identity_of(redact) and not is_keyed(record.fingerprint):
                raise ShadowlaneError(
                    f"The record {record.id!r} was stored without the config file's redaction, so a redacted run would "
                    "differ from it. To redact every record, export them, and import them under another --experiment."
                )
            if cause := parameters.misfit(record.input, supplied_to(tools)):
                raise ShadowlaneError(
                    f"The candidate is called as candidate(**input), and cannot take the record {record.id!r}: "
                    f"{cause}. That input has the keys {list(record.input)}. Name the parameters after them, "
                    "and give any other a default. An agent's `tools` come from --tools."
                )
    return total


class _StoredInputRunner(Runner):
    """A runner whose every run can be stored, so that the next `rerun` does not repeat it."""

    def runs(self, request: Request) -> Runs:
        made, lost = super().runs(request)
        return Runs(list(map(_storable, made)), lost)


def _storable(run: Run) -> Run:
    if too_deep({"candidates": [{"output": run.output}]}):
        return run.replace(output=None, error=Error("SnapshotError", f"it is nested more than {MAX_DEPTH} levels deep"))
    return run


class _Player:
    """The records in progress. Threads put them through the pipeline, and the calling thread alone stores the runs."""

    def __init__(self, sql: SqlStore, runner: Runner, concurrency: int, progress: Callable[[int], object]) -> None:
        self.counts = Counts()
        self._sql, self._runner, self._concurrency, self._progress = sql, runner, concurrency, progress
        self._waiting: SimpleQueue[tuple[int, Record, Request, list[int]] | None] = SimpleQueue()
        # An entry leaves only once it is stored, so Ctrl-C at any point loses no finished run.
        self._finished: dict[tuple[int, int], Run | str] = {}
        self._ended: SimpleQueue[None] = SimpleQueue()
        self._news = threading.Event()
        self._started = self._done = 0
        self._closed = False
        for _ in range(concurrency):
            start_daemon("worker", self._serve)

    def play(self, key: int, record: Record, request: Request, trials: list[int]) -> None:
        self._waiting.put((key, record, request, trials))
        self._started += 1
        self.wait(for_all_but=self._concurrency + _READ_AHEAD)

    def wait(self, *, for_all_but: int) -> None:
        while self._started - self._done > for_all_but:
            if not self._news.wait(SIGNAL_SECONDS):
                continue
            self._news.clear()
            while not self._ended.empty():
                self._ended.get()
                self._done += 1
            self._save()
            self._progress(self._done)

    def close(self) -> None:
        """Runs still in progress are given up, and are not stored."""
        self._closed = True
        self._runner.stop()
        for _ in range(self._concurrency):
            self._waiting.put(None)
        self._save()

    def _serve(self) -> None:
        while (waiting := self._waiting.get()) and not self._closed:
            key, record, request, trials = waiting
            for trial in trials:
                result = self._run(record, request, trial)
                if self._closed:
                    return
                self._finished[key, trial] = result
                self._news.set()
            self._ended.put(None)
            self._news.set()

    def _run(self, record: Record, request: Request, trial: int) -> Run | str:
        """The run, or the reason why there is none, which says nothing of this input."""
        while not self._closed and (pause := self._runner.pauses()[0]) and pause.until:
            time.sleep(SIGNAL_SECONDS)  # Stored inputs can wait for the end of a 429.
        try:
            [run] = run_pipeline(self._runner, record, request).record.candidates
        except NoRunError as error:
            [pause] = self._runner.pauses()
            return pause.message if pause else f"The run was lost as {error.reasons[0]}."
        except Exception as error:
            return f"The run ended in {type(error).__name__}, outside the candidate's call."
        if self._runner.spec.models and run.error and run.error.type in _WRONG_SET_UP:
            return f"The server answered {run.error.type}. Check the model's name, its URL and its key."
        return run.replace(trial=trial)

    def _save(self) -> None:
        finished = list(self._finished.copy().items())
        for start in range(0, len(finished), PAGE):
            page = finished[start : start + PAGE]
            runs: dict[int, list[Run]] = {}
            for (key, _), result in page:
                if isinstance(result, Run):
                    runs.setdefault(key, []).append(result)
            self._sql.revise(runs, partial(_with_runs, keys=keys_of(self._runner.spec.redact)))
            for place, result in page:
                del self._finished[place]
                if isinstance(result, str):
                    self.counts.not_run[result] += 1
                    continue
                self.counts.stored += 1
                if result.error:
                    self.counts.failures[result.error.type] += 1


def _with_runs(stored: Scored, runs: list[Run], keys: Pseudonyms | None) -> Scored:
    record = stored.record
    present = set(map(identity, record.runs))
    new = [run for run in runs if identity(run) not in present]
    # An earlier release stored credentials in clear, and a masked run would differ from those.
    return Scored(masked(record.replace(candidates=record.candidates + new), keys), stored.scores_by_judge)
