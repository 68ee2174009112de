"""Sampling whole conversations by a key."""

import asyncio
import hashlib
import itertools
import uuid
from collections import Counter
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.capture import conversations


def reply(chat, turn=0):
    return "primary"


def by_chat(chat, turn=0):
    return chat


def is_in(experiment, key, rate):
    """The rule as the manual gives it."""
    return int(hashlib.sha256(f"{experiment}\n{key}".encode()).hexdigest()[:12], 16) / 16**12 < rate


def sampled(make_shadow, name, rate, turns=1):
    with make_shadow(name=name, sample_rate=rate, conversation=by_chat, store=(store := sl.MemoryStore())) as shadow:
        wrapped = shadow.wrap(reply)
        for turn, chat in itertools.product(range(turns), range(400)):
            assert wrapped(chat, turn) == "primary"
    assert shadow.counts().not_sampled == 400 * turns - len(store.records)
    return Counter(record.subject for record in store.records)


def test_a_key_decides_for_every_turn_by_the_documented_rule(make_shadow):
    assert sampled(make_shadow, "a", 0.2, turns=3) == {str(chat): 3 for chat in range(400) if is_in("a", chat, 0.2)}


def test_a_higher_rate_keeps_the_conversations_and_another_experiment_draws_its_own(make_shadow):
    low, high, other = (set(sampled(make_shadow, *each)) for each in [("a", 0.2), ("a", 0.5), ("b", 0.5)])
    assert low < high
    assert 170 < len(high) < 230
    assert 75 < len(high & other) < 125
    assert len(sampled(make_shadow, "a", 1)) == 400


def test_every_kind_of_function_is_sampled_by_its_key(make_shadow, store):
    class Bot:
        def method(self, chat):
            return "ab"

    async def coroutine(chat):
        return "ab"

    def stream(chat):
        yield from "ab"

    async def async_stream(chat):
        for letter in "ab":
            yield letter

    async def read(chunks):
        return "".join([each async for each in chunks])

    for function, call in [
        (Bot.method, lambda wrapped, chat: wrapped(Bot(), chat)),
        (coroutine, lambda wrapped, chat: asyncio.run(wrapped(chat=chat))),
        (stream, lambda wrapped, chat: "".join(wrapped(chat))),
        (async_stream, lambda wrapped, chat: asyncio.run(read(wrapped(chat)))),
    ]:
        store.records.clear()
        with make_shadow(sample_rate=0.5, conversation=by_chat) as shadow:
            wrapped = shadow.wrap(function)
            assert {call(wrapped, chat) for chat in range(20)} == {"ab"}
        assert {each.input["chat"] for each in store.records} == {n for n in range(20) if is_in("test", n, 0.5)}
        assert (shadow.counts().seen, shadow.counts().excluded) == (20, {})


def test_the_key_is_asked_for_once_before_the_primary_and_not_at_rate_zero(make_shadow):
    events = []
    for rate in (0, 1):
        shadow = make_shadow(sample_rate=rate, conversation=lambda: events.append("key") or "k")
        shadow.wrap(lambda: events.append("primary"))()
    assert events == ["primary", "key", "primary"]


def test_the_key_clusters_the_turns_unless_a_subject_is_given(make_shadow, store):
    def tagged(chat, turn):
        sl.tag(subject={"b": "ann", "c": "ann", "d": " "}.get(chat))

    with make_shadow(conversation=by_chat) as shadow:
        wrapped = shadow.wrap(tagged)
        for chat, turn in itertools.product(["a", "b", "c", "d", 7, " 7 ", uuid.UUID(int=1)], range(2)):
            wrapped(chat, turn)
    subjects = Counter(record.subject for record in store.records)
    assert subjects == {"a": 2, "ann": 4, "d": 2, "7": 4, conversations.as_subject(str(uuid.UUID(int=1))): 2}
    assert sl.compare(store).comparisons[0].clusters == 5


