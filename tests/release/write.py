"""Writes a release's files, as `python -m tests.release.write tests/release/0.2`. Its config files are not generated.

A release's files are never written again, so give a later one a new folder. Those in 0.1/ come from the source of
0.1.0, which had no `fill_watched`. The stores in format-2/ are those of `fill`, without and with a `Redactor`, as
commit 7ef7a6b wrote and exported them.
"""

import os
import re
import runpy
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import patch

import shadowlane as sl
from shadowlane.config import Config, Redaction
from shadowlane.store.rates import RateSetting, set_rate
from shadowlane.store.sql import SqlStore
from shadowlane.web.pages import Pages
from shadowlane.web.reviewers import BROWSER, Browser
from tests.llm.clients import client_for
from tests.llm.provider import providing
from tests.postgres import programs, running_server
from tests.release import shop
from tests.scoring.scripted import Server
from tests.web.reading import offered

WATCH_CONFIG = """
gate.require = ["failure_rate <= 1%"]
watch.pause_failed = true
prices.house-judge = {{ input = 1, output = 2 }}
score = {{ judge = "house-judge", judge_url = "{url}", pairwise = true }}
judges.polite.rubric = "The reply is polite."
"""


def command(line, store):
    arguments = [sys.executable, "-m", "shadowlane", *line.split(), "--store", store]
    return subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout


def serve(shadow, orders):
    with shadow:
        answer = shadow.wrap(shop.primary)
        for order in orders:
            answer(f"How long does a refund take? Write to buyer{order}@example.com", order)


def ask(shadow, provider):
    provider.script = shop.scripted
    with shadow:
        agent = shadow.wrap(shop.asking(sl.instrument(client_for("chat", provider.url))))
        for order in (1, 2):
            agent(order)


def fill(store, redact=None):
    """Ten requests, of which one is excluded and one forgotten."""
    serve(shop.shadow("shop", store, redact=redact, retention_days=36500, daily_budget_usd=100), range(10))
    command("forget --subject user-8", store)
    command("score --scorer tests.release.shop:word_count", store)
    sl.add_outcomes(store, {"request-1": {"reopened": True}, "request-4": {"reopened": False}})
    with SqlStore(store) as sql:
        pages = Pages(sql, Config(redact=Redaction()) if redact else Config(), "shop", None)
        stored = {each.value.input["order"]: each for each in sql.bodies("shop")}
        for order, choice, reference in [(1, "both_fine", ""), (3, "both_wrong", "It takes a month.")]:
            place = {"key": str(stored[order].key), "position": "1"}
            pages.save_label(place | {"choice": choice, "note": "Made up.", "reference": reference})
        pages.clear({"id": stored[1].value.id, "note": "Two items."})


def fill_with_model_calls(store):
    """Two requests to a model candidate, which refunds too much in the second, scored by a model judge."""
    with providing() as provider:
        options = {"sample_rate": 1, "store": store, "tools": shop.tools, "concurrency": 1}
        ask(sl.Shadow("asked", candidate=sl.Model("new"), **options), provider)
    judge = Server()
    command(f"score --judge house-judge --judge-url {judge.url}", store)
    judge.stop()


def fill_watched(store):
    """What 0.2 added. A candidate without a version mostly fails, so `watch` pauses it and it loses a run."""

    def streaming(order):
        yield from ("A refund takes ", "30 days.")

    def failing(order):
        yield ["It takes a month.", "It takes a year."][order]

    def traffic(orders):
        options = {"sample_rate": 1, "store": store, "allow_unverified": True, "concurrency": 1, "output": "".join}
        candidates = [sl.Candidate(failing, name="failing"), sl.Candidate(streaming, name="steady")]
        with sl.Shadow("watched", candidate=candidates, **options) as shadow:
            answer = shadow.wrap(streaming)
            for order in orders:
                list(answer(order))

    traffic(range(8))
    judge = Server()
    with tempfile.NamedTemporaryFile("w", buffering=1) as config:
        config.write(WATCH_CONFIG.format(url=judge.url))
        command(f"watch watched --once --config {config.name}", store)
    judge.stop()
    traffic([8])
    with SqlStore(store) as sql:
        set_rate(sql, "watched", RateSetting(0.25, "somebody@a machine", datetime.now(UTC).replace(microsecond=0)))
        BROWSER.set(Browser("0" * 32, "A reviewer"))
        pages = Pages(sql, Config(), "watched", None)
        pages.save_label(offered(pages) | {"choice": "both_wrong"})
        offered(pages)  # The reviewer still holds this one.


def queue_jobs(url):
    """Two jobs for each experiment of queues.py."""
    with providing() as provider:
        settings = {"SHADOWLANE_STORE": url, "OPENAI_BASE_URL": f"{provider.url}/v1", "OPENAI_API_KEY": "not-a-key"}
        with patch.dict(os.environ, settings):
            queues = runpy.run_module("tests.release.queues")
            serve(queues["versioned"], [1, 5]), serve(queues["redacted"], [1, 5]), ask(queues["asked"], provider)


def dump(url, *options):
    command = [programs() / "pg_dump", "--inserts", "--no-owner", "--no-privileges", *options, url]
    dumped = subprocess.run(command, stdout=subprocess.PIPE, check=True, text=True)
    return re.sub(r"(?m)^(--.*|\\.*|SET .*|)\n", "", dumped.stdout)


def own_tables(url):
    return "CREATE SCHEMA shadowlane;\n" + dump(url, "--table", "shadowlane.shadowlane_*")


def main(folder):
    fill(plain := str(folder / "plain.sqlite"))
    (folder / "export.jsonl").write_bytes(command("export --all", plain))
    (folder / "regression.jsonl").write_bytes(command("export --regression", plain))
    (folder / "report.json").write_bytes(command("report --format json --by cohort", plain))
    fill_with_model_calls(asked := str(folder / "models.sqlite"))
    (folder / "models.jsonl").write_bytes(command("export --all", asked))
    with running_server() as server:
        fill(url := server.new_database())
        serve(shop.shadow("queued", url, remote=True), [5, 18])
        command("forget --subject user-18", url)
        (folder / "postgresql.sql").write_text(own_tables(url), "utf-8")
        with patch.dict(os.environ, shop.KEYS):
            fill(str(folder / "encrypted.sqlite"), sl.Redactor())
            fill_watched(watched := str(folder / "watched.sqlite"))
            (folder / "watched.jsonl").write_bytes(command("export --all", watched))
            queue_jobs(url := server.new_database())
            fill_watched(url)
            jobs = dump(url, "--data-only", "--table", "shadowlane.procrastinate_jobs")
            jobs = "".join(line for line in jobs.splitlines(keepends=True) if "search_path" not in line)
            (folder / "queued.sql").write_text(f"{own_tables(url)}-- Jobs\n{jobs}", "utf-8")


if __name__ == "__main__":
    with patch("shadowlane.capture.store_writer.this_machine", lambda: "a machine"):
        main(Path(sys.argv[1]))
