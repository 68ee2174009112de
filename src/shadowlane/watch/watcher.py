"""One round: score what is new, evaluate the gate, pause what has failed, and store the events."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

import msgspec

from shadowlane.analysis.experiment import ExperimentData, ExperimentReader
from shadowlane.config import Config
from shadowlane.errors import LockedOutError, ShadowlaneError, damaged
from shadowlane.gate.gate import chosen, gate
from shadowlane.gate.requirements import field_paths, parse_all
from shadowlane.scoring.command import BUILT_IN, Scoring
from shadowlane.store.job_ends import ended_by_workers
from shadowlane.store.paused_candidates import pause_candidates, paused_candidates
from shadowlane.store.sql import SqlStore
from shadowlane.threads import start_daemon
from shadowlane.watch import metrics
from shadowlane.watch.budget import DEFAULT_USD, DailyBudget, spent_today
from shadowlane.watch.claims import claimed
from shadowlane.watch.events import HOUR, Observation
from shadowlane.watch.metrics import Sample
from shadowlane.watch.observation import CandidateState, candidate_states, halted_candidates, traffic_of
from shadowlane.watch.outbox import Outbox

Part = Literal["store", "judge", "gate", "webhook"]

LOOK_SECONDS = 60.0  # Between two looks at an experiment that is still being scored.


class Health:
    """Which parts work. A fault is logged when it begins and when it ends, and not in every round."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self._say, self.faults = say, dict[Part, str | None]()

    def note(self, part: Part, fault: object = None) -> None:
        message = None if fault is None else str(fault)
        before, self.faults[part] = self.faults.get(part), message
        if message != before:
            self._say(message or f"The {part} works again.")


class _Analysis(NamedTuple):
    data: ExperimentData
    candidates: list[CandidateState]
    samples: list[Sample]


