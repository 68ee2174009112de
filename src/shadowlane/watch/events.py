"""Which events an observation gives, by what has been told before. It is all plain functions of data."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from shadowlane.analysis.results import Finding
from shadowlane.record import new_id
from shadowlane.report.finding_blocks import sentence
from shadowlane.report.format import count, variant
from shadowlane.store.paused_candidates import Version
from shadowlane.watch.observation import CandidateState, Traffic

Event = dict[str, Any]
Subject = tuple[str | None, str | None]  # A candidate's name and version.

_EXPERIMENT: Subject = None, None  # The subject of an event that is about no candidate.
HOUR = 3600
MOST_AN_HOUR = {"gate": 4, "finding": 2}  # Of one kind about one version. Any other kind has 1.
_MOST_LISTED = 3
_FEWEST_FAILURES = 5
_GAPS = 3  # Traffic has stopped after this many times its longest gap.


class Observation(NamedTuple):
    experiment: str
    time: float
    candidates: Sequence[CandidateState] = ()
    paused_versions: Collection[Version] = ()
    halted: Collection[str | None] = ()
    paused: bool = False  # The whole experiment is.
    seen: int = 0  # The ledger's count of requests.
    running: bool = False  # Some process is.
    scoring: bool = False  # The round has not yet scored all that it will.
    traffic: Traffic | None = None
    quiet_seconds: float = 0.0
    jobs_waiting: int = 0  # For a worker.
    jobs_ended: int = 0  # By workers, so far.


class Told(msgspec.Struct):
    """What one receiver has been told of one subject."""

    state: str = ""
    times: list[float] = []  # Of its latest events.
    findings: list[str] = []


class Memory(msgspec.Struct):
    told: dict[str, Told] = {}
    seen: int | None = None
    active: float = 0.0  # When the ledger's count last changed, or the experiment was last seen to be paused.
    jobs_ended: int | None = None
    jobs_stuck_since: float | None = None  # Since then jobs have waited, and no worker has ended one.


def new_events(memory: Memory, now: Observation) -> list[Event]:
    """It notes them in `memory`. One that has to wait for its hour is given later, if it is still true then."""
    teller = _Teller(memory, now)
    for each in now.candidates:
        paused = each.variant in now.paused_versions
        teller.gate(each, paused)
        teller.unsafe(each)
        teller.failing(each)
        teller.findings(each)
        teller.pause(each, paused)
    teller.halts()
    teller.traffic()
    teller.workers()
    return teller.events


def for_slack(text: str) -> str:
    """Slack reads <...> as a link or a mention, and these three are all that it unescapes."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


