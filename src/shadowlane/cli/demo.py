"""`demo`."""

from typing import TYPE_CHECKING

from shadowlane.cli.options import say
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.store.sql import SqlStore


def demo() -> None:
    """Shadow a small RAG pipeline and print the report. Needs no key and no download; writes shadowlane-demo.db."""
    from shadowlane.capture.shadow import disabled
    from shadowlane.demo import rag
    from shadowlane.demo.store import PATH, fresh_store

    if disabled():
        raise ShadowlaneError("SHADOWLANE_DISABLED turns all shadowing off, so the demo cannot run. Unset it.")
    with fresh_store() as sql:
        _show_rag(sql)
    say(
        f"\nThe records are in {PATH}. Next:\n"
        f"  shadowlane status --store {PATH}\n"
        f"  shadowlane report {rag.EXPERIMENT} --store {PATH} --format json\n"
        f"  shadowlane export {rag.EXPERIMENT} --store {PATH}"
    )


def _show_rag(sql: "SqlStore") -> None:
    from shadowlane.comparison.compare import build_report
    from shadowlane.comparison.text import print_report
    from shadowlane.demo import rag, reference
    from shadowlane.demo.store import PATH
    from shadowlane.scoring.score import score_store

    passages, questions = reference.passages_and_questions()
    say(
        f"Asking {len(questions)} questions about the Python language reference on this machine.\n"
        f"  primary  finds {rag.SOURCES} passages with BM25 and quotes the opening of the best one.\n"
        "  cached   does the same, but reuses the answer to a similar earlier question.\n"
        "Both follow fixed rules: no language model is involved, so no spend is recorded.\n"
        "Is the cache safe to ship? Faithfulness shows whether an answer fits its sources.\n"
    )
    rag.serve(passages, questions, PATH)
    score_store(sql, rag.EXPERIMENT)
    # The defaults, because a config file in this folder is meant for the user's own experiments.
    print_report(build_report(sql, rag.EXPERIMENT, Config()))
    # Records are stored in no fixed order, so without this a tie would fall differently on each run.
    records = sorted(sql.records(rag.EXPERIMENT), key=lambda record: questions.index(record.input["question"]))
    worst = min(records, key=lambda record: record.candidates[0].scores.get("faithfulness", 1))
    say(f"\nThe candidate's least faithful answer, to: {worst.input['question']}")
    for run in worst.runs:
        say(f"  {run.name:<8} {run.output}")
