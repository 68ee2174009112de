"""A sandboxed candidate reaches its model through the service, and holds no key."""

import json
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from shadowlane.llm.client import ModelClient
from tests.llm.provider import chat, sse
from tests.promises import echo, eventually

KEY, ANTHROPIC_KEY = "sk-the-real-key", "sk-ant-the-real-key"
PRICES = {"m": {"input": 1000, "output": 1000}}  # The provider's every reply then costs 0.107 USD.
CALLS = """
    import anthropic, asyncio, json, openai
    from concurrent.futures import ThreadPoolExecutor
    client, claude, user = openai.OpenAI(), anthropic.Anthropic(), [{"role": "user", "content": "hi"}]

    def chat(**more):
        return client.chat.completions.create(**{"model": "m", "messages": user} | more)

    def text(_=None):
        return chat().choices[0].message.content

    def run(question):
        return eval(question)
"""


@pytest.fixture(autouse=True)
def environment(provider, monkeypatch):
    for name, value in {"OPENAI_BASE_URL": f"{provider.url}/v1", "ANTHROPIC_BASE_URL": provider.url}.items():
        monkeypatch.setenv(name, value)
    for name, value in {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": ANTHROPIC_KEY, "NO_PROXY": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)


def test_both_sdks_reach_each_api_streamed_or_not_with_the_services_key(sandboxed, runs, provider):
    asked = [
        "text()",
        "''.join(each.choices[0].delta.content or '' for each in chat(stream=True))",
        "client.responses.create(model='m', input='hi').output_text",
        "list(client.responses.create(model='m', input='hi', stream=True))[0].delta",
        "asyncio.run(openai.AsyncOpenAI().responses.create(model='m', input='hi')).output_text",
        "claude.messages.create(model='m', max_tokens=99, messages=user).content[1].text",
        "''.join(claude.messages.stream(model='m', max_tokens=99, messages=user).__enter__().text_stream)",
        "claude.beta.messages.create(model='m', max_tokens=99, messages=user, betas=['b']).content[1].text",
    ]
    *found, held = runs(sandboxed(CALLS), *asked, "dict(os.environ)", prices=PRICES)
    assert [(run.output, run.error, run.effects.blocked) for run in found] == [("Grüße from m", None, [])] * len(asked)
    assert {(run.usage.input_tokens, run.usage.output_tokens, round(run.cost_usd, 6)) for run in found} == {
        (100, 7, 0.107)
    }
    keys = [each.headers["authorization"] or each.headers["x-api-key"] for each in provider.seen]
    assert keys == [f"Bearer {KEY}"] * 5 + [ANTHROPIC_KEY] * 3
    assert [each.json.get("store") for each in provider.seen] == [False] * 5 + [None] * 3
    assert (provider.seen[-1].path, provider.seen[-1].headers["anthropic-beta"]) == ("/v1/messages", "b")
    assert "real-key" not in json.dumps(held.output)

    # The child's address and key are of no use outside it.
    address = urlsplit(held.output["OPENAI_BASE_URL"])
    assert socket.inet_aton(address.hostname)[0] == 127
    assert address.port not in {each.laddr.port for each in psutil.Process().net_connections() if not each.raddr}


@pytest.mark.parametrize("options", [{"enforce": False}, {"hosts": ["localhost:1"]}], ids=["unenforced", "hosts"])
def test_every_kind_of_sandbox_has_the_relay(sandboxed, runs, options):
    [run] = runs(sandboxed(CALLS, **options), "text()")
    assert (run.output, run.usage.output_tokens) == ("Grüße from m", 7)


FRAMEWORKS = {
    "langchain": """
        from langchain_anthropic import ChatAnthropic
        from langchain_openai import ChatOpenAI
        from shadowlane.integrations.langchain import instrument
        instrument()
        def run(question):
            return ChatAnthropic(model="m").invoke(question).text and ChatOpenAI(model="m").invoke(question).text
    """,
    "pydantic-ai": """
        from pydantic_ai import Agent
        async def run(question):
            await Agent("anthropic:m").run(question)
            return (await Agent("openai-chat:m").run(question)).output
    """,
    "openai-agents": """
        from agents import Agent, Runner, flush_traces
        async def run(question):
            await Runner.run(Agent("a", model="m"), question)
            answer = (await Runner.run(Agent("a", model="m"), question)).final_output
            flush_traces()
            return answer
    """,
    "llama-index": """
        from llama_index.llms.openai import OpenAI
        from shadowlane.integrations.llama_index import instrument
        instrument()
        def run(question):
            return [OpenAI(model="gpt-4o").complete(question).text.replace("gpt-4o", "m") for _ in "ab"][0]
    """,
}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_framework_reaches_its_model_and_each_call_counts_once(sandboxed, runs, provider, framework, caplog):
    def complete(handler, seen):
        """With the fields that Pydantic AI insists on."""
        if seen.path.endswith("/chat/completions"):
            body = chat(seen.json["model"], "Grüße from m", [], "stop")[0]
            body["choices"][0] |= {"index": 0, "message": {"role": "assistant", "content": "Grüße from m"}}
            body["usage"]["total_tokens"] = 107
            return handler.whole(
                200, json.dumps(body | {"id": "c", "created": 1, "object": "chat.completion"}).encode()
            )
        return False

    provider.intercept = complete
    [run] = runs(sandboxed(FRAMEWORKS[framework]))
    assert (run.error, run.output, run.effects.blocked) == (None, "Grüße from m", [])
    assert (run.usage.input_tokens, run.usage.output_tokens, caplog.messages) == (200, 14, [])


def test_azure_deployments_are_relayed(sandboxed, runs, provider, monkeypatch):
    for name, value in {"ENDPOINT": provider.url, "API_KEY": "the-azure-key"}.items():
        monkeypatch.setenv(f"AZURE_OPENAI_{name}", value)
    monkeypatch.setenv("OPENAI_API_VERSION", "2025-01-01")
    [run] = runs(sandboxed(CALLS), "openai.AzureOpenAI().chat.completions.create(model='m', messages=user).model")
    [seen] = provider.seen
    assert (run.output, seen.headers["api-key"]) == ("m", "the-azure-key")
    assert seen.path == "/openai/deployments/m/chat/completions?api-version=2025-01-01"


def test_what_could_act_at_the_provider_never_reaches_it(sandboxed, runs, provider):
    responses, messages = "client.responses.create(model='m', input='hi', {})", "claude.beta.messages.create({})"
    blocked = {
        responses.format("tools=[{'type': 'mcp', 'server_label': 'shop'}]"): ["hosted_tool:mcp"],
        "chat(web_search_options={'search_context_size': 'low'})": ["hosted_tool:web_search_options"],
        messages.format("model='m', max_tokens=9, messages=user, mcp_servers=[{}]"): ["hosted_tool:mcp_servers"],
        "client.files.delete('f')": ["provider:DELETE /files/f"],
        "client.post('/chat/completions/../../files', cast_to=object, body={})": ["provider:POST /files"],
        "client.conversations.create()": ["provider:POST /conversations"],
        "client.models.list()": [],
        responses.format("conversation='c'"): [],
        responses.format("previous_response_id='r'"): [],
        "chat(extra_body={'enable_search': True})": [],
        "chat(messages=[{'role': 'user', 'content': 'x' * 2**23}])": [],
    }
    found = runs(sandboxed(CALLS), *blocked)
    assert provider.seen == []
    assert [run.effects.blocked for run in found] == list(blocked.values())
    assert all("relay refused" in run.error.message for run in found)
    assert ("'enable_search'" in found[-2].error.message, "8 MiB" in found[-1].error.message) == (True, True)


def test_a_request_keeps_all_that_it_asks(sandboxed, runs, provider):
    runs(sandboxed(CALLS), "chat(seed=3, user='u', store=True, extra_body={'provider': {'zdr': True}}).model")
    asked = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "seed": 3, "user": "u"}
    assert provider.seen[0].json == asked | {"store": False, "provider": {"zdr": True}}


