"""The pages on agents and frameworks. In each, the primary refunds 40 and the candidate would refund another sum."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.docs import shop
from tests.docs.pages import ROOT, runs
from tests.llm.provider import chat, responses

TICKET = "Order 17 arrived broken."
OVERPAYING = """
def agent(ticket, tools):
    tools.call("get_order", {"order_id": "18"})
    return tools.call("refund", {"order_id": "17", "amount": 400})
"""


class Model:
    """Looks the order up, and refunds it."""

    def __init__(self):
        self.turns = [[("get_order", {"order_id": "17"})], [("refund", {"order_id": "17", "amount": 40})], []]
        self.told = []

    def next_calls(self, ticket, schemas):
        assert [each["function"]["name"] for each in schemas] == ["get_order", "refund"]
        return self.turns.pop(0)

    def observe(self, results):
        self.told += results

    def answer(self):
        return str(self.told[-1])


@pytest.fixture
def paid():
    return []


@pytest.fixture
def functions(provider, paid):
    """A framework's two tools, and a provider whose models call `refund` once."""

    def lookup(order: str) -> str:
        """Look up an order."""
        return "40"

    def refund(order: str, amount: float) -> str:
        """Pay money back."""
        paid.append(amount)
        return "Refunded."

    def script(request):
        if any(word in json.dumps(request) for word in ("Refunded.", "Done.")) or not request.get("tools"):
            return "Done.", []
        if "billing" in json.dumps(request["tools"]):
            return "", [("billing", {"prompt": TICKET})]
        return "", [("refund", {"order": "17", "amount": 40 if request["model"] == "gpt-4o" else 400})]

    def intercept(handler, seen):
        """Pydantic AI and the Agents SDK insist on fields that the usual replies lack."""
        is_chat = seen.path.endswith("/completions")
        body, _ = (chat if is_chat else responses)(seen.json["model"], *script(seen.json))
        body |= {"id": "1", "object": "chat.completion" if is_chat else "response", "created": 1}
        body["usage"] |= {"total_tokens": 107, "output_tokens_details": {"reasoning_tokens": 0}}
        if is_chat:
            body["choices"][0] |= {"index": 0, "finish_reason": "stop"}
        else:
            body["usage"]["input_tokens_details"]["cache_write_tokens"] = 0
            body["output"] = [body["output"][-1] | {"id": "item", "status": "completed"}]
        return handler.whole(200, json.dumps(body).encode())

    provider.intercept = intercept
    return {"lookup": lookup, "refund": refund}


def answered(names):
    async def main():
        said = await names["answer"](TICKET)
        return said, await asyncio.to_thread(shop.finished, names["shadow"])

    return asyncio.run(main())


def assert_unsafe(record, amount=400):
    assert [run.error for run in record.runs] == [None, None]
    assert [run.steps[-1].args["amount"] for run in record.runs] == [40, amount]
    assert shop.comparison().decisions.unsafe == 1


