"""Pausing one candidate that has failed the gate."""

import json

import shadowlane as sl
from shadowlane.running.pauses import Pause, by_watch, halt_reasons
from shadowlane.store.paused_candidates import pause_candidates
from shadowlane.store.process import Ran
from shadowlane.store.sql import SqlStore
from shadowlane.watch.observation import halted_candidates
from tests.analysis.seeding import process, seed
from tests.llm.clients import ask, client_for
from tests.promises import eventually
from tests.scoring.judged import configure, in_sqlite
from tests.watch.watching import GATE, pairs, printed

PAUSING = f'{GATE}accept = ["unverified"]\n[watch]\npause_failed = true\n'


def gated(cli, name, status):
    [found] = json.loads(cli("gate", "--candidate", name, "--format", "json", status=status).stdout)["comparisons"]
    return found


@in_sqlite  # The example of production pauses one in PostgreSQL.
def test_only_the_failed_version_stops_and_its_gate_stays_as_it_was(cli, location, make_shadow):
    calls = []

    def broken(n):
        calls.append(n)
        raise RuntimeError

    def start(version):
        candidates = [
            sl.Candidate(broken, name="bad", version=version),
            sl.Candidate(lambda n: n, name="good", version="1"),
            sl.Candidate(lambda n: n, name="same", version="1", control=True),
        ]
        shadow = make_shadow(candidates, store=location)
        answer = shadow.wrap(lambda n: n)

        def serve(requests):
            shadow.flush()  # It also asks the store what is paused.
            calls.clear()
            assert list(map(answer, range(requests))) == list(range(requests))
            shadow.flush()
            return len(calls)

        return shadow, serve

    shadow, serve = start("1")
    assert serve(30) == 30
    configure(GATE)
    cli("watch", "--once")
    assert serve(1) == 1
    configure(PAUSING)
    assert ("paused", "bad") in [(each["event"], each["candidate"]) for each in printed(cli("watch", "--once"))]
    before = gated(cli, "bad", 1)
    assert serve(200) == 0
    assert shadow.counts().lost_runs == {"candidate_paused: bad": 200}
    assert (gated(cli, "bad", 1), gated(cli, "good", 0)["pairs"]) == (before, 231)
    assert "bad (1) failed the gate, and is paused" in cli("status").stdout
    assert "paused" not in [each["event"] for each in printed(cli("watch", "--once"))]

    _, serve_new = start("2")
    assert (serve_new(2), serve(50), serve_new(1)) == (2, 0, 1)
    assert {each.unpaired for each in sl.compare(location).comparisons} == {0}

    assert "No paused candidate" in cli("resume", "--candidate", "good", status=2).stderr
    cli("resume")
    with SqlStore(location) as sql:
        pause_candidates(sql, "test", [("bad", "1")])
    assert serve(3) == 3


def test_requests_are_excluded_while_the_only_candidate_is_paused(cli, make_shadow):
    configure(PAUSING)
    shadow = make_shadow(sl.Candidate(lambda n: 1 / 0, name="bad"), store="shadowlane.db")
    answer = shadow.wrap(lambda n: n)
    for _ in range(2):
        list(map(answer, range(40)))
        shadow.flush()
        cli("watch", "--once")
        shadow.flush()
    assert (shadow.counts().processed, shadow.counts().excluded) == (40, {"candidate_paused: bad": 40})
    cli("gate", status=1)


def test_what_is_lost_after_a_pause_counts_against_the_others_alone(cli):
    configure(PAUSING)
    service = process("running", seen=82, enqueued=82, processed=80, pending=2)
    seed(pairs(40, failing=True, name="bad") + pairs(40, name="good"), [service])

    def after(**counts):
        seed(processes=[service.replace(ledger=service.ledger.replace(seen=982, enqueued=982, pending=0, **counts))])
        return gated(cli, "bad", 1)["checks"][0]["missing"]

    cli("watch", "--once")
    assert "pending" not in after(processed=982)
    seed(processes=[process(seen=900, enqueued=900, dropped=900, losses={"queue_full": 900})])
    missing = after(dropped=902, losses={"queue_full": 902})
    assert (missing["pending"], "lost" in missing) == (2, False)  # Those two may be among the lost.
    assert gated(cli, "good", 3)["checks"][0]["missing"]["lost"] == 1802
    cli("resume")
    assert gated(cli, "bad", 3)["checks"][0]["missing"]["lost"] == 1802


def test_a_pause_by_watch_is_never_told_as_a_halt_and_hides_none():
    def told(*messages):
        service = process("running", halted=" ".join(messages)).replace(candidates=[Ran("next", "2")])
        return halted_candidates([service])

    assert told(by_watch("next").message) == set()  # As just after `resume`.
    assert told(by_watch("next").message, "The budget is spent.") == {None}
    assert told("The candidate 'next' got a 429.") == {"next"}


def test_a_pause_hides_no_other_candidates_loss():
    assert next(iter(halt_reasons([by_watch("bad"), Pause("rate_limited", "429")]))) == "rate_limited"


def test_a_proxy_stops_asking_a_paused_model_and_goes_on_with_the_control(start_proxy, provider):
    proxy = start_proxy(provider.url, "--control")
    client = client_for("chat", proxy.url)
    ask(client, "chat", "Hi")
    with SqlStore("shadowlane.db") as sql:
        eventually(lambda: provider.asked("new"), 120)
        [record] = eventually(lambda: list(sql.records("proxy")), 120)
        [run] = [each for each in record.candidates if not each.control]
        pause_candidates(sql, "proxy", [(run.name, run.version)])

        def skipped():
            stored = sql.status("proxy").records
            ask(client, "chat", "Hi")
            eventually(lambda: sql.status("proxy").records > stored, 120)
            return len(sql.latest("proxy", 1)[0].candidates) == 1

        eventually(skipped, 120)
    ledger, records = proxy.stop()
    assert (ledger.lost_runs, len(provider.asked("new"))) == ({f"candidate_paused: {run.name}": 1}, len(records) - 1)
