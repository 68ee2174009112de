"""What both sides do in one run of one agent: follow its turns, and record its model calls."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic_ai import Agent, AgentRunResult, ModelResponse, ModelRetry, RequestUsage, RunContext, Tool, ToolFailed
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext

from shadowlane.actions.toolbox import Denied, Toolbox
from shadowlane.models.instrument import instrument
from shadowlane.recording.messages import Messages
from shadowlane.recording.recorder import Spent, current, spend

INVALID = "was not run. Its arguments are invalid:"

messages = Messages()


class Delegate(Tool[Any]):
    agent: Agent[Any, Any]


class Side(AbstractCapability[Any]):
    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__()
        self.toolbox = toolbox
        self.output_tools: set[str] = set()
        self._instrumented: set[str] = set()
        self._exchanges = 0

    def tools(self) -> list[Tool[Any]]:
        raise NotImplementedError

    def taken(self, ctx: RunContext[Any]) -> None:
        """One of our tools has begun this call."""

    async def run(self, agent: Agent[Any, Any], prompt: Any, options: dict[str, Any]) -> AgentRunResult[Any]:
        # Left to itself, the framework would name the agent after our variable.
        options = options | {"infer_name": False, "capabilities": [*(options.get("capabilities") or ()), self]}
        result: AgentRunResult[Any] = await agent.run(prompt, **options)
        return result

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        with harmless():
            self.output_tools = {each.name for each in request_context.model_request_parameters.output_tools}
            if recorder := current.get():
                self._exchanges = len(recorder.exchanges)
                for model in models_in(request_context.model):
                    client = getattr(model, "client", None)
                    if any(
                        kind.__module__.partition(".")[0] in ("openai", "anthropic") for kind in type(client).__mro__
                    ):
                        with suppress(TypeError):
                            instrument(client)
                            self._instrumented.add(model.system)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        with harmless():
            if recorder := current.get():
                on_the_wire = self._instrumented if len(recorder.exchanges) > self._exchanges else ()
                # A fallback that rejects a response has paid for it.
                attempts: list[Any] = [*(response.failed_attempts or ()), response]
                for each in attempts:
                    if each.usage is not None and each.provider_name not in on_the_wire:
                        spend(_spent(each.usage, each.model_name or "unknown", getattr(each, "provider_url", None)))
        return response


def _spent(usage: RequestUsage, name: str, url: str | None) -> Spent:
    if usage.unmeasured_requests or not (usage.input_tokens or usage.output_tokens):  # Its unknown is a zero.
        return Spent(name, None, None)
    cached = usage.cache_read_tokens, usage.cache_write_tokens
    return Spent(name, usage.input_tokens, usage.output_tokens, None, *cached, url=url)


def models_in(model: Any) -> Iterator[Any]:
    """The model, and those that it wraps or falls back to."""
    yield model
    held = getattr(model, "__dict__", {})
    for inner in [held["wrapped"]] if "wrapped" in held else held.get("models", ()):
        yield from models_in(inner)


def side_of(ctx: RunContext[Any]) -> Side | None:
    found: list[Any] = []
    if ctx.root_capability is not None:
        ctx.root_capability.apply(found.append)
    return next((each for each in found if isinstance(each, Side)), None)


def told_to_model(denied: Denied) -> Exception:
    """Bad arguments use up a retry, as the framework's own validation does. A refusal is final."""
    return ModelRetry(str(denied)) if INVALID in str(denied) else ToolFailed(str(denied))


@contextmanager
def harmless() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        messages.bug(error)
