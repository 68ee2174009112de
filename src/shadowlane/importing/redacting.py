"""The lines of an import, masked and redacted as a capture would have been."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby

from shadowlane.actions.rules import Rules
from shadowlane.config import Config
from shadowlane.importing.jsonl import LineError
from shadowlane.importing.lines import ClearanceLine, ExplanationsLine, LabelLine, LedgerLine, Line, ScoresLine
from shadowlane.llm.wire.framing import payloads, unframed
from shadowlane.privacy.applying import (
    Redact,
    RedactionError,
    redacted,
    redacted_note,
    redacted_reference,
    redacted_slices,
)
from shadowlane.privacy.masking import masked
from shadowlane.record import Record, Run
from shadowlane.running.split_values import without_split_values
from shadowlane.scoring.stale import Streams
from shadowlane.store.annotations import Explanations, Reviewer
from shadowlane.store.merge import identity
from shadowlane.store.scores import NO_JUDGE, STREAMS_READ, with_runs


def redacted_lines(lines: Iterable[tuple[int, Line]], config: Config) -> Iterator[tuple[int, Line]]:
    redact, rules = config.redactor(), cache(lambda: Rules(config.tools))

    def stored(number: int, line: Line) -> Line:
        try:
            return _record(line, redact, rules) if isinstance(line, Record) else _other_line(line, redact)
        except RedactionError as error:
            cause = f"redaction failed with {error.kind}. Check [redact] in the config file"
            raise LineError(number, cause) from None

    for _, group in groupby(lines, _record_and_its_scores):
        numbers, given = zip(*group, strict=True)
        yield from zip(numbers, _without_stale_scores(given, list(map(stored, numbers, given))), strict=True)


def _record_and_its_scores(numbered: tuple[int, Line]) -> object:
    number, line = numbered
    return (line.experiment, line.id) if isinstance(line, Record | ScoresLine) else number


def _without_stale_scores(given: Sequence[Line], stored: list[Line]) -> Iterator[Line]:
    """`score` knows the scores of a stream's events by those events, which redaction may have replaced."""
    scores = (each for line in given if isinstance(line, ScoresLine) for each in line.runs)
    is_marked = any(each.judge == STREAMS_READ for each in scores)
    streams, positions = Streams(set(), set()), {}
    for original, line in zip(given, stored, strict=True):
        if isinstance(original, Record) and isinstance(line, Record):
            runs = line.runs
            changed = {at: run for at, run in enumerate(original.runs) if run.output != runs[at].output}
            if any(streams := Streams.among(changed, is_marked=is_marked)):
                positions = {identity(run): at for at, run in enumerate(runs)}
                line = with_runs(line, [_with_scores_kept(run, at, streams) for at, run in enumerate(runs)])
        elif isinstance(line, ScoresLine) and any(streams):
            places = ((each, positions.get((each.name, each.version, each.trial), -1)) for each in line.runs)
            line = line.replace(
                runs=[each.replace(results=streams.kept(each.judge, at, each.results)) for each, at in places]
            )
        yield line


def _with_scores_kept(run: Run, at: int, streams: Streams) -> Run:
    scores = {
        metric: score
        for metric, score in run.scores.items()
        if streams.kept(run.judges.get(metric, NO_JUDGE), at, {metric: score})
    }
    return run.replace(scores=scores, judges={metric: run.judges[metric] for metric in run.judges if metric in scores})


def _record(record: Record, redact: Redact | None, rules: Callable[[], Rules]) -> Record:
    record = with_runs(record, [_with_stream_read(run, record, redact) for run in record.runs])
    if not redact and masked(record) is record:
        return _without_split_values(record, redact, record)
    stored = redacted(with_runs(record, rules().ruled(record)), redact)  # The policy has to see the real values.
    return _without_split_values(stored, redact, record)


def _without_split_values(stored: Record, redact: Redact | None, original: Record) -> Record:
    """A capture joins chunks of text. A file may list them, and then only their spacing shows that they are chunks."""
    runs = stored.runs
    if not any(map(_lists_tokens, runs)):
        return without_split_values(stored, redact, original)
    marked = with_runs(stored, [run.replace(output_form="chunks") if _lists_tokens(run) else run for run in runs])
    checked = without_split_values(marked, redact, original).runs
    return with_runs(stored, [run.replace(output=each.output) for run, each in zip(runs, checked, strict=True)])


def _lists_tokens(run: Run) -> bool:
    items = run.output if isinstance(run.output, list) and run.output_form is None else []
    return any(isinstance(item, str) and item != item.strip(" ") for item in items)


def _with_stream_read(run: Run, record: Record, redact: Redact | None) -> Run:
    """A provider's events become their reply if they hold something to redact, which is found only in a whole text."""
    if (reply := unframed(run.output)) is run.output:
        return run
    # Wrapped, they are no provider's, so every field is searched and not only the reply.
    events = Run(name=run.name, output=[{"event": each} for each in payloads(run.output)], output_form="chunks")
    checked = without_split_values(record.replace(primary=events, candidates=[]), redact)
    return run if checked.primary == events else run.replace(output=reply)


def _other_line(line: Line, redact: Redact | None) -> Line:
    if isinstance(line, LedgerLine):
        return line.replace(missed=redacted_slices(line.experiment, line.missed, redact))
    if isinstance(line, LabelLine):
        label = line.label.replace(
            note=redacted_note(line.label.note, redact),
            reference=redacted_reference(line.label.reference, redact),
            replaced_reference=redacted_reference(line.label.replaced_reference, redact),
            reviewer=_reviewer(line.label.reviewer, redact),
        )
        return line.replace(label=label)
    if isinstance(line, ClearanceLine):
        note, reviewer = redacted_note(line.clearance.note, redact), _reviewer(line.clearance.reviewer, redact)
        return line.replace(clearance=line.clearance.replace(note=note, reviewer=reviewer))
    if isinstance(line, ExplanationsLine):
        by_judge = line.explanations.by_judge.items()
        reasons = {judge: [redacted_note(each, redact) or "" for each in texts] for judge, texts in by_judge}
        return line.replace(explanations=Explanations(reasons))
    return line


def _reviewer(reviewer: Reviewer | None, redact: Redact | None) -> Reviewer | None:
    return reviewer and reviewer.replace(name=redacted_note(reviewer.name, redact))
