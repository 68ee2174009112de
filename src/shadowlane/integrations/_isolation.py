"""What keeps a candidate apart from production, whatever the framework."""

import asyncio
import secrets
import sys
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from shadowlane.errors import ShadowlaneError
from shadowlane.integrations._private_api import http_client_of, without_instrumentation

# Fields of a request that read or change state at the provider, or run tools there. A stored prompt can hold tools.
AT_THE_PROVIDER = frozenset(
    {"conversation", "previous_response_id", "prompt", "background", "container", "mcp_servers", "web_search_options"}
)

_primary_loops: weakref.WeakKeyDictionary[Any, weakref.ref[Any]] = weakref.WeakKeyDictionary()  # By client.


def check_loop(client: object, *, is_primary: bool) -> None:
    """Call it before each request of an async OpenAI or Anthropic client, whose connections belong to one loop."""
    if (http := http_client_of(client)) is None:
        return
    loop = asyncio.get_running_loop()
    for each in (client, http):  # Two clients can share an HTTP client, and Pydantic AI can give one a new one.
        if is_primary:
            _primary_loops[each] = weakref.ref(loop)
        elif (primary_loop := _primary_loops.get(each)) and primary_loop() is not loop:
            raise ShadowlaneError(
                "A candidate cannot have the primary's HTTP client: it runs on another event loop, and their shared "
                "connections would break the primary. Give its model a client of its own, or use a sandbox."
            )


@contextmanager
def untraced() -> Iterator[None]:
    """Suppress OpenTelemetry spans. Some instrumentation heeds a key, and the rest a parent that was not sampled."""
    if "opentelemetry.trace" not in sys.modules:
        yield
        return
    from opentelemetry import context, trace

    parent = trace.NonRecordingSpan(trace.SpanContext(secrets.randbits(128), secrets.randbits(64), is_remote=False))
    token = context.attach(trace.set_span_in_context(parent, without_instrumentation()))
    try:
        yield
    finally:
        context.detach(token)
