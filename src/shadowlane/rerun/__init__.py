"""Stored inputs, played through a new candidate."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace

from shadowlane.actions.tools import Tools
from shadowlane.config import Price, ToolSettings
from shadowlane.errors import ShadowlaneError
from shadowlane.ledger import Ledger
from shadowlane.privacy.applying import Redact, identity_of
from shadowlane.privacy.pseudonyms import is_keyed
from shadowlane.record import NO_CONTENT, Record, new_id
from shadowlane.rerun.player import Counts, Player, StoredInputRunner
from shadowlane.rerun.requests import model_calls_of, request_for, supplied_to
from shadowlane.rerun.spending import Spending
from shadowlane.running.attempt import UnavailableError
from shadowlane.running.backends.base import Backend
from shadowlane.running.backends.local import local_backend
from shadowlane.running.candidate import Candidate
from shadowlane.running.function import Parameters
from shadowlane.running.output import OutputFunction
from shadowlane.running.spec import RecordSpec
from shadowlane.store.commit import commit
from shadowlane.store.merge import identity
from shadowlane.store.process import Process, Ran
from shadowlane.store.redaction import refuse_if_redacted
from shadowlane.store.sql import SqlStore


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
    output: OutputFunction | None = None,
    concurrency: int = 4,
    budget_usd: float | None = None,
    daily_budget_usd: float | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Counts:
    """Append the trials that each record lacks. `progress` is told the records done, and how many there are to do."""
    if redact is None:
        refuse_if_redacted(sql, experiment, "the new runs")
    # One trial at a time, so that a record can be taken up where it was left.
    backends = [_backend(replace(candidate, trials=1), allow_unverified)]
    spec = RecordSpec(experiment, backends, prices, tools=tools, redact=redact, output=output)
    spec = spec._replace(rules=rules) if spec.models else spec  # They classify a model's tool calls.
    spending = Spending(sql, experiment, budget_usd, daily_budget_usd)
    runner = StoredInputRunner(
        spec, concurrency, spending.charge, over_budget=spending.check, store=sql.database.path, all_cores=True
    )
    with ExitStack() as stack:
        stack.callback(runner.close)
        [backend] = runner.backends
        try:
            parameters = backend.parameters()
        except UnavailableError as error:
            raise ShadowlaneError(f"Cannot use the candidate: {error}") from None
        candidate, status = replace(candidate, version=backend.version), sql.status(experiment)
        total, has_worked = _count_and_check(sql, status.last_key, candidate, parameters, spec)
        if has_worked:
            backend.has_worked_before()
        if status.records:
            _say_started(sql, experiment, candidate)
        player = Player(sql, runner, spending, concurrency, lambda done: progress(done, total))
        stack.callback(player.close)
        player.counts.done_before = status.records - total
        if total:
            progress(0, total)
        for key, record, _ in sql.bodies(experiment, until=status.last_key):
            if NO_CONTENT in record.tags.items():
                player.counts.done_before -= 1
                player.counts.without_content += 1
            elif trials := _missing_trials(record, candidate):
                primary = model_calls_of(record) if spec.models else None
                if primary and not primary.can_be_asked:
                    player.counts.without_calls += 1
                else:
                    player.play(key, record, request_for(record, tools, redact)._replace(primary=primary), trials)
        player.wait(for_all_but=0)
    return replace(player.counts, spent_usd=spending.usd, some_unpriced=spending.some_unpriced)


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


def _count_and_check(
    sql: SqlStore, until: int, candidate: Candidate, parameters: Parameters, spec: RecordSpec
) -> tuple[int, bool]:
    """How many records are to do, and whether any has a good run of the candidate's.

    A mistake in the command must not be stored as the candidate's failure, so every record is looked at first.
    """
    total, has_worked, any_mapped = 0, False, False
    for _, record, _ in sql.bodies(spec.experiment, until=until):
        own = (run for run in record.candidates if (run.name, run.version) == (candidate.name, candidate.version))
        has_worked = has_worked or any(run.error is None for run in own)
        if record.primary.name == candidate.name:
            raise ShadowlaneError(f"{candidate.name!r} is the name of the primary. Give the candidate another --name.")
        if _missing_trials(record, candidate) and NO_CONTENT not in record.tags.items():
            total += 1
            if record.primary.output_form == "mapped":
                any_mapped = True
                _check_mapping(record, spec)
            if identity_of(spec.redact) and not is_keyed(record.fingerprint):
                raise ShadowlaneError(
                    f"The record {record.id!r} was stored without the config file's redaction, so a redacted run would "
                    "differ from it. To redact every record, export them, and import them under another --experiment."
                )
            if cause := parameters.misfit(record.input, supplied_to(spec.tools)):
                raise ShadowlaneError(
                    f"The candidate is called as candidate(**input), and cannot take the record {record.id!r}: "
                    f"{cause}. That input has the keys {list(record.input)}. {_advice(record, parameters, spec)}"
                )
    if total and spec.output is not None and not any_mapped:
        raise ShadowlaneError(
            "These records were captured without output=, so only the candidate would be mapped. Leave out --output."
        )
    return total, has_worked


def _advice(record: Record, parameters: Parameters, spec: RecordSpec) -> str:
    if {*record.input, *parameters.required} >= {"question", "history"} >= record.input.keys():
        return (
            f"Write it as `def answer(question, {'tools, ' if spec.tools else ''}history=())`, and give the model "
            '`[*history, {"role": "user", "content": question}]`. `history` holds the earlier turns as Chat '
            "Completions messages, and a first turn has none. An agent's `tools` come from --tools."
        )
    return "Name the parameters after them, and give any other a default. An agent's `tools` come from --tools."


def _check_mapping(record: Record, spec: RecordSpec) -> None:
    stored = f"The record {record.id!r} holds what output= made of the primary's result"
    if spec.models:
        raise ShadowlaneError(
            f"{stored}, and a model's bare reply cannot be mapped alike. Give --candidate a function that asks that "
            "model, with --output."
        )
    if spec.output is None:
        raise ShadowlaneError(f"{stored}. Name the same function for the candidate's: --output pkg.mod:func.")
