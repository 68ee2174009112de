"""Withdraws the scores that were given to a stream's events as they stood, which say nothing of its answer.

A provider's stream is now scored by its reply, under the same judges' names. So a record that holds one loses those
scores once, and is then marked.
"""

from collections.abc import Mapping

from shadowlane.llm.wire.framing import is_framed, unframed
from shadowlane.record import Record
from shadowlane.store.scores import NOT_DRAWN, PAIRWISE
from shadowlane.store.sql import SqlStore, Stored

STREAMS_READ = "streams-read"  # The mark is a judge of this name that has no scores.

_OUR_JUDGES = ("lexical/", "local/", "model/", "rubric/", PAIRWISE)
_NOT_JUDGED = {"framed", "failed", "stopped", NOT_DRAWN}


def without_stale_scores(sql: SqlStore, stored: Stored[Record]) -> Stored[Record]:
    """The record as it is stored afterwards. Every judge of ours loses them, and not only the one at work."""
    runs, is_marked = stored.value.runs, STREAMS_READ in stored.scores_by_judge
    streams = {
        at for at, run in enumerate(runs) if is_framed(run) or not (is_marked or unframed(run.output) is run.output)
    }
    if not streams:
        return stored

    def is_stale(judge: str, position: int, entry: Mapping[str, float | str]) -> bool:
        seen = {0, position} if judge.startswith(PAIRWISE) else {position}
        return bool(seen & streams) and not _NOT_JUDGED.issuperset(entry.values())

    changes = {}
    for judge, entries in stored.scores_by_judge.items():
        kept = [{} if is_stale(judge, at, entry) else entry for at, entry in enumerate(entries)]
        if judge.startswith(_OUR_JUDGES) and kept != entries:
            changes[judge] = kept
    if not (is_marked or all(is_framed(runs[at]) for at in streams)):
        changes[STREAMS_READ] = [{}]  # Last, so that an interrupted command leaves no mark beside a stale score.
    for judge, entries in changes.items():
        sql.save_scores(judge, {stored.key: entries})
    return stored._replace(scores_by_judge=stored.scores_by_judge | changes)