def test_the_key_is_redacted_and_forgotten_as_a_subject_is(make_shadow, cli, monkeypatch):
    def tagged(chat, turn):
        sl.tag(thread=chat)

    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "0123456789abcdef" * 4)
    options = {"store": "shadowlane.db", "redact": sl.Redactor(), "eligible": lambda chat, turn: "late" * turn or None}
    with make_shadow(conversation=by_chat, **options) as shadow:
        wrapped = shadow.wrap(tagged)
        for chat, turn in itertools.product(["chat-81f3k", "chat-77q2z"], range(2)):
            wrapped(chat, turn)
    assert not [path for path in Path().glob("shadowlane.db*") if b"chat-81f3k" in path.read_bytes()]
    cli("forget", "--subject", "chat-81f3k")
    assert sl.compare("shadowlane.db").ledger.erased == {"forgotten": 1}


@pytest.mark.parametrize("project", [None, lambda session_token: {}], ids=["masked", "left out"])
def test_a_key_that_is_a_credential_is_not_stored_and_can_be_forgotten(make_shadow, cli, project):
    tokens = ["a8f3k2l9zzqq7766", "a8f3k2l9zzqq7766", "x7w2m5n8ppdd1199"]
    options = {"store": "shadowlane.db", "conversation": lambda session_token: session_token, "project": project}
    with make_shadow(lambda **_: "candidate", **options) as shadow:
        list(map(shadow.wrap(lambda session_token: "primary"), tokens))
    assert tokens[0] not in cli("export", "--all").stdout
    assert sl.compare("shadowlane.db").comparisons[0].clusters == 2
    cli("forget", "--subject", tokens[0])
    assert sl.compare("shadowlane.db").ledger.erased == {"forgotten": 2}


def raising(error):
    def key(chat):
        raise error("secret")

    return key


@pytest.mark.parametrize(
    ("key", "reason"),
    [
        *((lambda chat, value=value: value, "no_conversation") for value in (None, "", " ")),
        *((lambda chat, value=value: value, "hook_error") for value in (object(), True, 1.5, ["secret"])),
        *((raising(error), "hook_error") for error in (KeyError, SystemExit, asyncio.CancelledError)),
        (lambda: "takes no argument", "hook_error"),
    ],
)
def test_a_request_without_a_key_is_served_and_counted(make_shadow, caplog, key, reason):
    with make_shadow(conversation=key, eligible=lambda chat: None if chat else "probe") as shadow:
        assert list(map(shadow.wrap(reply), range(4))) == ["primary"] * 4
    assert (shadow.counts().seen, shadow.counts().excluded) == (4, {reason: 3, "probe": 1})
    [line] = caplog.messages
    assert "conversation" in line
    assert "secret" not in line


def test_requests_without_a_key_are_excluded_only_at_the_rate(make_shadow):
    shadow = make_shadow(sample_rate=0.25, conversation=lambda chat: None)
    list(map(shadow.wrap(reply), range(2000)))
    assert 350 < shadow.counts().excluded["no_conversation"] < 650  # Nearly eight standard deviations.


def test_a_slow_key_function_is_no_longer_called(make_shadow, monkeypatch):
    monkeypatch.setattr(conversations, "perf_counter", itertools.count().__next__)
    asked = []
    shadow = make_shadow(conversation=lambda chat: asked.append(chat) or chat)
    list(map(shadow.wrap(reply), range(10)))
    assert (asked, shadow.counts().excluded) == ([0, 1, 2], {"slow_hook": 7})


def test_what_is_no_key_function_or_header_is_refused(make_shadow, cli):
    with pytest.raises(TypeError, match="conversation must be a function"):
        make_shadow(conversation="chat_id")
    proxy = "proxy", "--upstream", "http://127.0.0.1", "--candidate-model", "new", "--port", 0
    assert "a header's name alone" in cli(*proxy, "--conversation-header", "x-chat: 7", status=2).stderr
