"""One support agent, built with each framework. The model's name chooses its replies, and `desk` hands over."""

import asyncio
import json
from functools import wraps
from typing import NamedTuple

KEY = "sk-never-stored"
QUESTION = "Refund order A."
EARLIER = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "How can I help?"}]
PASSAGES = ["Refunds take 30 days.", "Shipping is free."]


class Case(NamedTuple):
    url: str
    provider: object
    model: str = "agent"
    stream: bool = False
    earlier: tuple = ()

    @property
    def messages(self):
        return [*self.earlier, {"role": "user", "content": QUESTION}]

    def request(self):
        return self.provider.get_tracer("app").start_as_current_span("POST /ask", attributes={"user.id": "u1"})


def lookup(order: str) -> dict:
    """Look an order up."""
    if order != "A":
        raise LookupError("No such order.")
    return {"order": order, "total": 5}


def stock(item: str) -> str:
    """Count an item."""
    return "7"


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return "refunded"


TOOLS = {tool.__name__: tool for tool in (lookup, stock, refund)}


def as_text(result):
    return result if isinstance(result, str) else json.dumps(result)


def openai_loop(case):
    import openai

    client = openai.OpenAI(base_url=case.url, api_key=KEY, max_retries=0)
    messages = [{"role": "system", "content": "Be brief."}, *case.messages]
    asked = {"model": case.model, "messages": messages, "extra_headers": {"x-key": KEY}}
    while True:
        if case.stream:
            deltas = [chunk.choices[0].delta for chunk in client.chat.completions.create(**asked, stream=True)]
            text = "".join(each.content or "" for each in deltas)
            calls = [call for each in deltas for call in each.tool_calls or ()]
        else:
            said = client.chat.completions.create(**asked).choices[0].message
            text, calls = said.content, said.tool_calls
        if not calls:
            return
        messages.append({"role": "assistant", "content": text, "tool_calls": [call.to_dict() for call in calls]})
        for call in calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": as_text(result)})


def anthropic_runner(case, **traces):
    import anthropic

    tracing = {"tracer_provider": case.provider, "traces": {"content_mode": "content", **traces}}
    client = anthropic.Anthropic(base_url=case.url[:-3], api_key=KEY, max_retries=0, open_telemetry=tracing)

    def wrapped(tool):
        return anthropic.beta_tool(wraps(tool)(lambda **args: as_text(tool(**args))))

    tools = list(map(wrapped, TOOLS.values()))
    asked = {"model": case.model, "max_tokens": 99, "messages": case.messages, "stream": case.stream}
    client.beta.messages.tool_runner(**asked, tools=tools).until_done()


def pydantic_agent(case, output_type=str, **settings):
    from pydantic_ai import Agent, ModelRequest, ModelResponse, TextPart
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    def agent(name, tools):
        model = OpenAIChatModel(name, provider=OpenAIProvider(base_url=case.url, api_key=KEY))
        tracing = Instrumentation(InstrumentationSettings(tracer_provider=case.provider, **settings))
        return Agent(model, tools=tools, output_type=output_type, capabilities=[tracing])

    async def ask_billing() -> str:
        return (await agent("agent", list(TOOLS.values())).run("Settle order A.")).output

    async def run():
        first = agent(case.model, [ask_billing] if case.model == "desk" else list(TOOLS.values()))
        history = [
            ModelRequest.user_text_prompt(each["content"])
            if each["role"] == "user"
            else ModelResponse([TextPart(each["content"])])
            for each in case.earlier
        ]
        if not case.stream:
            return await first.run(QUESTION, message_history=history)
        async with first.run_stream_events(QUESTION, message_history=history) as events:
            return [event async for event in events]

    asyncio.run(run())


