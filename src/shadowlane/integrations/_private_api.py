"""The private names of the providers' SDKs and of OpenTelemetry that the agent integrations use."""

from typing import Any


def http_client_of(sdk_client: object) -> object:
    return getattr(sdk_client, "_client", None)


def without_instrumentation() -> Any:
    """The current OpenTelemetry context, with the key that asks instrumentation to make no spans."""
    from opentelemetry import context

    return context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True)
