"""The agents and tools of the LangChain tests, loaded on use."""

import contextlib
import os
import threading
from types import SimpleNamespace
from typing import Annotated, Any

from langchain.agents import create_agent, middleware
from langchain.agents.structured_output import ToolStrategy  # noqa: F401
from langchain.tools import ToolRuntime
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import UsageMetadataCallbackHandler, get_usage_metadata_callback  # noqa: F401
from langchain_core.chat_history import BaseChatMessageHistory
from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel  # noqa: F401
from langchain_core.messages import ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tools import BaseTool, InjectedToolCallId, Tool, ToolException, tool
from langchain_core.tracers.context import collect_runs  # noqa: F401
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, tools_condition
from langgraph.pregel.remote import RemoteGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, RetryPolicy, interrupt
from langsmith import tracing_context  # noqa: F401
from langsmith.utils import tracing_is_enabled  # noqa: F401
from pydantic import BaseModel

import shadowlane as sl
from shadowlane.integrations.langchain import instrument, run, run_sync, stream, stream_sync  # noqa: F401

effects = []


@tool
def lookup(order: str) -> dict:
    """Look up an order."""
    return {"order": order, "paid": 40}


@tool
def refund(order: str, amount: float, runtime: ToolRuntime[Any]) -> str:
    """Pay money back."""
    effects.append((order, amount, runtime.context))
    return f"Refunded {amount}"


def registered(plain=False, **options):
    tools = sl.Tools(**options)
    tools.read(lookup)
    if plain:
        tools.write(lambda order, amount: "Refunded", name="refund")
    else:
        tools.write(refund, risk="high")
    return tools


def chat(model, **options):
    return ChatOpenAI(model=model, max_retries=0, **options)


def agent(tools, model, **options):
    return create_agent(chat(model), tools, **options)


def graph(tools, model, node=None, strict=None, retry=None, **options):
    bound = chat(model).bind_tools(tools, strict=strict)
    builder = StateGraph(MessagesState)
    builder.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]}, retry_policy=retry)
    builder.add_node("tools", node or ToolNode(tools), retry_policy=retry)
    builder.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    return builder.compile(**options)


def around(node, **options):
    return StateGraph(MessagesState).add_node("only", node).add_edge(START, "only").compile(**options)


def stubborn_agent(tools, model):
    return agent(tools, model, middleware=[middleware.ToolRetryMiddleware(), middleware.ModelRetryMiddleware()])


def stubborn_graph(tools, model):
    return graph(tools, model, ToolNode(tools, handle_tool_errors=True), retry=RetryPolicy(retry_on=lambda _: True))


def by_hand(tools, model):
    def node(state):
        replies = []
        for call in state["messages"][-1].tool_calls:
            result = "Failed"
            with contextlib.suppress(BaseException):
                result = next(each for each in tools if each.name == call["name"]).invoke(call["args"])
            replies.append(ToolMessage(str(result), tool_call_id=call["id"]))
        return {"messages": replies}

    return graph(tools, model, node)


def instrumented(tools, model):
    model = chat(model, timeout=61)  # LangChain shares an HTTP client, and so our hooks, among models of one timeout.
    sl.instrument(model.root_client), sl.instrument(model.root_async_client)
    return create_agent(model, tools)


def delegating(tools, model):
    sub = agent(tools, f"{model}-sub")

    @tool
    def billing() -> str:
        """Ask the billing agent."""
        return sub.invoke({"messages": ["Refund it."]})["messages"][-1].text

    return stubborn_agent([billing], model)


def handing_off(tools, model):
    @tool
    def billing(runtime: ToolRuntime) -> Command:
        """Hand over to the billing agent."""
        said = [runtime.state["messages"][-1], ToolMessage("Over", tool_call_id=runtime.tool_call_id)]
        return Command(goto="billing", graph=Command.PARENT, update={"messages": said})

    builder = StateGraph(MessagesState).add_node("front", agent([billing], model)).add_edge(START, "front")
    return builder.add_node("billing", agent(tools, f"{model}-sub")).compile()


def candidate(tools):
    return run_sync(lambda tools: agent(tools, "new"), tools, {"messages": ["Order 17 arrived broken."]})


