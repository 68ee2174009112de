"""`watch`, through the command."""

import json
import signal
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from shadowlane.config import load_config
from shadowlane.record import Effects, Error
from shadowlane.store.sql import SqlStore
from shadowlane.store.watch_state import read_state
from shadowlane.watch.watcher import Watcher
from tests.analysis.finding import scored, with_a_slice
from tests.analysis.seeding import STORE, primary, process, record, run, seed, steps, write
from tests.promises import eventually
from tests.scoring.judged import configure
from tests.scoring.scripted import Reply, fails
from tests.watch.watching import GATE, kinds, pairs, parsed, printed, scraped


def test_each_event_is_posted_once_in_order_and_kept_until_it_is_accepted(cli, sql, hook, monkeypatch):
    configure(GATE)
    monkeypatch.setenv("SHADOWLANE_WEBHOOK", hook.address.replace("//", "//me:s3cret@"))
    sql.save(pairs(60))
    hook.reply = Reply(b"", 307, {"Location": f"{hook.url}/elsewhere"})
    said = cli("watch", "--once", status=3).stderr
    assert "HTTP 307" in said
    assert "s3cret" not in said
    sql.save(pairs(300, failing=True))
    hook.reply = fails(500)
    cli("watch", "--once", status=3)
    hook.reply = Reply(b"ok")
    assert [cli("watch", "--once").stdout for _ in range(2)] == ["", ""]
    assert kinds(hook.accepted)[:3] == [("gate", "pass"), ("gate", "fail"), ("failing", None)]
    assert len({each["id"] for each in hook.accepted}) == len(hook.accepted) == len(hook.calls) - 2
    assert {(each.path, each.authorization) for each in hook.calls} == {("/services/s3cret", "Basic bWU6czNjcmV0")}
    assert {each.headers["idempotency-key"] for each in hook.calls[:3]} == {hook.accepted[0]["id"]}


def test_the_output_takes_nothing_from_a_webhook_which_starts_with_the_present(cli, hook):
    configure(GATE)
    seed(pairs(60, name="<!channel> & co"))
    [event] = printed(cli("watch", "--once"))
    assert event["text"] == "support: &lt;!channel&gt; &amp; co passes the gate after 60 pairs."
    assert (event["experiment"], event["candidate"]) == ("support", "<!channel> & co")
    seed(pairs(300, failing=True, name="<!channel> & co"))
    assert kinds(events := printed(cli("watch", "--once")))[0] == ("gate", "fail")
    assert printed(cli("watch", "--once")) == []
    cli("watch", "--once", "--webhook", hook.address)
    assert kinds(hook.accepted) == kinds(events)


def test_nothing_of_a_request_is_in_an_event_or_a_metric(cli):
    configure(GATE)
    records = with_a_slice(scored(1.0, 0.0), scored(0.5, 0.5))
    records = [
        each.replace(tags={"language": each.tags["plan"] + "-secret"}, id=f"secret{each.id}") for each in records
    ]
    for each in [{"error": Error("secret", "secret")}] * 20 + [{"steps": steps(write(risk="high", to="secret"))}]:
        records.append(record(primary(), run(effects=Effects("imported"), **each)).replace(input={"q": "secret"}))
    halted = process("running", halted="It said: secret", seen=2, excluded={"secret": 1, "unknown_field: secret": 1})
    seed(records, [halted])
    done = cli("watch", "--once")
    assert {"finding", "unsafe", "failing", "paused"} <= {each["event"] for each in printed(done)}
    assert "secret" in cli("report").stdout
    (watcher := Watcher(STORE, None, load_config(None), "output", print)).round(once=True)
    assert "secret" not in done.stdout + done.stderr + watcher.metrics()
    assert parsed(watcher.metrics())("excluded_total", reason="other") == [1]


def test_the_metrics_are_the_reports_figures_and_an_unknown_is_absent(cli):
    configure(GATE)
    name = 'a "b"\\'
    seed(
        pairs(50, name=name, cost_usd=0.5) + pairs(10, failing=True, name=name),
        [process(seen=70, not_sampled=10, enqueued=60, processed=60)],
    )
    (watcher := Watcher(STORE, None, load_config(None), "output", print)).round(once=True)
    value = parsed(watcher.metrics())
    rate = json.loads(cli("report", "--format", "json").stdout)["comparisons"][0]["rates"]["failure_rate"]
    found = [value(f"measure_delta{end}", measure="failure_rate", candidate=name)[0] for end in ("", "_low", "_high")]
    assert found == [rate["delta"], *rate["anytime_interval"]]
    assert (value("seen_total"), value("failed_runs"), value("gate", result="undecided")) == ([70], [0, 10], [1])
    assert (value("spend", measure="cost_usd"), value("spend_runs", measure="cost_usd")) == ([25], [0, 50])
    assert value("measure", measure="latency_ms.p95") == value("judge_spent_today_usd") == []


