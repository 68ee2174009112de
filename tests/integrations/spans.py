"""Real third-party instrumentation of the OpenAI SDK, which every framework here calls."""

from contextlib import contextmanager


@contextmanager
def openai_spans():
    """Gives a function that returns the names of the spans since it was last called."""
    from openinference.instrumentation.openai import OpenAIInstrumentor
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    tracing, exporter = TracerProvider(), InMemorySpanExporter()
    tracing.add_span_processor(export.SimpleSpanProcessor(exporter))

    def taken():
        names = [span.name for span in exporter.get_finished_spans()]
        exporter.clear()
        return names

    taken.span = lambda name: tracing.get_tracer("application").start_span(name).end()
    OpenAIInstrumentor().instrument(tracer_provider=tracing)
    try:
        yield taken
    finally:
        OpenAIInstrumentor().uninstrument()
