"""A LangChain tool, as the function and the definition that `Tools` registers."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from langchain_core.tools import BaseTool, Tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_core.utils.pydantic import get_fields
from pydantic import BaseModel, create_model

from shadowlane.integrations.langchain._private_api import injected_arguments
from shadowlane.recording.snapshot import snapshot

# The framework's own call, with what it injected, on its way past the toolbox.
current_call: ContextVar[tuple[BaseTool, Callable[[], Any]] | None] = ContextVar(
    "shadowlane_langchain_call", default=None
)


class RegisteredTool:
    """A LangChain tool as a function. Inside an agent, it makes the call that LangChain has prepared."""

    def __init__(self, tool: BaseTool) -> None:
        self.tool, self.__doc__ = tool, ""

    def __call__(self, /, **keywords: Any) -> Any:
        if (pending := current_call.get()) and pending[0] is self.tool:
            current_call.set(None)
            return pending[1]()
        only_async = getattr(self.tool, "func", True) is None
        return self.tool.ainvoke(keywords) if only_async else self.tool.invoke(keywords)


def unpacked(tool: object) -> tuple[Callable[..., Any], dict[str, Any]]:
    if not isinstance(tool, BaseTool):
        raise TypeError(f"A {type(tool).__name__} is not a tool. Register what its `as_tool()` returns.")
    definition = convert_to_openai_tool(tool).get("function")
    if definition is None:
        raise TypeError(f"Cannot register the tool {tool.name!r}: it takes free text. Make it a function tool.")
    single_input = isinstance(tool, Tool) and not tool.args_schema
    models: list[Any] = []
    injected = injected_arguments(tool)
    if not single_input and not isinstance(tool.args_schema, dict):
        models = [tool.get_input_schema(), tool.tool_call_schema]
        injected |= get_fields(models[0]).keys() - get_fields(models[1]).keys()
        if (absent := injected & get_fields(models[0]).keys()) and issubclass(models[0], BaseModel):
            optional: dict[str, Any] = dict.fromkeys(absent, (Any, None))
            models[0] = create_model(models[0].__name__, __base__=models[0], **optional)
    native = {
        "return_direct": tool.return_direct,
        "extras": snapshot(tool.extras)[0],
        "has_artifact": tool.response_format == "content_and_artifact",
        "single_input": single_input,
        "injected": sorted(injected),
        "first": next(iter(definition["parameters"].get("properties", ())), "input"),
    }

    def check(args: dict[str, Any]) -> dict[str, Any]:
        """Validate as leniently as LangChain, so that the policy sees the values that the tool will."""
        for model in models:
            try:
                valid = getattr(model, "model_validate", None) or model.parse_obj
                converted = dict(valid(dict(args)))
            except Exception:
                if model is models[-1]:  # The first has the validators, which may need injected arguments.
                    raise
            else:
                return {name: converted.get(name, value) for name, value in args.items()}
        return args

    parameters = definition["parameters"]
    more = {"parameters": parameters | {"type": "object"}, "check": check, "native": {"langchain": native}}
    return RegisteredTool(tool), definition | more