def test_stopped_traffic_is_told_unless_the_experiment_is_paused(cli):
    start = datetime.now(UTC) - timedelta(hours=2)
    records = [
        each.replace(time=start + timedelta(seconds=at)) for at, each in enumerate(pairs(30, effects=Effects("none")))
    ]
    for name in ("support", "paused"):
        seed(
            [each.replace(experiment=name) for each in records],
            [process(experiment=name, seen=30, enqueued=30, processed=30)],
        )
    cli("pause", "paused")
    assert printed(cli("watch", "paused", "--once")) == []
    assert kinds(printed(cli("watch", "support", "--once"))) == [("traffic_stopped", None)]


@pytest.mark.parametrize(
    ("words", "config", "message"),
    [
        (["--interval", "nan"], "", "above 0"),
        (["--webhook", "ftp://s3cret"], "", "https://"),
        (["--webhook", "http://[s3cret"], "", "https://"),
        (["https://s3cret"], "", "--webhook"),
        (["--once", "--port", "0"], "", "Leave out"),
        (["--once", "--store", "absent.db"], "", "No store"),
        (["--once", "nope"], "", "No experiment"),
        ([], "", "several experiments"),
        ([], "[watch]\npause_failed = true", "needs a gate"),
        ([], "[watch]\ndaily_budget_usd = inf", "finite"),
        ([], '[score]\njudge = "mine"\njudge_url = "http://127.0.0.1:9"', "needs a price"),
        (["--once", "support"], '[gate]\nrequire = ["nope <= 0.1"]', "Nothing is named"),
    ],
)
def test_a_mistake_ends_it_with_a_message(cli, words, config, message):
    configure(config)
    seed([*pairs(1), pairs(1)[0].replace(experiment="other")])
    said = cli("watch", *words, status=2).stderr
    assert message in said
    assert "s3cret" not in said


@pytest.mark.processes
def test_two_watchers_outlast_a_missing_store_and_a_webhook_that_is_down_and_send_each_event_once(start, hook):
    configure(GATE)
    hook.reply = fails(503)
    both = [
        start("shadowlane", "watch", "--interval", "0.05", "--port", "0", "--webhook", hook.address) for _ in range(2)
    ]
    urls = [each.ready() for each in both]
    eventually(lambda: all(scraped(url)("watch_up", part="store") == [0] for url in urls), 120)
    assert scraped(urls[0])("seen_total") == []
    seed(pairs(60, failing=True))
    eventually(lambda: len(hook.calls) >= 2, 120)
    hook.reply = Reply(b"ok")
    eventually(lambda: len(hook.accepted) >= 2, 120)
    eventually(lambda: any(scraped(url)("watch_events_waiting") == [0] for url in urls), 120)  # One may get every turn.
    for each in both:
        each.terminate()
    assert [each.wait(60) for each in both] == [0, 0]
    assert kinds(hook.accepted) == [("gate", "fail"), ("failing", None)]


@pytest.mark.processes
def test_sigterm_ends_it_while_the_judge_hangs_and_that_call_stays_charged(start, server):
    configure(f'[score]\njudge = "m"\njudge_url = "{server.url}"\npairwise = true\n[prices.m]\ninput = 1\noutput = 1')
    seed(pairs(3, output="b"))
    release = threading.Event()
    server.script = lambda call: release.wait() and None
    watcher = start("shadowlane", "watch")
    try:
        eventually(lambda: server.calls, 120)
        watcher.send_signal(signal.SIGTERM)
        assert watcher.wait(60) == 0
    finally:
        release.set()
    with SqlStore(STORE) as sql:
        assert read_state(sql, "support", "spend", dict)["usd"] > 0  # Not today's, since midnight may have passed.


@pytest.mark.parametrize(
    ("damage", "command"),
    [("records SET outline", "report"), ("bodies SET body", "export"), ("watch SET value", "gate")],
)
def test_damage_in_the_store_gets_a_message_and_does_not_end_a_watcher(cli, damage, command):
    configure(f"{GATE}[watch]\npause_failed = true")
    seed(pairs(30, failing=True))
    cli("watch", "--once")
    with SqlStore(STORE) as sql:
        sql.database.write(lambda each: each.exec_driver_sql(f"UPDATE shadowlane_{damage} = ?", (b"[nonsense",)))
    assert "damaged" in cli(command, status=2).stderr
    assert "damaged" in cli("watch", "--once", status=2).stderr
    (watcher := Watcher(STORE, None, load_config(None), "output", print)).round(once=False)
    assert parsed(watcher.metrics())("watch_up", part="store") == [0]


def test_an_async_scorer_runs_before_the_gate(cli):
    Path("mine.py").write_text("async def good(case):\n    return case.is_primary\n")
    configure('[score]\nscorers = ["mine:good"]\n[gate]\nrequire = ["good.delta >= -0.1"]')
    seed(pairs(60))
    assert kinds(printed(cli("watch", "--once"))) == [("gate", "fail")]
