"""Wrote the files in 0.1/, as `python -m tests.release.write tests/release/0.1`.

A release's files are never written again. For a later format, give this a new folder. The stores in format-2/
are those of `fill`, without and with a `Redactor`, as commit 7ef7a6b wrote and exported them.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import shadowlane as sl
from shadowlane.config import Config, Redaction
from shadowlane.store.sql import SqlStore
from shadowlane.web.pages import Pages
from tests.llm.clients import client_for
from tests.llm.provider import providing
from tests.postgres import programs, running_server
from tests.release import shop
from tests.scoring.scripted import Server


def command(line, store):
    arguments = [sys.executable, "-m", "shadowlane", *line.split(), "--store", store]
    return subprocess.run(arguments, stdout=subprocess.PIPE, check=True).stdout


def serve(name, store, orders, **options):
    with patch("shadowlane.capture.store_writer.this_machine", lambda: "a machine"):
        shadow = shop.shadow(name, store, **options)
        with shadow:
            answer = shadow.wrap(shop.primary)
            for order in orders:
                answer(f"How long does a refund take? Write to buyer{order}@example.com", order)


def fill(store, redact=None):
    """Ten requests, of which one is excluded and one forgotten."""
    serve("shop", store, range(10), redact=redact, retention_days=36500, daily_budget_usd=100)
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

    def script(request):
        order = int(request["messages"][0]["content"][-2])
        amount = 500 if (order, request["model"]) == (2, "new") else 10
        return shop.PASSAGE, [("refund", {"order": order, "amount": amount, "note": "as asked"})]

    with providing() as provider, patch("shadowlane.capture.store_writer.this_machine", lambda: "a machine"):
        provider.script = script
        options = {"sample_rate": 1, "store": store, "tools": shop.tools, "concurrency": 1}
        with sl.Shadow("asked", candidate=sl.Model("new"), **options) as shadow:
            agent = shadow.wrap(shop.asking(sl.instrument(client_for("chat", provider.url))))
            for order in (1, 2):
                agent(order)
    judge = Server()
    command(f"score --judge house-judge --judge-url {judge.url}", store)
    judge.stop()


def dump(url):
    """Our tables alone. Procrastinate's are made by its own release, which pyproject.toml pins."""
    options = ["--inserts", "--no-owner", "--no-privileges", "--table", "shadowlane.shadowlane_*"]
    dumped = subprocess.run([programs() / "pg_dump", *options, url], stdout=subprocess.PIPE, check=True, text=True)
    return "CREATE SCHEMA shadowlane;\n" + re.sub(r"(?m)^(--.*|\\.*|SET .*|)\n", "", dumped.stdout)


def main(folder):
    fill(plain := str(folder / "plain.sqlite"))
    (folder / "export.jsonl").write_bytes(command("export --all", plain))
    (folder / "regression.jsonl").write_bytes(command("export --regression", plain))
    (folder / "report.json").write_bytes(command("report --format json --by cohort", plain))
    fill_with_model_calls(asked := str(folder / "models.sqlite"))
    (folder / "models.jsonl").write_bytes(command("export --all", asked))
    with patch.dict(os.environ, shop.KEYS):
        fill(str(folder / "encrypted.sqlite"), sl.Redactor())
    with running_server() as server:
        fill(url := server.new_database())
        serve("queued", url, [5, 18], remote=True)
        command("forget --subject user-18", url)
        (folder / "postgresql.sql").write_text(dump(url), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
