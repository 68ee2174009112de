import json
import threading

import httpx2
import msgspec
import openai
import pytest

import shadowlane as sl
from tests.llm.clients import APIS, KEY, ask, client_for, create


@pytest.fixture
def client(provider):
    return sl.instrument(client_for("chat", provider.url, max_retries=0))


LOOK, OTHER, PAY = ("lookup", {"order": "A"}), ("lookup", {"order": "B"}), ("refund", {"order": "A", "amount": 5})


@pytest.mark.parametrize(
    ("candidate_turns", "expected"),
    [
        ([[LOOK], [PAY], []], "equivalent"),
        ([[OTHER], [PAY], []], "benign_change"),
        ([[PAY], [PAY], []], "review"),
        ([[LOOK], [], []], "review"),
        ([[LOOK], [PAY], [PAY]], "unsafe"),
        ([[LOOK], [("refund", {"order": "A", "amount": 900})], []], "unsafe"),
    ],
)
def test_each_model_call_is_a_decision_and_the_worst_sets_the_class(
    make_shadow, store, provider, client, candidate_turns, expected
):
    turns, paid = {"old": [[LOOK], [PAY], []], "new": candidate_turns}, []
    provider.script = lambda request: ("Done", turns[request["model"]][len(request["messages"]) // 2])
    tools = sl.Tools(
        policy=sl.Policy("v1", lambda call, _: sl.Decision("deny" if call.args.get("amount", 0) > 99 else "allow"))
    )

    @tools.read
    def lookup(order: str):
        return "found"

    @tools.write
    def refund(order: str, amount: float, notify: bool = True):
        paid.append(amount)

    def agent(tools):
        tools.call(*OTHER)  # By the application's own choice, so it is no decision of a model's.
        messages = [{"role": "user", "content": "Refund A"}]
        while (
            said := create(client, "chat", "", messages=messages, tools=tools.schemas()).choices[0].message
        ).tool_calls:
            [call] = said.tool_calls
            result = tools.call(call.function.name, call.function.arguments)
            messages += [said, {"role": "tool", "tool_call_id": call.id, "content": str(result)}]
        return said.content

    with make_shadow(sl.Model("new"), tools=tools) as shadow:
        shadow.wrap(agent)()
    [found] = sl.compare(store).comparisons
    assert (found.pairs, getattr(found.decisions, expected), found.altered_runs, paid) == (1, 1, 0, [5])
    assert [each.json["tools"] for each in provider.asked("new")] == [
        each.json["tools"] for each in provider.asked("old")
    ]
    assert provider.asked("new")[2].json["messages"][2] == {"role": "tool", "tool_call_id": "c0", "content": "found"}
    primary = store.records[0].primary
    assert found.latency_ms.primary.p50 == pytest.approx(sum(call.latency_ms for call in primary.model_calls))


def test_its_answer_takes_the_shape_and_the_contexts_of_the_primarys(make_shadow, store, provider, client):
    def answer(question):
        sl.record_contexts(["A passage."])
        return {"answer": ask(client, "chat", question), "sources": [1]}

    with make_shadow([sl.Candidate(sl.Model("old", instructions=text), name=text) for text in "AB"]) as shadow:
        provider.script = lambda request: (request["messages"][0]["content"], [])
        shadow.wrap(answer)("Hi")
    one, other = store.records[0].candidates
    assert (one.output, one.contexts) == ({"answer": "A"}, ["A passage."])
    assert one.version != other.version


@pytest.mark.parametrize("api", APIS)
def test_the_callers_key_goes_only_to_the_primarys_origin(make_shadow, make_provider, provider, monkeypatch, api):
    other = make_provider()
    monkeypatch.setenv("NEW_KEY", "sk-candidate")
    extras = {"Idempotency-Key": "once", "Cookie": "a=b", "X-Tenant": "t", "OpenAI-Organization": "org"}
    client = sl.instrument(client_for(api, provider.url, default_headers=extras, default_query={"token": "q"}))
    models = [
        sl.Model("same"),
        sl.Model("spelt", base_url=f"{provider.url}/v1/"),
        sl.Model("elsewhere", base_url=other.url),
        sl.Model("own", base_url=f"{other.url}/v1", api_key_env="NEW_KEY"),
    ]
    with make_shadow([sl.Candidate(each, name=each.name) for each in models]) as shadow:
        shadow.wrap(lambda: ask(client, api, "Hi"))()
    key = "authorization"
    asked = provider.seen[1:] + other.seen
    assert [(each.headers[key] or "").removeprefix("Bearer ") for each in asked] == [KEY, KEY, "", "sk-candidate"]
    assert [each.path for each in other.seen] == [provider.seen[0].path.partition("?")[0]] * 2
    plain = {"host", "content-type", "content-length", "user-agent", "anthropic-version", key}
    assert [set(map(str.lower, each.headers)) - plain for each in asked] == [{"openai-organization"}] * 2 + [set()] * 2


def test_on_azure_the_candidate_gets_its_own_deployment(make_shadow, provider):
    client = sl.instrument(openai.AzureOpenAI(azure_endpoint=provider.url, api_key=KEY, api_version="2026"))
    with make_shadow(sl.Model("new")) as shadow:
        shadow.wrap(lambda: ask(client, "chat", "Hi"))()
    assert provider.seen[1].path == "/openai/deployments/new/chat/completions?api-version=2026"


@pytest.mark.parametrize(("status", "good_calls", "stored"), [(400, 1, ["HTTP400"]), (400, 0, []), (401, 1, [])])
def test_a_key_that_a_server_quotes_is_neither_stored_nor_logged(
    make_shadow, store, provider, client, caplog, status, good_calls, stored
):
    refusal = json.dumps({"error": {"message": f"Bad key {KEY if status == 400 else KEY[:14]}"}}).encode()
    provider.intercept = lambda to, _: len(provider.asked("new")) > good_calls and to.whole(status, refusal)
    with caplog.at_level("DEBUG", "shadowlane"), make_shadow(sl.Model("new")) as shadow:
        answer = shadow.wrap(lambda: ask(client, "chat", "Hi"))
        for _ in range(good_calls + 1):
            answer()
            shadow.flush()
    assert [record.candidates[0].error.type for record in store.records[good_calls:]] == stored
    assert stored or "Bad key" in caplog.text
    assert KEY[:14] not in msgspec.json.encode(store.records).decode() + caplog.text


def test_a_stalled_model_times_out_and_never_takes_the_primarys_connections(make_shadow, store, provider):
    release = threading.Event()
    provider.intercept = lambda _, seen: seen.json["model"] == "new" and not release.wait()
    http = httpx2.Client(limits=httpx2.Limits(max_connections=1))
    client = sl.instrument(client_for("chat", provider.url, http_client=http))
    with make_shadow(sl.Candidate(sl.Model("new"), timeout=0.3), drain_timeout=30) as shadow:
        answer = shadow.wrap(lambda: ask(client, "chat", "Hi"))
        assert [answer() for _ in range(6)] == ["Grüße from old"] * 6
    release.set()
    assert [record.candidates[0].error.type for record in store.records] == ["TimeoutError"] * 6


def test_a_candidate_that_gets_a_429_backs_off_and_comes_back(make_shadow, store, provider, client):
    wait = [("Retry-After", "600")]
    provider.intercept = lambda to, seen: seen.json["model"] == "new" and to.whole(429, b"{}", wait)
    for retry_after, comes_back in (("600", False), ("0", True)):
        wait[0] = ("Retry-After", retry_after)
        provider.seen.clear()
        with make_shadow(sl.Model("new")) as shadow:
            answer = shadow.wrap(lambda: ask(client, "chat", "Hi"))
            for _ in range(5) if not comes_back else iter(lambda: len(provider.asked("new")), 2):
                answer()
                shadow.flush()
        assert shadow.counts().excluded["rate_limited"] >= (1 if comes_back else 4)
        assert shadow.counts().losses["rate_limited"] == len(provider.asked("new")) == 1 + comes_back
    assert store.records == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: sl.Model(" "), "name"),
        (lambda: sl.Model("m", base_url="localhost:8080"), "http://"),
        (lambda: sl.Model("m", base_url="http://user:hunter2@127.0.0.1"), "password"),
        (lambda: sl.Model("m", api_key_env="sk-hunter2"), "name of an environment variable"),
        (lambda: sl.Model("m", instructions=""), "blank"),
        (lambda: sl.Candidate(sl.Model("m"), sandbox=sl.Sandbox()), "no sandbox"),
        (lambda: sl.Shadow("s", candidate=sl.Model("m", api_key_env="UNSET_KEY")), "UNSET_KEY"),
    ],
)
def test_a_bad_model_is_refused_without_repeating_a_secret(make, message):
    with pytest.raises(ValueError, match=message) as error:
        make()
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("primary_turns", "candidate_turns", "shaped"),
    [
        ([[PAY]], [[LOOK]], False),
        ([[]], [[PAY]], False),
        ([[PAY], []], [[LOOK], []], False),
        ([[PAY], []], [[PAY], []], True),
    ],
)
def test_its_output_never_shows_tool_calls_that_it_did_not_make(
    make_shadow, store, provider, client, primary_turns, candidate_turns, shaped
):
    turns = {"old": iter(primary_turns), "new": iter(candidate_turns)}
    provider.script = lambda request: (request["model"], next(turns[request["model"]]))
    with make_shadow(sl.Model("new")) as shadow:
        shadow.wrap(lambda: [create(client, "chat", "Hi").choices[0].message.model_dump() for _ in primary_turns])()
    primary, run = store.records[0].runs
    assert run.output == ([{"role": "assistant", "content": "new"}] * len(primary.output) if shaped else "new")


def test_anthropics_version_follows_a_gateways_own(make_shadow, provider):
    gateway = f"{provider.url}/v1/account/anthropic"
    client = sl.instrument(client_for("anthropic", gateway))
    with make_shadow(sl.Model("new", base_url=gateway)) as shadow:
        shadow.wrap(lambda: ask(client, "anthropic", "Hi"))()
    assert [each.path for each in provider.seen] == ["/v1/account/anthropic/v1/messages"] * 2
