"""Less usual agents and tools for the LangChain tests, loaded on use."""

import asyncio
import contextlib
from types import SimpleNamespace

from langchain.tools import ToolRuntime
from langchain_core.caches import InMemoryCache
from langchain_core.globals import set_llm_cache
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import ToolException, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from pydantic import BaseModel, ConfigDict, field_validator

from tests.integrations.langchain_app import agent, around, chat, effects, middleware


def hiding(act, **options):
    def build(tools, model):
        held = SimpleNamespace(graph=around(lambda state: {"messages": ["Mine"]}, **options))

        def node(state):
            with contextlib.suppress(Exception):
                act(vars(held)["graph"], state, {"configurable": {"thread_id": "t"}})

        return around(node)

    return build


class Payment(BaseModel):
    model_config = ConfigDict(arbitrary_types_allowed=True)
    amount: float
    runtime: ToolRuntime

    @field_validator("amount", mode="before")
    @classmethod
    def _dollars(cls, value):
        return str(value).removeprefix("$")


@tool(args_schema=Payment)
def pay(amount, runtime: ToolRuntime):
    """Pay."""
    effects.append(amount)
    return "Paid"


def fragile():
    @tool
    def fragile() -> str:
        """Fails."""
        raise ToolException("Broken")

    return fragile


def forgiving(tools, model):
    for each in tools:
        each.handle_tool_error = True
    return agent(tools, model)


def one_id(tools, model):
    """As servers do that give every call the same id."""

    class Careless(type(chat(model))):
        def _create_chat_result(self, *args, **kwargs):
            result = super()._create_chat_result(*args, **kwargs)
            for call in result.generations[0].message.tool_calls:
                call["id"] = "call_0"
            return result

    bound = Careless(model=model).bind_tools(tools)
    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
    return builder.add_node("tools", ToolNode(tools)).add_edge(START, "model").add_edge("model", "tools").compile()


def explaining(tools, model):
    """A second model explains the proposal to the person who is to approve it."""
    explainer = chat("explainer")

    @middleware.after_model
    def explain(state, runtime):
        explainer.invoke("Explain.")

    return agent(tools, model, middleware=[explain], interrupt_before=["tools"])


@contextlib.contextmanager
def global_cache():
    set_llm_cache(cache := InMemoryCache())
    try:
        yield cache._cache
    finally:
        set_llm_cache(None)


def late_model(tools, model):
    return around(lambda state: {"messages": [chat(model).invoke(state["messages"])]})


async def one_answered_and_one_cancelled():
    started = asyncio.Event()

    class Silent(FakeListChatModel):
        async def _agenerate(self, *args, **kwargs):
            started.set()
            await asyncio.Event().wait()

    await chat("old").ainvoke("Hi")
    task = asyncio.create_task(Silent(responses=[]).ainvoke("Hi"))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
