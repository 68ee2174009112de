"""Run as a script, since instrumenting patches a process: real libraries trace real agents into NAME.json files."""

import json
import os
import sys
from contextlib import contextmanager, suppress
from dataclasses import make_dataclass
from pathlib import Path

KEY = "sk-never-stored"
QUESTION = "Refund order A."
PASSAGES = ["Refunds take 30 days.", "Shipping is free."]
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def lookup(order: str) -> dict:
    """Look an order up."""
    return {"order": order, "total": 5}


def stock(item: str) -> str:
    """Count an item."""
    return "7"


def refund(order: str, amount: int) -> str:
    """Refund an order."""
    return "refunded"


TOOLS = {tool.__name__: tool for tool in (lookup, stock, refund)}


@contextmanager
def traced(name, instrumentor=None):
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    if instrumentor:
        instrumentor.instrument(tracer_provider=provider)
    yield provider
    if instrumentor:
        instrumentor.uninstrument()
    Path(f"{name}.json").write_text(MessageToJson(encode_spans(exporter.get_finished_spans())))


def own_loop(provider, url, model="agent"):
    import openai

    client = openai.OpenAI(base_url=url, api_key=KEY, max_retries=0)
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]
    with provider.get_tracer("app").start_as_current_span("POST /ask", attributes={"user.id": "u1"}):
        while True:
            reply = client.chat.completions.create(model=model, messages=messages, extra_headers={"x-key": KEY})
            messages.append((said := reply.choices[0].message).model_dump(exclude_none=True))
            if not said.tool_calls:
                return
            for call in said.tool_calls:
                result = TOOLS[call.function.name](**json.loads(call.function.arguments))
                content = result if isinstance(result, str) else json.dumps(result)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": content})


def pydantic_agent(provider, url, model="agent", output_type=str, **settings):
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import Instrumentation
    from pydantic_ai.models.instrumented import InstrumentationSettings
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(model, provider=OpenAIProvider(base_url=url, api_key=KEY))
    tracing = Instrumentation(InstrumentationSettings(tracer_provider=provider, **settings))
    with provider.get_tracer("app").start_as_current_span("POST /ask", attributes={"user.id": "u1"}):
        Agent(model, tools=list(TOOLS.values()), output_type=output_type, capabilities=[tracing]).run_sync(QUESTION)


def langchain_agent(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from openinference.instrumentation import using_user

    with using_user("u1"):
        agent = create_agent(ChatOpenAI(model="agent", base_url=url, api_key=KEY), list(TOOLS.values()))
        agent.invoke({"messages": [("user", QUESTION)]})


def langchain_rag(url):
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
    model = ChatOpenAI(model="rag", base_url=url, api_key=KEY)
    chain = {"context": Handbook(), "question": RunnablePassthrough()} | prompt | model | StrOutputParser()
    chain.invoke("How long do refunds take?")


def main(url):
    os.environ |= {CAPTURE: "span_only", "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
    from openinference.instrumentation import TraceConfig
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor as OpenInference
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor as GenAI

    with traced("pydantic-ai") as provider:
        pydantic_agent(provider, url)
    with traced("no-content") as provider:
        pydantic_agent(provider, url, include_content=False)
    for name, instrumentor in {"genai-openai": GenAI(), "openinference-openai": OpenInference()}.items():
        with traced(name, instrumentor) as provider:
            own_loop(provider, url)
        with traced(f"{name}-failed", instrumentor) as provider, suppress(Exception):
            own_loop(provider, url, "missing")
    with traced("langchain", LangChainInstrumentor()):
        langchain_agent(url)
    with traced("rag", LangChainInstrumentor()):
        langchain_rag(url)
    with traced("nested", GenAI()) as provider:
        pydantic_agent(provider, url)
    with traced("structured") as provider:
        pydantic_agent(provider, url, "typed", make_dataclass("Answer", [("days", int)]))
    with traced("side-by-side", LangChainInstrumentor()) as provider:
        OpenInference().instrument(tracer_provider=provider)
        with provider.get_tracer("app").start_as_current_span("POST /ask"):
            langchain_agent(url)
        OpenInference().uninstrument()
    with traced("hidden") as provider:
        hiding = TraceConfig(hide_inputs=True, hide_outputs=True)
        OpenInference().instrument(tracer_provider=provider, config=hiding)
        own_loop(provider, url)


if __name__ == "__main__":
    main(sys.argv[1])
