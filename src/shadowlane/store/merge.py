"""One record from two copies of it, of which either may have gained runs, scores or a reference."""

from typing import Any

import msgspec

from shadowlane.privacy.copies import redacted_as, with_markers
from shadowlane.privacy.masking import masked
from shadowlane.privacy.masks import counterparts, translated
from shadowlane.record import Effects, Record, Run, fingerprint
from shadowlane.store.rows import Scored
from shadowlane.store.scores import FIRST_JUDGES, NOT_DRAWN, STREAMS_READ, JudgeScores, with_runs


class ConflictError(ValueError):
    """The copies contradict each other. The message says in what."""


def identity(run: Run) -> tuple[str, str | None, int]:
    """What tells a run from the other runs of its record."""
    return run.name, run.version, run.trial


def completed(record: Record) -> Record:
    """The record with the fingerprint and the effects that an import fills in."""
    candidates = [run if run.effects else run.replace(effects=Effects("imported")) for run in record.candidates]
    return record.replace(fingerprint=record.fingerprint or fingerprint(record.input), candidates=candidates)


def merged(stored: Scored, incoming: Scored) -> Scored:
    """`stored`, and whatever only `incoming` has. Runs keep their positions, by which scores name them."""
    safe = masked(stored.record)  # An earlier release stored credentials in clear.
    old = _unruled(completed(safe))
    new = _redacted_as(old, _with_masks_of(old, completed(incoming.record)))
    plain = _unruled(new)
    _same(old, plain.replace(fingerprint=old.fingerprint, reference=old.reference, candidates=old.candidates), "")
    if None not in (old.reference, new.reference) and old.reference != new.reference:
        raise ConflictError("reference")
    known = {identity(run): run for run in old.runs}
    for run in plain.candidates:
        _same(known.get(identity(run), run), run, f" in the run {run.name!r}")
    added = [run for run in new.candidates if identity(run) not in known]
    record = safe.replace(candidates=safe.candidates + added) if added else stored.record
    record = record.replace(reference=new.reference) if old.reference is None else record
    positions = {identity(run): position for position, run in enumerate(record.runs)}
    scores_by_judge = dict(stored.scores_by_judge)
    # The mark speaks only for the scores that come with it.
    may_be_stale = any(judge.startswith(FIRST_JUDGES) for judge in scores_by_judge)
    if STREAMS_READ in incoming.scores_by_judge and not may_be_stale:
        scores_by_judge[STREAMS_READ] = [{}]
    for judge, judge_scores in incoming.scores_by_judge.items():
        for run, entry in zip(new.runs, judge_scores, strict=False):
            known_scores, position = list(scores_by_judge.get(judge, [])), positions[identity(run)]
            has = known_scores[position] if position < len(known_scores) else {}
            # Once a run is judged, the copy from the time when it was left out says nothing, about any metric.
            if not entry or (has and _left_out(entry) and not _left_out(has)):
                continue
            if _left_out(has) and not _left_out(entry):
                known_scores[position] = {}
            scores_by_judge[judge] = with_entry(known_scores, position, entry)
    return Scored(record, scores_by_judge)


def with_entry(judge_scores: JudgeScores, position: int, entry: dict[str, float | str]) -> JudgeScores:
    """A copy of a judge's scores with more results for one run. A score replaces the reason why there was none."""
    judge_scores = [*judge_scores, *({} for _ in range(len(judge_scores), position + 1))]
    judge_scores[position] = results = dict(judge_scores[position])
    for metric, result in entry.items():
        if isinstance(result, str):
            if results.get(metric, NOT_DRAWN) == NOT_DRAWN:
                results[metric] = result
        elif isinstance(results.get(metric, ""), str):
            results[metric] = result
        elif results[metric] != result:
            raise ConflictError(f"score for {metric!r}")
    return judge_scores


def _left_out(entry: dict[str, float | str]) -> bool:
    return set(entry.values()) == {NOT_DRAWN}


def _with_masks_of(old: Record, new: Record) -> Record:
    """A copy that was masked with another key, as on another machine, takes the masks of the stored one."""
    shared = set(map(identity, old.runs)) & set(map(identity, new.runs))

    def common(record: Record) -> list[object]:
        runs = sorted((run for run in record.runs if identity(run) in shared), key=lambda run: str(identity(run)))
        return [record.input, record.facts, record.tags, runs, old.reference and new.reference and record.reference]

    masks = counterparts(common(old), common(new))
    return msgspec.json.decode(translated(new, masks), type=Record) if masks else new


def _redacted_as(old: Record, new: Record) -> Record:
    """An earlier release redacted JSON text otherwise, and a log that it imported may be imported again."""
    if old == new:
        return new
    known, markers = {identity(run): run for run in old.runs}, dict[str, str]()
    lined_up = old.replace(candidates=[known.get(identity(run), run) for run in new.candidates])
    data = redacted_as(msgspec.to_builtins(lined_up), msgspec.to_builtins(new), markers)
    new = msgspec.convert(data, Record)
    runs = [
        run if identity(run) in known else msgspec.json.decode(with_markers(run, markers), type=Run)
        for run in new.candidates
    ]
    return new.replace(candidates=runs)


def _unruled(record: Record) -> Record:
    """The record without what a config file said of logged calls, which may change between two imports of a log."""
    bare: dict[str, Any] = {"side_effect": "write", "risk": None, "cosmetic": [], "unordered": [], "policy": None}
    runs = [
        run.replace(steps=[step if step.schema_version else step.replace(**bare) for step in run.steps])
        for run in record.runs
    ]
    return with_runs(record, runs)


def _same(old: Any, new: Any, where: str) -> None:
    if old != new:
        name = next(name for name in old.__struct_fields__ if getattr(old, name) != getattr(new, name))
        raise ConflictError(name + where)