class _Teller:
    def __init__(self, memory: Memory, now: Observation) -> None:
        self._memory, self._now, self.events = memory, now, list[Event]()

    def gate(self, of: CandidateState, paused: bool) -> None:
        told = self._told("gate", of.variant)
        # A paused candidate gets no more runs, so nothing but the others' losses could move its result.
        if of.result in (None, told.state or "undecided") or (paused and of.result != "fail"):
            return
        if self._now.scoring and of.result == "undecided":  # The scores that it lacks may be on their way.
            return
        verb = {"pass": "passes the gate", "fail": "fails the gate", "undecided": "is undecided again"}[of.result]
        why = f": {'; '.join(of.unmet[:_MOST_LISTED])}" if of.unmet else ""
        text = f"{verb} after {count(of.pairs, 'pair')}{why}."
        if self._tell("gate", of.variant, told, text, result=of.result, previous=told.state or None, pairs=of.pairs):
            told.state = of.result

    def unsafe(self, of: CandidateState) -> None:
        told = self._told("unsafe", of.variant)
        text = f"has its first unsafe run: {of.unsafe:,} of {count(of.pairs, 'pair')}. See `shadowlane ui`."
        if of.unsafe and not told.state and self._tell("unsafe", of.variant, told, text, pairs=of.unsafe):
            told.state = "told"

    def failing(self, of: CandidateState) -> None:
        told, failures, runs = self._told("failing", of.variant), of.latest_failures, of.latest_runs
        often = f", most often with {of.error_type}" if of.error_type else ""
        text = f"failed in {failures} of its last {count(runs, 'run')}{often}."
        if 4 * failures <= runs:  # Well below the threshold, so that a rate near it is one episode.
            told.state = ""
        elif failures >= _FEWEST_FAILURES and 2 * failures > runs:
            self._begin("failing", of.variant, told, text, failures=failures, runs=runs)

    def findings(self, of: CandidateState) -> None:
        """A slice's description shifts as pairs arrive. So a finding is new if its measures have more than before."""
        told, counts = self._told("finding", of.variant), Counter[str]()
        known, new, keys = set(told.findings), list[Finding](), set[str]()
        for each in of.findings:
            counts.update(measures := [each.measure, *each.also])
            keys |= (own := {f"{measure} {counts[measure]}" for measure in measures})
            new += [each] * known.isdisjoint(own)
        text = f"has {count(len(new), 'new finding')}. {' '.join(map(sentence, new[:_MOST_LISTED]))}"
        listed = [{"measure": each.measure, "where": each.where, "pairs": each.pairs} for each in new]
        if not new or self._tell("finding", of.variant, told, f"{text} See `shadowlane report`.", findings=listed):
            told.findings = sorted(known | keys)

    def pause(self, of: CandidateState, paused: bool) -> None:
        if paused:
            text = "is paused, because it failed the gate. `shadowlane resume` undoes it."
            self._begin("paused", of.variant, self._told("paused", of.variant), text, reason="gate")

    def halts(self) -> None:
        halted = {name: self._told("halted", (name, None)) for name in self._now.halted}
        for key, told in self._memory.told.items():
            if key.startswith('["halted"') and not any(told is each for each in halted.values()):
                told.state = ""
        for name in sorted(halted, key=str):
            text = f"{'has' if name else 'Shadowing has'} paused by itself. `shadowlane status` says why."
            self._begin("paused", (name, None), halted[name], text, reason="halted")

    def traffic(self) -> None:
        memory, now, told = self._memory, self._now, self._told("traffic_stopped", _EXPERIMENT)
        # Requests count even if they give no record, as at a sample rate of 0. A first look cannot tell if any come.
        if now.paused or (now.running if memory.seen is None else now.seen != memory.seen):
            memory.active = now.time
        memory.seen = now.seen
        if now.traffic:
            quiet = now.time - max(memory.active, now.traffic.last_record)
            if quiet <= max(now.quiet_seconds, _GAPS * now.traffic.longest_gap):
                told.state = ""
            else:
                text = f"Traffic has stopped: no request has been seen for {count(round(quiet / 60), 'minute')}."
                self._begin("traffic_stopped", _EXPERIMENT, told, text, quiet_seconds=round(quiet))

    def workers(self) -> None:
        memory, now, told = self._memory, self._now, self._told("workers_stopped", _EXPERIMENT)
        ended, memory.jobs_ended = now.jobs_ended != memory.jobs_ended, now.jobs_ended
        if now.paused or not now.jobs_waiting:
            memory.jobs_stuck_since, told.state = None, ""
        elif ended or memory.jobs_stuck_since is None:
            memory.jobs_stuck_since, told.state = now.time, ""
        elif (quiet := now.time - memory.jobs_stuck_since) > now.quiet_seconds:
            text = (
                f"No worker has ended a job for {count(round(quiet / 60), 'minute')}, with "
                f"{count(now.jobs_waiting, 'job')} waiting. Check that `shadowlane worker` runs, and read its log."
            )
            self._begin("workers_stopped", _EXPERIMENT, told, text, jobs=now.jobs_waiting, quiet_seconds=round(quiet))

    def _told(self, kind: str, about: Subject) -> Told:
        return self._memory.told.setdefault(msgspec.json.encode([kind, *about]).decode(), Told())

    def _begin(self, kind: str, about: Subject, told: Told, text: str, **more: object) -> None:
        """Tell of a state that lasts, once."""
        if not told.state and self._tell(kind, about, told, text, **more):
            told.state = "told"

    def _tell(self, kind: str, about: Subject, told: Told, text: str, **more: object) -> bool:
        now, (name, version) = self._now, about
        told.times = [each for each in told.times if each > now.time - HOUR]
        if len(told.times) >= MOST_AN_HOUR.get(kind, 1):
            return False
        told.times.append(now.time)
        subject = "" if name is None else f"{variant(name, version)} "
        self.events.append(
            {
                "id": new_id(),
                "time": f"{datetime.fromtimestamp(now.time, UTC):%Y-%m-%dT%H:%M:%SZ}",
                "event": kind,
                "experiment": now.experiment,
                "candidate": name,
                "version": version,
                "result": None,
                **more,
                "text": for_slack(f"{now.experiment}: {subject}{text}"),
            }
        )
        return True
