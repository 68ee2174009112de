"""What both sides do in one run of one agent: follow its turns, and record its model calls."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pydantic_ai import (
    Agent,
    AgentRunResult,
    CallToolsNode,
    ModelResponse,
    ModelRetry,
    RunContext,
    Tool,
    ToolApproved,
    ToolCallPart,
    ToolFailed,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.models import ModelRequestContext

from shadowlane.actions.toolbox import Answer, Toolbox
from shadowlane.integrations._isolation import check_loop
from shadowlane.integrations._sides import contained
from shadowlane.llm.instrument import instrument
from shadowlane.llm.prices import load_list_prices
from shadowlane.llm.reported import ReportedCall
from shadowlane.llm.wire.endings import failure_of, token_limit
from shadowlane.llm.wire.reasoning import answer_in
from shadowlane.llm.wire.usage import spent_in
from shadowlane.record import Error
from shadowlane.recording.recorder import Spent, current

load_list_prices()  # Or `instrument` would, inside the first sampled request.


class Delegate(Tool[Any]):
    """A tool that asks another agent."""

    agent: Agent[Any, Any]


class Side(AbstractCapability[Any]):
    """One run of one agent, by the primary or by a candidate."""

    is_primary = False

    def __init__(self, toolbox: Toolbox) -> None:
        super().__init__()
        self.toolbox = toolbox
        self.output_tools: set[str] = set()
        self._asked = ReportedCall()

    @abstractmethod
    def tools(self) -> list[Tool[Any]]:
        """What `build` is given."""

    @abstractmethod
    def another(self) -> "Side":
        """A side for another agent of the same request."""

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
        with contained(is_primary=self.is_primary):
            for client in clients_in(request_context.model):
                check_loop(client, is_primary=self.is_primary)
        with contained():
            self.output_tools = {each.name for each in request_context.model_request_parameters.output_tools}
            self._asked = ReportedCall(limit=token_limit(request_context.model_settings))
            for client in clients_in(request_context.model) if current.get() else ():
                with suppress(TypeError):
                    instrument(client)
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        with contained():
            # A fallback that rejects a response has paid for it.
            attempts: list[Any] = [*(response.failed_attempts or ()), response] if current.get() else []
            for each in attempts:
                if each.usage is not None:
                    models = models_in(request_context.model)
                    asked = [model.model_name for model in models if model.system == each.provider_name]
                    spent = _spent(each, asked[0] if len(asked) == 1 else None)
                    self._asked.finish(spent, [spent.model, *asked], _failure(each, self._asked.limit))
        return response


def _failure(attempt: Any, limit: int | None) -> Error | None:
    if not isinstance(attempt, ModelResponse):  # A fallback went on to another model.
        return None
    empty = not answer_in(attempt.text or "").strip() and all(
        part.part_kind in ("text", "thinking") for part in attempt.parts
    )
    return failure_of(attempt.finish_reason, empty=empty, limit=limit)


def _spent(attempt: Any, asked: str | None) -> Spent:
    """The framework's own `cost` is left aside, since it may be the standard price of a tier that has none."""
    usage, name = attempt.usage, attempt.model_name or "unknown"
    if usage.unmeasured_requests:
        return Spent(name, None, None)
    said = getattr(attempt, "provider_details", None) or {}
    stated = {"cost": said.get("cost"), "is_byok": said.get("is_byok"), "cost_details": said}
    counts = {"cache_read_tokens": 0, "output_tokens": 0} | vars(usage) | stated
    return spent_in(said | {"usage": counts}, name, asked, getattr(attempt, "provider_url", None))


def models_in(model: Any) -> Iterator[Any]:
    """The model, and those that it wraps or falls back to."""
    yield model
    held = getattr(model, "__dict__", {})
    for inner in [held["wrapped"]] if "wrapped" in held else held.get("models", ()):
        yield from models_in(inner)


def clients_in(model: Any) -> Iterator[Any]:
    """The model's clients of the OpenAI and Anthropic SDKs."""
    for each in models_in(model):
        client = getattr(each, "client", None)
        if any(kind.__module__.partition(".")[0] in ("openai", "anthropic") for kind in type(client).__mro__):
            yield client


def calls_of(node: CallToolsNode[Any, Any]) -> list[ToolCallPart]:
    """When a run resumes, only the calls that were approved are still to be made."""
    if (results := node.tool_call_results) is None:
        return node.model_response.tool_calls
    calls = []
    for call in node.model_response.tool_calls:
        if isinstance(approval := results.get(call.tool_call_id), ToolApproved):
            args = approval.override_args
            calls.append(call if args is None else ToolCallPart(call.tool_name, args, call.tool_call_id))
    return calls


def side_of(ctx: RunContext[Any]) -> Side | None:
    found: list[Any] = []
    if ctx.root_capability is not None:
        ctx.root_capability.apply(found.append)
    return next((each for each in found if isinstance(each, Side)), None)


def told_to_model(answer: Answer) -> Exception:
    """Bad arguments use up a retry, as the framework's own validation does. Any other refusal is final."""
    return (ModelRetry if answer.refusal == "invalid" else ToolFailed)(str(answer.error))
