"""The regression set: one case for each labelled pair."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import takewhile

from shadowlane.diffing.diff import counterpart, diff, write_key
from shadowlane.feedback.references import typed_references
from shadowlane.importing.lines import Case, request_fields
from shadowlane.record import Record, Run, ToolStep
from shadowlane.store.annotations import Label, scan
from shadowlane.store.sql import SqlStore, pages


def cases(sql: SqlStore, experiment: str, left_out: Counter[str]) -> Iterator[Case]:
    """`left_out` counts the labelled pairs that give no case, by reason."""
    typed = typed_references(sql, experiment)
    for page in pages(scan(sql, experiment, Label)):
        found = dict(sql.bodies_at(sorted({key for (key, _), _ in page})))
        for (key, position), label in page:
            if key not in found:
                left_out["erased meanwhile"] += 1
            elif found[key].primary.approved_runs is not None:
                left_out["already from a regression set"] += 1
            elif (case := _case(found[key], position, label, typed.get(key, ()))).approved_runs or case.reference:
                yield case
            else:
                cause = "both wrong" if label.preference == "both_wrong" else "the approved run failed"
                left_out[f"{cause}, and no reference"] += 1


def _case(record: Record, position: int, label: Label, typed: Collection[str]) -> Case:
    """`typed` are the references of the record's labels. Any other that it has was attached after them."""
    primary, run = record.primary, record.runs[position]
    corrected = record.reference and record.reference.strip() not in typed
    both = [primary.replace(steps=primary.steps or primary._proposals), _as_one_run(primary, run)]
    approved = {"primary_better": both[:1], "candidate_better": both[1:], "both_fine": both, "both_wrong": []}
    executed = [step for step in run.steps if step.source == "executed"]  # Only an imported candidate ran its tools.
    if executed and label.preference == "candidate_better":
        recorded = _recording(run.steps, primary.steps)
    else:
        recorded = _recording(primary.steps, run.steps)
    if label.preference == "both_fine":
        made = set(map(write_key, recorded))
        recorded += [step for step in executed if step.side_effect == "write" and write_key(step) not in made]
    variant = run.name if run.version is None else f"{run.name}@{run.version}"
    return Case(
        experiment=f"{record.experiment}-regression",
        id=f"{record.id}/{variant}/{run.trial}",
        **request_fields(record),
        reference=record.reference if corrected else label.reference or record.reference,
        preference=label.preference,
        note=label.note,
        approved_runs=[
            each.replace(control=False, model_calls=[], effects=None)
            for each in approved[label.preference]
            if not each.error
        ],
        recorded=recorded,
    )


def _as_one_run(primary: Run, run: Run) -> Run:
    """A model candidate's turns each follow the primary's history, so those after a new write do not follow from it."""
    if not (run.effects and run.effects.evidence == "no_code" and counterpart(primary, run)):
        return run
    new = [
        after.turn
        for match, _, after in diff(primary, run).calls
        if after and after.side_effect == "write" and match in ("new", "changed")
    ]
    if not new:
        return run
    return run.replace(output=None, stopped="new_write", steps=[step for step in run.steps if step.turn <= min(new)])


def _recording(steps: list[ToolStep], others: list[ToolStep]) -> list[ToolStep]:
    """The steps, and what the other side read before its first write, on which it decided."""
    made = set(map(write_key, _opening_reads(steps)))
    answered = [step for step in _opening_reads(others) if step.source]
    return [step for step in answered if write_key(step) not in made] + steps


def _opening_reads(steps: list[ToolStep]) -> Iterator[ToolStep]:
    return takewhile(lambda step: step.side_effect == "read", steps)
