"""Run as a script, since instrumenting patches a process: real libraries trace real agents into NAME.json files."""

import gc
import os
import sys
import traceback
from contextlib import ExitStack, nullcontext
from dataclasses import make_dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from tests.importing import frameworks as made

CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
GENAI = "opentelemetry.instrumentation.openai_v2:OpenAIInstrumentor"
OPENLLMETRY = "opentelemetry.instrumentation.openai:OpenAIInstrumentor"
OPENAI = "openinference.instrumentation.openai:OpenAIInstrumentor"
LANGCHAIN = "openinference.instrumentation.langchain:LangChainInstrumentor"
LLAMA = "openinference.instrumentation.llama_index:LlamaIndexInstrumentor"
AGENTS = "openinference.instrumentation.openai_agents:OpenAIAgentsInstrumentor"

# An agent, and the instrumentations that it runs under.
SETUPS = {
    "genai-openai": (made.openai_loop, GENAI),
    "openinference-openai": (made.openai_loop, OPENAI),
    "openllmetry": (made.openai_loop, OPENLLMETRY),
    "anthropic": (made.anthropic_runner,),
    "pydantic-ai": (made.pydantic_agent,),
    "pydantic-ai-twice": (made.pydantic_agent, GENAI),
    "langchain": (made.langchain_agent, LANGCHAIN),
    "langchain-twice": (made.langchain_agent, LANGCHAIN, OPENAI),
    "agents": (made.openai_agents, AGENTS),
    "agents-responses": (made.openai_agents_on_responses, AGENTS),
    "agents-twice": (made.openai_agents, AGENTS, OPENAI),
    "llama-index": (made.llama_agent, LLAMA),
    "llama-index-twice": (made.llama_agent, LLAMA, OPENAI),
}
CASES = {
    "plain": {},
    "stream": {"stream": True},
    "repeat": {"model": "repeat", "stream": True},
    "handoff": {"model": "desk"},
    "failure": {"model": "breaks"},
    "tool-failure": {"model": "mistaken"},
    "history": {"earlier": made.EARLIER},
}
NO_HANDOFF = made.openai_loop, made.anthropic_runner


def cases_of(setup):
    left_out = {"handoff"} if SETUPS[setup][0] in NO_HANDOFF else set()
    left_out |= {"history", "tool-failure"} if setup.endswith("-twice") else set()
    return [case for case in CASES if case not in left_out]


def trace(url, agent, instrumentations, cases, **options):
    """Write a file for each case. Beside it, NAME.raised has the exception that ended the run."""
    from google.protobuf.json_format import MessageToJson
    from openinference.instrumentation import using_user
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with ExitStack() as stack:
        for each in instrumentations:
            module, _, name = each.partition(":")
            instrumentor = getattr(import_module(module), name)()
            instrumentor.instrument(tracer_provider=provider, **options)
            stack.callback(instrumentor.uninstrument)
        for name, given in cases.items():
            case = made.Case(url, provider, **given)
            # A framework's own span is the root, unless there is a second library's to hold.
            alone = instrumentations in ([LANGCHAIN], [LLAMA], [AGENTS])
            try:
                with using_user("u1"), nullcontext() if alone else case.request():
                    agent(case)
            except Exception:
                Path(f"{name}.raised").write_text(traceback.format_exc())
            Path(f"{name}.json").write_text(MessageToJson(encode_spans(exporter.get_finished_spans())))
            exporter.clear()


def main(url):
    gc.disable()  # Quicker, and no client is closed after its event loop.
    os.environ |= {CAPTURE: "span_only", "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
    from openinference.instrumentation import TraceConfig

    run = partial(trace, url)
    hiding = TraceConfig(hide_inputs=True, hide_outputs=True)
    run(made.langchain_rag, [LANGCHAIN], {"rag": {}})
    run(
        partial(made.langchain_rag, kept=1),
        [LANGCHAIN],
        {"langchain.filtered": {}, "langchain.filtered-stream": {"stream": True}},
    )
    run(made.llama_rag, [LLAMA], {"llama-index.filtered": {}, "llama-index.filtered-stream": {"stream": True}})
    run(made.openai_loop, [OPENAI], {"hidden": {}}, config=hiding)
    run(partial(made.pydantic_agent, include_content=False), [], {"no-content": {}})
    run(partial(made.anthropic_runner, max_content_bytes=300), [], {"truncated": {}})
    typed = partial(made.pydantic_agent, output_type=make_dataclass("Answer", [("days", int)]))
    run(typed, [], {"structured": {"model": "typed"}})
    # OpenLLMetry comes last, so that no patch which it leaves can reach another's traces.
    for setup, (agent, *instrumentations) in sorted(SETUPS.items(), key=lambda each: OPENLLMETRY in each[1]):
        run(agent, instrumentations, {f"{setup}.{case}": CASES[case] for case in cases_of(setup)})


if __name__ == "__main__":
    main(sys.argv[1])