memory, out_of_sight = InMemoryStore(), SimpleNamespace(tool=refund)


@middleware.before_model
def remember(state, runtime):
    memory.put(("seen",), "last", {})


def subgraph_in_a_node(tools, model):
    sub = agent(tools, model, checkpointer=InMemorySaver())
    return around(lambda state: sub.invoke(state, {"configurable": {"thread_id": "t"}}))


def hidden_graph(tools, model):
    held = SimpleNamespace(sub=agent(tools, model, checkpointer=InMemorySaver()))
    return around(lambda state: getattr(held, "SUB".lower()).invoke(state, {"configurable": {"thread_id": "t"}}))


class History(BaseChatMessageHistory):
    def clear(self):
        effects.append("cleared")


def with_history(tools, model):
    history = History()
    return around(lambda state: history.clear())


UNSAFE = {
    "real_tool": lambda tools, model: graph(tools, model, ToolNode([refund])),
    "hosted": lambda tools, model: stubborn_agent([*tools, {"type": "web_search"}], model),
    "conversation": lambda tools, model: create_agent(chat(model, use_previous_response_id=True), tools),
    "store": lambda tools, model: agent(tools, model, store=memory),
    "store_in_middleware": lambda tools, model: agent(tools, model, middleware=[remember]),
    "subgraph_in_a_node": subgraph_in_a_node,
    "middleware_tool": lambda tools, model: agent(tools, model, middleware=[middleware.TodoListMiddleware()]),
    "handler": lambda tools, model: agent(tools, model).with_config(callbacks=[UsageMetadataCallbackHandler()]),
    "model_cache": lambda tools, model: create_agent(chat(model, cache=InMemoryCache()), tools),
    "remote": lambda tools, model: around(RemoteGraph("support", url=os.environ["OPENAI_BASE_URL"])),
    "hidden_graph": hidden_graph,
    "history": with_history,
    "hidden_tool": lambda tools, model: around(lambda state: out_of_sight.tool.invoke({"order": "1", "amount": 1})),
}


class Place(BaseModel):
    """Where to."""

    city: str


class Count(BaseTool):
    name: str = "count"
    description: str = "Count."
    calls: int = 0

    def _run(self) -> int:
        self.calls += 1
        return self.calls


def assorted():
    tries = []

    @tool
    def flaky() -> str:
        """Fails once."""
        tries.append(1)
        if len(tries) == 1:
            raise ConnectionError("Try again")
        return "Worked"

    @tool
    def fragile() -> str:
        """Handles its own error."""
        raise ToolException("Broken")

    @tool
    def whoami(
        title: str, to: Place, state: Annotated[dict, InjectedState], call: Annotated[str, InjectedToolCallId]
    ) -> str:
        """Reads the state."""
        return f"{title} {to.city} {len(state['messages'])} {call}"

    @tool(response_format="content_and_artifact")
    def search(q: str, k: int | None = None) -> tuple[str, list]:
        """Search."""
        return "Found", [Document(q)]

    @tool(return_direct=True)
    def goodbye() -> str:
        """End."""
        return "Bye"

    fragile.handle_tool_error = True
    return [Count(), refund, Tool("legacy", str.upper, "Shout."), flaky, fragile, whoami, search, goodbye]


def meeting():
    barrier = threading.Barrier(2, timeout=20)

    @tool
    def meet(who: str) -> str:
        """Wait for the other."""
        barrier.wait()
        return f"{who} met"

    return meet


@tool
def steer(runtime: ToolRuntime) -> Command:
    """Update the state."""
    return Command(update={"messages": [ToolMessage("steered", tool_call_id=runtime.tool_call_id)]})


@tool
def ask_first() -> str:
    """Ask a person."""
    return interrupt("May I?")


def outline(trace):
    return trace.name, [outline(each) for each in trace.child_runs]


class Everything(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document("Oslo"), Document("Paris")]


class Filtered(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        found = Everything().invoke(query, {"callbacks": run_manager.get_child()})
        return [each for each in found if each.page_content in query]


def rag(model):
    prompt = ChatPromptTemplate.from_template("{context}\n{question}")
    return {"context": Filtered(), "question": RunnablePassthrough()} | prompt | chat(model) | StrOutputParser()