def langchain_agent(case):
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime
    from langchain_core.messages import ToolMessage, convert_to_messages
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command

    def agent(name, tools):
        return create_agent(ChatOpenAI(model=name, base_url=case.url, api_key=KEY, max_retries=0), tools)

    def transfer_to_billing(runtime: ToolRuntime) -> Command:
        """Hand over."""
        messages = [*runtime.state["messages"], ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)]
        return Command(goto="billing", update={"messages": messages}, graph=Command.PARENT)

    if case.model == "desk":
        graph = StateGraph(MessagesState).add_node("desk", agent("desk", [transfer_to_billing]))
        first = graph.add_node("billing", agent("agent", list(TOOLS.values()))).add_edge(START, "desk").compile()
    else:
        first = agent(case.model, list(TOOLS.values()))
    state = {"messages": convert_to_messages(case.messages)}
    return list(first.stream(state, stream_mode="messages")) if case.stream else first.invoke(state)


def openai_agents(case, api="chat"):
    import agents
    import openai

    client = openai.AsyncOpenAI(base_url=case.url, api_key=KEY, max_retries=0)
    model = agents.OpenAIChatCompletionsModel if api == "chat" else agents.OpenAIResponsesModel
    tools = list(map(agents.function_tool, TOOLS.values()))
    first = agents.Agent("billing", model=model("agent" if case.model == "desk" else case.model, client), tools=tools)
    if case.model == "desk":
        first = agents.Agent("desk", model=model("desk", client), handoffs=[first])

    async def run():
        if not case.stream:
            return await agents.Runner.run(first, case.messages)
        return [event async for event in agents.Runner.run_streamed(first, case.messages).stream_events()]

    asyncio.run(run())


def openai_agents_on_responses(case):
    openai_agents(case, "responses")


def llama_model(case, name):
    from llama_index.core.llms import LLMMetadata
    from llama_index.llms.openai import OpenAI as Known

    class OpenAI(Known):
        """LlamaIndex looks a model's name up in a list of its own."""

        @property
        def metadata(self):
            return LLMMetadata(is_chat_model=True, is_function_calling_model=True, model_name=name)

        @property
        def _tokenizer(self):
            return None

    return OpenAI(model=name, api_base=case.url, api_key=KEY, max_retries=0)


def llama_agent(case):
    from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
    from llama_index.core.llms import ChatMessage

    def agent(name, model, tools):
        model = llama_model(case, model)
        return FunctionAgent(name=name, description=name, llm=model, tools=tools, streaming=case.stream)

    first = agent("billing", "agent" if case.model == "desk" else case.model, list(TOOLS.values()))
    if case.model == "desk":
        first = AgentWorkflow([agent("desk", "desk", []), first], root_agent="desk")

    async def run():
        await first.run(user_msg=QUESTION, chat_history=[ChatMessage(**each) for each in case.earlier])

    asyncio.run(run())


def llama_rag(case):
    from llama_index.core.postprocessor.types import BaseNodePostprocessor
    from llama_index.core.query_engine import RetrieverQueryEngine
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode

    class Handbook(BaseRetriever):
        def _retrieve(self, query_bundle):
            return [NodeWithScore(node=TextNode(text=text), score=1) for text in PASSAGES]

    class First(BaseNodePostprocessor):
        def _postprocess_nodes(self, nodes, query_bundle=None):
            return nodes[:1]

    options = {"llm": llama_model(case, "rag"), "node_postprocessors": [First()], "streaming": case.stream}
    str(RetrieverQueryEngine.from_args(Handbook(), **options).query("How long do refunds take?"))


def langchain_rag(case, kept=None):
    from langchain_core.documents import Document
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnablePassthrough
    from langchain_openai import ChatOpenAI

    class Handbook(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document(text) for text in PASSAGES]

    prompt = ChatPromptTemplate.from_template("Use {context} to answer: {question}")
    model = ChatOpenAI(model="rag", base_url=case.url, api_key=KEY)
    given = {"context": Handbook() | (lambda found: found[:kept]), "question": RunnablePassthrough()}
    chain, question = given | prompt | model | StrOutputParser(), "How long do refunds take?"
    return list(chain.stream(question)) if case.stream else chain.invoke(question)