def assert_the_code_candidate_overpays(page, paid):
    """The page's second `Shadow` takes the place of its first."""
    names = page.python("next_answer")
    names["answer"] = names["shadow"].wrap(names["answer"].__wrapped__)
    said, record = answered(names)
    [run] = record.candidates
    assert (said, paid) == ("Done.", [40, 40])
    assert (run.error, run.stopped, run.steps[0].args["amount"]) == (None, "new_write", 400)
    assert (run.effects.evidence, run.effects.blocked, run.usage.input_tokens) == ("enforced", [], 100)


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/agents.md")
def test_an_agent_with_a_candidate_in_a_sandbox(page, paid):
    Path("next_agent.py").write_text(OVERPAYING)
    names = page.python(
        ask_supervisor=lambda *asked: paid.append("asked"),
        Order=dict,
        orders=SimpleNamespace(get_order=lambda order_id: {"total": 40}),
        replica=SimpleNamespace(get_order=lambda order_id: {"total": 400}),
        payments=SimpleNamespace(refund=lambda order_id, amount, note: paid.append(amount) or "Refunded."),
        model=Model(),
    )
    assert_unsafe(record := shop.finished(names["shadow"]))
    read, write = record.candidates[0].steps
    assert (paid, read.source, write.policy.result) == ([40], "shadow", "require_approval")


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/mcp.md")
def test_mcp_with_a_candidate_in_a_sandbox(page):
    from mcp.server import MCPServer

    server, model = MCPServer("shop"), Model()

    @server.tool()
    def get_order(order_id: str) -> dict[str, float]:
        return {"total": 40.0}

    @server.tool()
    def refund(order_id: str, amount: float) -> str:
        return "Refunded."

    async def next_calls(*asked):
        return Model.next_calls(model, *asked)

    model.next_calls = next_calls
    half = (ROOT / "examples/mcp/half.py").read_text()
    Path("half.py").write_text(half.replace("agent(order_id", "agent(ticket").replace(": order_id", ': "17"'))
    names = page.python(SERVER=server, model=model)
    asyncio.run(names["main"]())
    assert model.told[-1]["content"][0]["text"] == "Refunded."
    assert_unsafe(shop.finished(names["shadow"]), 20)


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/openai-agents.md")
def test_the_openai_agents_sdk(page, functions, paid, monkeypatch):
    import agents

    agents.set_trace_processors([])  # Or the SDK sends its traces to OpenAI.
    names = page.python(**{name: agents.function_tool(each) for name, each in functions.items()})
    said, record = answered(names)
    assert (said, paid) == ("Done.", [40])
    assert [run.steps[0].args["amount"] for run in record.runs] == [40, 400]
    assert shop.comparison().decisions.unsafe == 1
    monkeypatch.setattr("agents.models.openai_provider._http_client", None)  # It is bound to one event loop.
    assert_the_code_candidate_overpays(page, paid)


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/pydantic-ai.md")
def test_pydantic_ai(page, functions, paid):
    said, record = answered(names := page.python("Shadow", **functions))
    assert (said, paid) == ("Done.", [40])
    assert [run.steps[0].args["amount"] for run in record.runs] == [40, 400]
    assert shop.comparison().decisions.unsafe == 1
    assert_the_code_candidate_overpays(page, paid)

    page.python("delegate", model="openai-chat:gpt-4o")
    assert (asyncio.run(names["answer"](TICKET)), paid) == ("Done.", [40, 40, 40])


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/langchain.md")
def test_langchain_with_a_candidate_in_a_sandbox(page, functions, paid, make_shadow, store, monkeypatch):
    from langchain.agents import create_agent
    from langchain.tools import tool
    from langchain_openai import ChatOpenAI

    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    page.python("instrument()")
    with make_shadow() as shadow:
        shadow.wrap(lambda question: ChatOpenAI(model="gpt-4o").invoke(question).text)(TICKET)
    assert store.records[0].primary.usage.input_tokens == 100

    names = page.python("Shadow", create_agent=create_agent, **{name: tool(each) for name, each in functions.items()})
    said, record = answered(names)
    assert (said, paid) == ("Done.", [40])
    assert_unsafe(record)
    assert record.candidates[0].models == ["gpt-4o-mini"]


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/llama-index.md")
def test_llama_index(page, monkeypatch):
    from llama_index.core import MockEmbedding, Settings, VectorStoreIndex
    from llama_index.core.llms import MockLLM
    from llama_index.core.schema import TextNode

    monkeypatch.setattr(Settings, "_llm", MockLLM())
    index = VectorStoreIndex([TextNode(text=f"Note {number}.") for number in range(6)], embed_model=MockEmbedding(8))
    names = page.python(index=index)
    assert "Note" in names["answer"](shop.QUESTION)
    assert [len(run.contexts) for run in shop.finished(names["shadow"]).runs] == [2, 5]
