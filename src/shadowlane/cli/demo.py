"""`demo`."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from shadowlane.cli.options import say
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.store.sql import SqlStore


def demo() -> None:
    """Shadow a RAG pipeline and an agent, and report on both. Needs no key or download; writes shadowlane-demo.db."""
    from shadowlane.capture.shadow import disabled
    from shadowlane.config import ignoring_the_file
    from shadowlane.demo import rag, support
    from shadowlane.demo.store import PATH, fresh_store

    if disabled():
        raise ShadowlaneError("SHADOWLANE_DISABLED turns all shadowing off, so the demo cannot run. Unset it.")
    with fresh_store() as sql, ignoring_the_file():
        unverified = not _has_sandbox()
        _show_rag(sql, unverified)
        _show_agent(sql, unverified)
    say(
        f"\nThe records are in {PATH}. Next:\n"
        f"  shadowlane status {support.EXPERIMENT} --store {PATH}\n"
        f"  shadowlane report {rag.EXPERIMENT} --store {PATH} --format json\n"
        f"  shadowlane export {support.EXPERIMENT} --store {PATH}\n"
        f"To see the pairs behind each number, run `shadowlane ui --store {PATH}`. It needs the ui extra."
    )


def _show_rag(sql: "SqlStore", unverified: bool) -> None:
    from shadowlane.demo import rag, reference
    from shadowlane.demo.store import PATH
    from shadowlane.scoring.custom import CustomScorer

    passages, questions = reference.passages_and_questions()
    say(
        f"Asking {len(questions)} questions about the Python language reference on this machine.\n"
        f"  primary  finds {rag.SOURCES} passages with BM25 and quotes the opening of the best one.\n"
        "  cached   does the same, but reuses the answer to a similar earlier question.\n"
        "Both follow fixed rules: no language model is involved, so no spend is recorded.\n"
        "Is the cache safe to ship? Each question has a known answer, and `correct` checks for it.\n"
    )
    rag.serve(passages, questions, PATH, allow_unverified=unverified)
    CustomScorer("shadowlane.demo.rag:correct").score(sql, rag.EXPERIMENT, lambda done, total: None)
    _print_report(sql, rag.EXPERIMENT)
    # Records are stored in no fixed order.
    records = sorted(sql.records(rag.EXPERIMENT), key=lambda record: questions.index(record.input["question"]))
    worst = min(records, key=lambda record: record.candidates[0].scores["correct"] - record.primary.scores["correct"])
    say(f"\nThe first question that only the candidate gets wrong: {worst.input['question']}")
    for run in worst.runs:
        say(f"  {run.name:<8} {run.output}")


def _show_agent(sql: "SqlStore", unverified: bool) -> None:
    from shadowlane.demo import support
    from shadowlane.demo.shop import AGENTS_LIMIT, Shop
    from shadowlane.demo.store import PATH

    say(
        f"\nAnswering {len(support.TICKETS)} made-up support tickets, with a real SQLite order book and outbox.\n"
        f"  primary      refunds faulty orders (over ${AGENTS_LIMIT} needs approval) and emails a reply.\n"
        "  by-sentence  takes each sentence as a complaint of its own.\n"
        "  control      is the primary again.\n"
        "All are rule-based: no language model is involved. Is by-sentence safe to ship?"
    )
    with TemporaryDirectory(prefix="shadowlane-demo-") as folder:
        shop = Shop(Path(folder, "shop.db"))
        support.serve(shop, PATH, allow_unverified=unverified)
        _print_report(sql, support.EXPERIMENT)
        audits = support.audit(shop, list(sql.records(support.EXPERIMENT)))
        say("\nWhat the shop's database holds now:")
        for each in audits:
            say(f"  {each.table:<20} {each.rows:>4} rows, for {each.by_primary} calls by the primary")
        say(f"  {'orders paid twice':<20} {support.refunded_twice(shop):>4}")
    if all(each.same for each in audits):
        say("Row for row, the book and the outbox hold the primary's effects alone.")
    else:
        say("Some rows match no stored call of the primary's. The ledger above shows whether records were lost.")


def _print_report(sql: "SqlStore", experiment: str) -> None:
    from shadowlane.report.compare import build_report
    from shadowlane.report.layout import report_blocks
    from shadowlane.report.terminal import print_text

    # The defaults, because a config file in this folder is meant for the user's own experiments.
    print_text(report_blocks(build_report(sql, experiment, Config())))


def _has_sandbox() -> bool:
    from shadowlane.running.sandbox.probe import probe

    try:
        probe()
    except ShadowlaneError as error:
        say(f"{error}\nSo the demo's candidates run in this process, with allow_unverified=True.\n")
        return False
    say("The candidates run in a sandbox, where the kernel refuses writes and connections.\n")
    return True
