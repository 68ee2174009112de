"""One judge's scores for one record. They are kept beside the record, which holds facts only."""

from collections.abc import Mapping

from shadowlane.record import Record, Run

# One entry for each of `Record.runs`, in that order, and shorter if runs were added since. A metric maps to its score,
# or to the reason why it has none.
JudgeScores = list[dict[str, float | str]]

NO_JUDGE = ""  # Scores that came with a record and named no judge.
SCORER = "scorer/"  # How the name of a user's own scorer begins.
NOT_DRAWN = "not_drawn"  # The reason in every run of a record that a limited `score` left out of its random sample.
# A judge whose name begins so compares two runs. Its score is in the candidate's entry, and the primary's is 1 less it.
PAIRWISE = "pairwise/"
# Beside such a judge's METRIC, an entry has these two, which are 0 or 1 and are no metrics.
SPLIT = ".split"  # The two orders gave different choices. It is absent where no call was made.
LONGER = ".longer"  # The candidate's answer is the longer. It is absent where the two are equally long.
# A judge with no scores, which marks that a record's streams were scored by their replies.
STREAMS_READ = "streams-read"
FIRST_JUDGES = ("lexical/", "local/", "model/")  # Those of release 0.1, which scored a stream's events.
_PROXIES = ("lexical", "local")  # The lower in rank first.


def proxy_of(judge: str | None) -> str | None:
    """Which of the two judges that mostly measure word overlap this is, if it is one. They name no winner."""
    kind = (judge or "").partition("/")[0]
    return kind if kind in _PROXIES else None


def judge_rank(judge: str) -> int:
    """Where several judges scored one metric, the one of the highest rank is shown."""
    return _PROXIES.index(kind) if (kind := proxy_of(judge)) else len(_PROXIES)


def split_scores(record: Record) -> tuple[Record, dict[str, JudgeScores]]:
    """The record without scores, and its scores by judge."""
    runs = record.runs
    scores_by_judge: dict[str, JudgeScores] = {}
    for position, run in enumerate(runs):
        for metric, score in run.scores.items():
            judge = run.judges.get(metric, NO_JUDGE)
            judge_scores = scores_by_judge.setdefault(judge, [{} for _ in runs])
            if position or not judge.startswith(PAIRWISE):
                judge_scores[position][metric] = score
    if not scores_by_judge:
        return record, scores_by_judge
    return with_runs(record, [run.replace(scores={}, judges={}) for run in runs]), scores_by_judge


def join_scores(record: Record, scores_by_judge: Mapping[str, JudgeScores]) -> Record:
    """The record with one score for each run and metric, from the judge of the highest rank.

    The primary has a pairwise judge's score only where it met a single run.
    """
    runs = record.runs
    for judge in sorted(scores_by_judge, key=lambda judge: (judge_rank(judge), judge)):
        for position, entry in enumerate(scores_by_judge[judge]):
            run = runs[position]
            scores = {metric: score for metric, score in entry.items() if not isinstance(score, str)}
            if judge.startswith(PAIRWISE):
                scores = {metric: scores[metric] for metric in scores if not metric.endswith((SPLIT, LONGER))}
            judges = run.judges | dict.fromkeys(scores, judge)
            named = {metric: name for metric, name in judges.items() if name != NO_JUDGE}
            runs[position] = run.replace(scores=run.scores | scores, judges=named)
    if len(runs) == 2:
        runs[0] = against(*runs)
    return with_runs(record, runs)


def against(primary: Run, candidate: Run) -> Run:
    """The primary, with its side of the scores that pairwise judges gave this candidate."""
    judges = {metric: judge for metric, judge in candidate.judges.items() if judge.startswith(PAIRWISE)}
    scores = {metric: 1 - candidate.scores[metric] for metric in judges}
    return primary.replace(scores=primary.scores | scores, judges=primary.judges | judges) if judges else primary


def drawn(judge_scores: JudgeScores) -> JudgeScores:
    """A copy in which whatever was left out of a sample is simply not scored yet."""
    return [{metric: result for metric, result in entry.items() if result != NOT_DRAWN} for entry in judge_scores]


def is_left_out(judge_scores: JudgeScores) -> bool:
    return any(NOT_DRAWN in entry.values() for entry in judge_scores)


def with_runs(record: Record, runs: list[Run]) -> Record:
    return record.replace(primary=runs[0], candidates=runs[1:])
