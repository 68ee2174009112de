import json

from tests.llm import provider as wire
from tests.proxy.test_forwarding import CHAT, raw

# As JSON text, since no encoder writes them all.
ODD = [r'"a\u0000b"', r'"cut \ud83d"', "NaN", "-Infinity", "1e999", str(2**64), "9" * 400, "9" * 5000]


def holding(value, body):
    """With the value for the placeholder 7777, also within the JSON text of a tool call's arguments."""
    body = body.replace(rb"\": 7777", rb"\": " + json.dumps(value)[1:-1].encode())
    return body.replace(b"7777", value.encode()).replace(b'"TEXT"', value.encode() if value[0] == '"' else b'"a"')


def test_no_odd_value_in_a_request_or_a_reply_costs_a_record(start_proxy, provider, location):
    def answer(to, seen):
        value = ODD[int(seen.headers["x-api-key"])]
        whole, events = wire.chat("old", "TEXT", [("look", {"value": 7777})])
        if b'"stream"' in seen.body:
            odd = holding(value, b'data: {"created": 7777, "choices": [{"delta": {"content": "TEXT"}}]}\n\n')
            return to.stream([odd, *(holding(value, each) for each in events)])
        return to.whole(200, holding(value, json.dumps(whole | {"created": 7777}).encode()))

    provider.intercept = answer
    proxy = start_proxy(provider.url)
    for at, value in enumerate(ODD):
        for more in ({}, {"stream": True}):
            request = {"model": "old", "seed": 7777, "messages": [{"role": "user", "content": "TEXT"}], **more}
            body = holding(value, json.dumps(request).encode())
            headers = [("x-api-key", at), ("x-shadowlane-subject", b"caf\xe9"), ("x-shadowlane-cohort", b"\xff")]
            assert raw(proxy.port, "POST", CHAT, headers, body)[0] == 200
            assert body in [each.body for each in provider.seen]
    ledger, records = proxy.stop()
    assert (ledger.excluded, ledger.losses, len(records)) == ({}, {}, 2 * len(ODD))
    for run in (run for record in records for run in (record["primary"], *record["candidates"])):
        assert (run["error"], [step["action"] for step in run["steps"]]) == (None, ["look"])


def test_a_body_that_is_nested_too_deeply_is_forwarded_untouched_and_counted(start_proxy, provider):
    def nested(depth):
        return b'{"model": "old", "messages": [], "tools": %s}' % (b"[" * depth + b"]" * depth)

    proxy, deep = start_proxy(provider.url), nested(10**6)
    provider.intercept = lambda to, _: to.whole(200, b"{}")
    assert {raw(proxy.port, "POST", CHAT, [], nested(depth))[0] for depth in (200, 900)} == {200}
    provider.intercept = lambda to, _: to.whole(200, deep)
    assert raw(proxy.port, "POST", CHAT, [], nested(0).replace(b', "tools": ', b""))[2] == deep
    ledger, _ = proxy.stop()
    assert (ledger.excluded, ledger.losses) == ({"unreadable_request": 2}, {"not_a_model": 1})
    assert [each.body for each in provider.seen[:2]] == [nested(200), nested(900)]
    assert len(provider.seen) == 3