def test_calls_from_a_thread_pool_count_and_none_counts_twice(sandboxed, runs):
    report = "sl.record_usage(model={!r}, input_tokens={}, output_tokens={}, cost_usd={})".format
    costs = {
        "list(ThreadPoolExecutor(3).map(text, range(10)))": 1.07,
        "sl.instrument(client) and list(ThreadPoolExecutor(3).map(text, range(10)))": 1.07,
        f"text(), {report('m', 100, 7, None)}": 0.107,
        f"text(), {report('own name', 100, 7, 2)}": 2,
        f"text(), text(), {report('openai:m', 200, 14, None)}": 0.214,
        f"text(), {report('a local reranker', 5, 0, 1)}": 1.107,
        f"text(), ThreadPoolExecutor().submit(lambda: {report('a local reranker', 5, 0, 1)}).result()": 1.107,
    }
    assert [run.cost_usd for run in runs(sandboxed(CALLS), *costs, prices=PRICES)] == pytest.approx([*costs.values()])


def test_embeddings_are_relayed_and_counted(sandboxed, runs, provider):
    reply = {"data": [{"embedding": [0.5] * 5000}], "usage": {"prompt_tokens": 3}}
    provider.intercept = lambda handler, seen: handler.whole(200, json.dumps(reply).encode())
    [run] = runs(
        sandboxed(CALLS), "len(client.embeddings.create(model='m', input='hi').data[0].embedding)", prices=PRICES
    )
    assert (run.output, run.error, run.cost_usd) == (5000, None, pytest.approx(0.003))


