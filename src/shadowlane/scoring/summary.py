"""What `score` says about a judge's work."""

from collections.abc import Iterator

from shadowlane.scoring.score import Counts

_REASONS = {
    "abstained": "the answer is empty, or declines to answer",
    "failed": "the run ended in an error",
    "stopped": "the run was stopped before it answered",
    "no_content": "the imported trace or log lacks the text of the question or of the answer",
    "other_conversation": "its logged conversation differs from the primary's. Put scores in the log, or use rerun",
    "dropped": "redaction dropped the answer, or the whole request",
    "no_contexts": "the run recorded no passages. To do so, call shadowlane.record_contexts(passages) in the pipeline",
    "no_answer": 'the output holds no text. Return text, or a mapping with an "answer" field',
    "framed": "the output is a stream of events. Give the Shadow output=, a function from its chunks to the answer",
    "no_question": 'the input has no text in a field such as "question"',
    "no_claims": 'the answer makes no claim that could be checked, as a bare "Yes" does not',
    "no_statements": 'the reference makes no statement that could be checked, as a bare "Yes" does not',
    "unreadable_reply": "the judge's replies were not the JSON that it was asked for",
    "wrong_count": "the judge's replies had too few or too many items",
    "out_of_range": "the judge's replies had a verdict that was not among the choices",
    "rejected": "the server refused these texts, which may be too long for it. The next run tries again",
    "prompt_cut": "the server dropped part of these texts. Give it a longer context, and run the command again",
    "filtered": "the server's content filter refused these texts",
    "unknown": "the scorer returned None",
    "not_finite": "the score was NaN or infinite",
    "too_large": "the score was over 1e50 in size",
    "judge_error": "the judge raised an exception, which the warnings above name",
    "scorer_error": "the scorer raised an exception. The next run tries again",
    "not_a_number": "the scorer must return a number, a bool, None, or a mapping from names to those",
}


def summary(counts: Counts) -> Iterator[str]:
    unscored, before = counts.unscored.total(), counts.already_judged
    skipped = f" Skipped {before:,} judged before." if before else ""
    lacking = f" {unscored:,} could not be given:" if unscored else ""
    yield f"Gave {_count(counts.scored, 'score')}, one for each run and metric.{skipped}{lacking}"
    for reason, count in counts.unscored.most_common():
        yield f"  {count:,} {reason}" + (f": {_REASONS[reason]}" if reason in _REASONS else "")


def on_calls(calls: int, records: int, *, exact: bool, budget_usd: float | None) -> str:
    if not records:
        return "It will make no calls, because no record waits for a score."
    if not calls:
        why = "the answers are equal, cannot be judged, or have a stored reply from the judge"
        return f"It will make no calls to score {_count(records, 'record')}, because {why}."
    bound = "" if exact and budget_usd is None else "at most "
    within = "" if budget_usd is None else f", and stop before it passes ${budget_usd:,g}"
    return f"It will make {bound}{_count(calls, 'call')} for {_count(records, 'record')}, apart from retries{within}."


def on_references(with_reference: int, records: int) -> str:
    advice = "" if with_reference else " Add some with --references FILE."
    which = f"the {with_reference:,} of {records:,} records that have a reference"
    return f"Context precision and recall ran on {which}.{advice}"


def _count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"
