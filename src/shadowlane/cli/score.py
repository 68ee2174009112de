"""`score`."""

from typing import TYPE_CHECKING

import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, opened, say

if TYPE_CHECKING:
    from shadowlane.scoring.score import Counts

_REASONS = {
    "abstained": "the answer is empty, or declines",
    "failed": "the run ended in an error",
    "stopped": "the run was stopped before it answered",
    "no_contexts": "call shadowlane.record_contexts(passages) in the pipeline",
    "no_answer": 'return text, or a mapping with an "answer" field',
    "no_claims": "the answer has nothing to look up, such as a bare yes",
}


def score(experiment: Experiment = None, store: Store = DEFAULT_STORE, config: ConfigFile = None) -> None:
    """Score the faithfulness of the primary's and the candidates' answers. Runs judged before are skipped."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from shadowlane.scoring.lexical import LEXICAL
    from shadowlane.scoring.score import score_store

    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True))
    with opened(store, experiment, config) as (sql, name, _):
        say(f"Scoring {name!r} with {LEXICAL.name}, a proxy: it compares words, not meaning.")
        task = bar.add_task("Records")
        try:
            with bar:
                counts = score_store(
                    sql, name, progress=lambda done, total: bar.update(task, completed=done, total=total)
                )
        except KeyboardInterrupt:
            say("Interrupted. The scores so far are saved: run the same command to go on.")
            raise typer.Exit(130) from None
    _summarise(counts)


def _summarise(counts: "Counts") -> None:
    unscored = counts.unscored.total()
    say(f"Runs: {counts.scored:,} scored, {unscored:,} unscored, {counts.already_judged:,} judged before.")
    for reason, count in counts.unscored.most_common():
        say(f"  {count:,} {reason}" + (f": {_REASONS[reason]}" if reason in _REASONS else ""))
    say("Next: shadowlane report")
