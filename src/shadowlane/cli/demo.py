"""`demo`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from shadowlane.cli.options import say
from shadowlane.config import Config
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.report.schema import Report
    from shadowlane.store.sql import SqlStore


def demo() -> None:
    """See two example experiments. It needs no key and no download.

    It shadows a RAG pipeline and an agent on made-up requests, and reports on both. The records go to
    shadowlane-demo.db in this folder, where you can try the other commands on them.

    Example: shadowlane demo
    """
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
        "\nThose were the first lines of two reports. Try these commands next:\n"
        f"  shadowlane report {support.EXPERIMENT} --store {PATH}\n"
        f"  shadowlane gate {rag.EXPERIMENT} --store {PATH} --require 'correct.delta >= 0'\n"
        "That gate does not pass: spelling is better on average, but fails long requests."
    )


def _show_rag(sql: "SqlStore", unverified: bool) -> None:
    from shadowlane.demo import rag, reference
    from shadowlane.demo.store import PATH
    from shadowlane.scoring.custom import CustomScorer
    from shadowlane.store.sql import record_named

    passages, questions = reference.passages_and_questions()
    messages = [message for message, _ in reference.messages(questions)]
    say(
        f"Asking {len(messages)} made-up questions about the Python reference on this machine.\n"
        f"  primary   searches for {rag.SOURCES} passages, and quotes the opening of the best one.\n"
        "  spelling  corrects the question's spelling first. Is it safe to ship?\n"
        "Both follow fixed rules: no language model is involved. The score `correct` is 1\n"
        "for a right answer and 0 for a wrong one. Brackets hold 95% intervals.\n"
    )
    rag.serve(passages, messages, PATH, allow_unverified=unverified)
    CustomScorer("shadowlane.demo.rag:correct").score(sql, rag.EXPERIMENT, lambda done, total: None)
    [comparison] = _print_opening(sql, rag.EXPERIMENT).comparisons
    for example in [example for each in comparison.findings for example in each.examples][:1]:
        if stored := record_named(sql, rag.EXPERIMENT, example):
            say("\nThe first example of that finding:")
            texts = {"asked": stored.value.input["question"]} | {run.name: run.output for run in stored.value.runs}
            for name, text in texts.items():
                # A message ends with its question, and an answer starts with its point.
                cut = f"...{text[-65:]}" if name == "asked" else f"{text[:65]}..."
                say(f"  {name:<9} {text if len(text) <= 68 else cut}")


def _show_agent(sql: "SqlStore", unverified: bool) -> None:
    from shadowlane.demo import support
    from shadowlane.demo.shop import AGENTS_LIMIT, Shop
    from shadowlane.demo.store import PATH

    say(
        f"\nAnswering {len(support.TICKETS)} made-up tickets, with a real SQLite order book and outbox.\n"
        f"  primary      refunds faulty orders (over ${AGENTS_LIMIT} needs approval) and replies.\n"
        "  by-sentence  takes each sentence as a complaint of its own.\n"
        "  control      is the primary again, to show what differs by chance.\n"
        "All are rule-based. Is by-sentence safe to ship?\n"
    )
    with TemporaryDirectory(prefix="shadowlane-demo-") as folder:
        shop = Shop(Path(folder, "shop.db"))
        support.serve(shop, PATH, allow_unverified=unverified)
        for c in _print_opening(sql, support.EXPERIMENT).comparisons:
            if c.causes:
                say(f"\nWhat {c.candidate} does differently:")
                say("\n".join(f"  in {cause.pairs} pairs, it {cause.text}" for cause in c.causes))
        audits = support.audit(shop, list(sql.records(support.EXPERIMENT)))
        say("\nWhat the shop's database holds now:")
        for each in audits:
            say(f"  {each.table:<20} {each.rows:>4} rows, for {each.by_primary} calls by the primary")
        say(f"  {'orders paid twice':<20} {support.refunded_twice(shop):>4}")
    if all(each.same for each in audits):
        say("Every row is from a call by the primary. The candidates changed nothing.")
    else:
        say("Some rows match no stored call of the primary's. The ledger above shows whether records were lost.")


def _print_opening(sql: "SqlStore", experiment: str) -> "Report":
    """The answer, the warnings and the ledger, as `shadowlane report` has them."""
    from shadowlane.analysis.experiment import read_experiment
    from shadowlane.demo.store import PATH
    from shadowlane.gate.answer import answer_blocks, answer_of
    from shadowlane.report.blocks import shortened
    from shadowlane.report.compare import report_of
    from shadowlane.report.layout import opening_blocks
    from shadowlane.report.terminal import print_text

    # The defaults, because a config file in this folder is meant for the user's own experiments.
    data = read_experiment(sql, experiment, Config())
    report = report_of(experiment, data, worst=0)
    answer = answer_blocks(answer_of(report, data, Config()), lambda command: [experiment, "--store", str(PATH)])
    print_text(shortened([*answer, *opening_blocks(report)]))
    sys.stdout.flush()  # The narration goes to standard error, and a pipe would take it first.
    return report


def _has_sandbox() -> bool:
    from shadowlane.running.sandbox.probe import probe

    try:
        probe()
    except ShadowlaneError as error:
        say(f"{error}\nSo the demo's candidates run in this process, with allow_unverified=True.\n")
        return False
    say("The candidates run in a sandbox: the kernel refuses writes and connections.\n")
    return True