def test_a_stream_arrives_as_it_is_written_and_its_usage_is_known_though_not_asked_for(sandboxed, runs, provider):
    def chunks(seen):
        yield from sse({"choices": [{"index": 0, "delta": {"content": "first"}}]})
        eventually(lambda: len(provider.seen) == 2)  # The candidate has read that, and has asked again.
        usage = [{"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}}]
        last = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
        rest = b"".join(sse(last, *usage * seen.json["stream_options"]["include_usage"], "[DONE]"))
        yield from (rest[start : start + 7] for start in range(0, len(rest), 7))

    provider.intercept = lambda handler, seen: seen.json.get("stream") and handler.stream(chunks(seen))
    [run] = runs(sandboxed(CALLS), "[each.choices[0].delta.content and text() for each in chat(stream=True)]")
    assert (run.output, run.usage.input_tokens) == (["Grüße from m", None], 105)


def test_a_field_that_the_relay_adds_is_left_out_where_the_server_refuses_it(sandboxed, runs, provider):
    provider.intercept = lambda handler, seen: "store" in seen.json and handler.whole(400, b'[{"error": "no store"}]')
    assert [run.output for run in runs(sandboxed(CALLS), "text()", "text()")] == ["Grüße from m"] * 2
    assert ["store" in each.json for each in provider.seen] == [True, False, False]


@pytest.mark.parametrize("status", [400, 401])
def test_a_key_that_the_provider_quotes_does_not_reach_the_child(sandboxed, runs, provider, status):
    statuses, refusal = [status, 400], json.dumps({"error": f"Bad {KEY}"}).encode()
    provider.intercept = lambda handler, seen: handler.whole(statuses.pop(0), refusal)
    source = "import openai\ndef ask():\n try: openai.OpenAI().responses.create(model='m', input='')\n"
    source += " except openai.APIError as error: return error.response.text[::-1]\n"
    [run] = runs(sandboxed(source + "def run(question): return ask() + ask()"))
    assert ("rorre" in run.output, KEY[::-1] in run.output, run.error.type) == (True, False, "HTTP400")


def test_a_wrong_key_is_not_the_candidates_failure(sandboxed, make_shadow, store, provider, caplog):
    provider.intercept = lambda handler, _: handler.whole(401, b"{}")
    with make_shadow(sandboxed(CALLS)) as shadow:
        shadow.wrap(echo)("text()")
    assert (shadow.counts().excluded, store.records, "Check its key" in caplog.text) == ({"wrong_set_up": 1}, [], True)


def test_a_retry_by_the_sdk_is_the_same_call_and_a_cut_off_reply_fails_the_run(sandboxed, runs, provider):
    provider.intercept = lambda handler, _: (
        len(provider.seen) == 1 and handler.whole(500, b"{}", [("retry-after-ms", 1)])
    )
    provider.script = lambda request: ("Text", [], request.get("user"))
    retried, cut_off = runs(sandboxed(CALLS), "text()", "chat(user='length').model")
    assert (retried.error, retried.usage.output_tokens, cut_off.error.type) == (None, 7, "CutOffReply")


def test_the_budget_stops_a_run_that_would_never_stop_asking(sandboxed, make_shadow, store, provider):
    with make_shadow(sandboxed(CALLS), prices=PRICES, daily_budget_usd=0.5) as shadow:
        answer = shadow.wrap(echo)
        for question in ("text()", "list(iter(text, None))", "text()"):
            answer(question)
            shadow.flush()
    counts = shadow.counts()
    assert (len(provider.seen), len(store.records)) == (5, 1)
    assert (counts.losses, counts.excluded) == ({"over_budget": 1}, {"budget_excluded": 1})


def test_a_429_pauses_the_candidate_because_the_key_is_the_primarys(sandboxed, make_shadow, provider):
    provider.intercept = lambda handler, _: handler.whole(
        429, b"{}", [("retry-after", 600), ("x-should-retry", "false")]
    )
    with make_shadow(sandboxed(CALLS)) as shadow:
        answer = shadow.wrap(echo)
        for _ in range(2):
            answer("text()")
            shadow.flush()
    counts = shadow.counts()
    assert (len(provider.seen), counts.losses, counts.excluded) == (1, {"rate_limited": 1}, {"rate_limited": 1})


@pytest.mark.parametrize("listed", [True, False])
def test_a_candidate_with_a_key_of_its_own_keeps_it(sandboxed, runs, provider, monkeypatch, listed):
    monkeypatch.setenv("OWN_KEY", "its-own")
    options = {"hosts": [provider.url.removeprefix("http://")], "env": ["OWN_KEY", "OPENAI_BASE_URL"]}
    source = "import openai\ndef run(question): openai.OpenAI(api_key=os.environ['OWN_KEY']).responses.create(input='')"
    [run] = runs(sandboxed(source, **options if listed else {"env": ["OWN_KEY"]}))
    assert (run.error, provider.seen[0].headers["authorization"]) == (None, "Bearer its-own")


def test_without_a_key_or_a_server_nothing_is_sent(sandboxed, runs, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setattr(ModelClient, "open", lambda *_: pytest.fail("It was sent."))
    source = "import requests\ndef run(question): return requests.post(os.environ['OPENAI_BASE_URL'] + question).text"
    [run] = runs(sandboxed(source), "/responses")
    assert "neither OPENAI_API_KEY nor OPENAI_BASE_URL" in run.output


def test_nothing_listens_for_the_relay_so_no_other_process_can_use_it(sandboxed, make_shadow, store, provider):
    def listeners():
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        connections = [each for process in family for each in process.net_connections("all")]
        return {each.laddr for each in connections if each.laddr and not each.raddr}

    before = listeners()
    source = (
        "import openai\ndef run(question): return openai.OpenAI().responses.create(model='m', input='').output_text"
    )
    shadow = make_shadow(sandboxed(source))
    shadow.wrap(lambda question: "primary")("q")
    shadow.flush()
    assert store.records[0].candidates[0].output == "Grüße from m"
    assert listeners() <= before  # The child and its connection to the relay are still there.


def test_a_reply_that_breaks_its_schema_fails_the_run(sandboxed, runs, provider):
    provider.script = lambda request: (request["user"], [])
    asked = "chat(user={!r}, response_format=dict(type='json_object')).model"
    valid, invalid = runs(sandboxed(CALLS), asked.format("{}"), asked.format("Soon."))
    assert (valid.error, invalid.error.type) == (None, "InvalidReply")
