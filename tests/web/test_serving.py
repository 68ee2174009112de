import re
from pathlib import Path

import pytest

from shadowlane.record import Effects, Error
from shadowlane.store.sql import SqlStore
from shadowlane.web.guard import Guard
from tests.analysis.seeding import primary, process, record, run, seed, write
from tests.web.reading import text

TOKEN = "0123456789abcdef"


def test_the_server_is_live_and_refuses_other_hosts_and_origins(location, start_ui):
    with SqlStore(location, create=True) as sql:
        sql.save([record(primary(output="a"), run(output="b"))])
        client = start_ui()
        assert "in 1 pair," in text((reply := client.get("/")).content)
        sql.save([record(primary(), run()), record(primary(), run(), experiment="other")])
    assert re.findall(r'experiment=(\w+)">\1<', client.get("/").text) == ["other", "support"]
    assert "in 2 pairs," in text(client.get("/?experiment=support").content)
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    assert "unsafe-inline" not in reply.headers["Content-Security-Policy"]

    label = "/label?experiment=support&key=1&position=1"
    assert client.get("/", headers={"Host": "rebound.example"}).status_code == 403
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert client.post(label, data={"choice": "both_fine"}, headers={"Origin": origin}).status_code == 403
    assert client.get(label).status_code == 405
    assert client.post(label, data={"choice": "both_fine", "note": "x" * 2**21}).status_code == 413
    assert "Saved both fine" in text(client.post(label, data={"choice": "both_fine", "note": "a\0b"}).content)
    assert client.get("/pairs.csv?experiment=support&only=labelled").text.count("both_fine") == 1
    for path, status in (("/nowhere", 404), ("/pair?experiment=support&id=%00%ff", 404), ("/pairs", 400)):
        assert (reply := client.get(path)).status_code == status
        assert "Content-Security-Policy" in reply.headers

    token = client.link.partition("token=")[2]
    client.cookies.clear()
    assert client.get("/").status_code == 401
    client.base_url = client.origin
    assert client.get("/pairs?experiment=support", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    for path in ("/", "/pairs", "/pairs.csv", "/review", "/?token=", "/?token=wrong%ff", f"/pairs?token={token}"):
        assert client.get(path).status_code == 401
    assert client.post(label, data={"choice": "both_fine"}).status_code == 401
    reply = client.get(client.link)
    assert (reply.status_code, reply.url.query) == (200, b"")
    assert token not in reply.text + str(reply.history[0].headers)


def test_a_token_is_needed_beyond_loopback_and_then_on_every_page(cli, start_ui, monkeypatch):
    assert "No store" in cli("ui", status=2).stderr
    seed([record(primary(), run())])
    for flags in (("--host", "0.0.0.0"), ("--allow-host", "review.example")):
        assert "SHADOWLANE_UI_TOKEN" in cli("ui", *flags, status=2).stderr
    for token, fault in (("", "blank"), (" " * 20, "blank"), ("short", "too short")):
        monkeypatch.setenv("SHADOWLANE_UI_TOKEN", token)
        assert fault in cli("ui", status=2).stderr
    monkeypatch.setenv("SHADOWLANE_UI_TOKEN", TOKEN)
    client = start_ui("--allow-host", "review.example")
    assert TOKEN not in client.link
    for path in ("/", "/pairs", "/pairs.csv", "/review"):
        assert [client.get(path, auth=auth).status_code for auth in (None, ("me", "no"), ("me", TOKEN))] == [
            401,
            401,
            200,
        ]


@pytest.mark.parametrize(
    ("host", "known"),
    {
        "localhost:1": 1,
        "[::1]:1": 1,
        "192.0.2.1": 1,
        "Review.example": 1,
        "a.example": 0,
        "a@localhost": 0,
        "[": 0,
    }.items(),
)
def test_a_public_server_answers_to_addresses_and_its_own_names(host, known):
    guard, headers = Guard("0.0.0.0", ["review.example"], TOKEN), {"Host": host, "Authorization": f"Bearer {TOKEN}"}
    assert (guard.refusal("GET", headers) is None) == known
    assert guard.refusal("POST", headers)[0] == 403


def test_the_file_stands_alone_and_can_leave_out_all_request_text(cli):
    def pair(n):
        candidate = run(
            output="SECRET b",
            score=0.1,
            contexts=["SECRET"],
            steps=[write(risk="high", SECRET="SECRET 2").replace(error=Error("E", "SECRET"))],
            effects=Effects("enforced", blocked=["connect SECRET"]),
            latency_ms=n,
        )
        by_primary = primary(output="SECRET a", score=0.9, steps=[write(risk="high", SECRET="SECRET")], cost_usd=0.01)
        given = {"tags": {"topic": f"SECRET {n % 2}"}, "subject": f"SECRET {n}", "reference": "SECRET"}
        return record(by_primary, candidate, run("again", control=True), **given).replace(input={"SECRET": "SECRET"})

    ledger = process(seen=100, not_sampled=55, excluded={"privacy": 3}, enqueued=42, processed=40, pending=2)
    seed(map(pair, range(40)), [ledger.replace(missed={"topic": {"SECRET 9": 3}})])
    whole, bare = (cli("report", "--format", "html", *flags).stdout for flags in ((), ("--no-text",)))
    assert "SECRET" in whole
    assert "SECRET" not in bare
    for page in (whole, bare):
        assert re.findall(r"<script|url\(|\bsrc=|href=\"[^\"]*", page) == ['href="data:,']
        assert re.findall("<h1.*>(.*)</h1>", page) == [
            "Against primary in 40 pairs, shadow is not shown to be better or worse, and 40 pairs are unsafe."
        ]
        assert "Seen100 Sampled4555 not sampled Queued42excluded: 3 privacy Processed402 pending" in text(page.encode())
        titles = ["From requests", "Scores", "Risk classes", "Rates", "The interval", "Latency and", "Slices"]
        assert re.findall(f"<h2>({'|'.join(titles)})", page) == titles
        assert "Control" in page.partition('id="risks"')[2].partition("</thead>")[0]
        assert "The worst pairs" in page
    assert "--format html" in cli("report", "--no-text", status=2).stderr
    assert list(Path().glob("*.html")) == []
