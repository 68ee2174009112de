"""What the integration knows of LlamaIndex's internals. Check it against each new release."""

from inspect import currentframe

from llama_index.core.llms import callbacks


def stream_being_read() -> str | None:
    """The span of the stream that is being read. That span has ended by then, so only the stack can tell."""
    frame = currentframe()
    while frame:
        if frame.f_globals is vars(callbacks) and "span_id" in frame.f_code.co_freevars:
            span: str | None = frame.f_locals["span_id"]
            return span
        frame = frame.f_back
    return None