class Watcher:
    """Wrong settings raise `ShadowlaneError` here. Its rounds need the main thread, as a user's async scorer does."""

    def __init__(
        self, store: str, experiment: str | None, config: Config, receiver: str, say: Callable[[str], object]
    ) -> None:
        self._config, self._receiver, self._say = config, receiver, say
        self._requirements, self.scoring = parse_all(config.gate.require), Scoring(config, warn=say)
        if config.watch.pause_failed and not self._requirements:
            raise ShadowlaneError("[watch] pause_failed needs a gate. List its requirements under [gate].")
        if model := self.scoring.unpriced():
            raise ShadowlaneError(
                f"The judge's daily budget needs a price, and {model!r} has none. Give its USD for a million tokens "
                f'in the config file, or 0 if your own server runs it:\n[prices."{model}"]\ninput = 0.5\noutput = 2'
            )
        self._paid = config.score.judge not in BUILT_IN
        self._usd = config.watch.daily_budget_usd or config.score.budget_usd or DEFAULT_USD
        self.store, self.sql, self.experiment, self.health = store, SqlStore(store), experiment, Health(say)
        self._reader: ExperimentReader | None = None
        self._analysis: _Analysis | None = None
        self._samples: list[Sample] = []
        self._last_round: float | None = None
        self._try_again_at = 0.0

    def plan(self) -> str:
        budget = f", for up to ${self._usd:,g} a day" if self._paid else ""
        no_gate = "" if self._requirements else " The config file has no [gate], so no result is reported."
        return f"Scoring with {self._config.score.judge}{budget}. Events go to the {self._receiver}.{no_gate}"

    def outbox(self, sql: SqlStore) -> Outbox | None:
        return None if self.experiment is None else Outbox(sql, self.experiment, self._receiver)

    def metrics(self) -> str:
        up = [Sample("watch_up", fault is None, {"part": part}) for part, fault in self.health.faults.copy().items()]
        last = Sample("watch_last_round_timestamp_seconds", self._last_round)
        return metrics.exposition(self.experiment, [*up, last, *self._samples])

    def round(self, *, once: bool, deliver: Callable[[], object] = lambda: None) -> bool:
        """Returns False if another watcher has it in hand. It raises only for what no wait can mend.

        `deliver` is called when events may have been stored before the round's end.
        """
        names: list[str] = []
        try:
            names = self.sql.experiments()
            self.experiment = name = self.sql.experiment(self.experiment)
            # The other would otherwise pay for the same scores, or report on a half-scored experiment.
            with claimed(self.sql, name, "round", wait=True) as ours:
                if ours:
                    with self._looking_meanwhile(name, deliver):
                        self._score(name, paced=not once)
                self._look(name, decide=ours)
        except (ShadowlaneError, msgspec.DecodeError) as error:
            if isinstance(error, LockedOutError) or (names and self.experiment is None):
                raise
            self.health.note("store", error if isinstance(error, ShadowlaneError) else damaged(error))
            self.sql.database.close()
            self.sql, self._reader, self._samples = SqlStore(self.store), None, []  # It may come back as another.
            return True
        self.health.note("store")
        self._last_round = time.time()
        return ours

    @contextmanager
    def _looking_meanwhile(self, name: str, deliver: Callable[[], object]) -> Iterator[None]:
        """A backlog, or a judge that hangs, can take hours. Failures and stopped traffic must not wait for that."""
        scored = threading.Event()

        def look() -> None:
            while not scored.wait(LOOK_SECONDS):
                with suppress(ShadowlaneError, msgspec.DecodeError):  # The look at the round's end tells of these.
                    self._look(name, decide=True, scoring=True)
                    deliver()

        thread = start_daemon("look", look)
        try:
            yield
        finally:
            scored.set()
            thread.join()

    def _score(self, name: str, *, paced: bool) -> None:
        if again := time.time() >= self._try_again_at:
            self._try_again_at = time.time() + HOUR
        budget = DailyBudget(self.sql, name, self._usd, paced=paced)
        try:
            counts = self.scoring.run_new(self.sql, name, budget, again=again).values()
        except ShadowlaneError as error:
            self.sql.paused(name)  # It raises if the fault is the store's.
            self.health.note("judge", error)
            return
        postponed = any(each.postponed for each in counts)
        self.health.note(
            "judge", "The judge kept failing on some records. They are tried again." if postponed else None
        )
        if records := max((each.records for each in counts if each.scored), default=0):
            spent = f" Today's judging has cost ${spent_today(self.sql, name):,.4f} of ${self._usd:,g}."
            self._say(f"Records scored: {records:,}.{spent if self._paid else ''}")

    def _look(self, name: str, *, decide: bool, scoring: bool = False) -> None:
        sql, config = self.sql, self._config
        self._reader = self._reader or ExperimentReader(sql, name, config, fields=field_paths(self._requirements))
        data, candidates, figures = self._analysed(name, self._reader.read())
        if decide and config.watch.pause_failed:
            failed = [(*each.variant,) for each in candidates if each.result == "fail"]
            pause_candidates(sql, name, failed, self._reader.processes)
        status, paused, outbox = sql.quick_status(name), paused_candidates(sql, name), Outbox(sql, name, self._receiver)
        if decide:
            now = Observation(
                experiment=name,
                time=time.time(),
                candidates=candidates,
                paused_versions=paused,
                halted=halted_candidates(status.processes),
                paused=status.paused,
                seen=sum(each.ledger.seen for each in status.processes),
                running=any(each.state == "running" for each in status.processes),
                scoring=scoring,
                traffic=traffic_of(data),
                quiet_seconds=60 * config.watch.quiet_minutes,
                jobs_waiting=sum(each.ledger.pending for each in status.processes if each.remote),
                jobs_ended=ended_by_workers(sql, name),
            )
            outbox.add(now)
        self._samples = [
            Sample("paused", status.paused),
            Sample("watch_events_waiting", len(outbox.waiting())),
            Sample("judge_spent_today_usd", spent_today(sql, name) if self._paid else None),
            Sample("judge_daily_budget_usd", self._usd if self._paid else None),
            *(sample for each in candidates for sample in metrics.candidate_samples(each, paused)),
            *figures,
        ]

    def _analysed(self, name: str, data: ExperimentData) -> _Analysis:
        if self._analysis is None or self._analysis.data is not data:
            result, config = None, self._config
            if self._requirements:
                try:
                    newest = chosen(data, primary=None, candidate=None)
                    result = gate(name, newest, config, self._requirements, config.gate.accept)
                    self.health.note("gate")
                except ShadowlaneError as error:  # It may name a score that no record has yet.
                    self.health.note("gate", error)
            samples = [*metrics.ledger_samples(data.ledger), *metrics.comparison_samples(data)]
            self._analysis = _Analysis(data, candidate_states(data, result), samples)
        return self._analysis
