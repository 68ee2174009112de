"""Where a library departs from the two conventions, and what its attributes mean in them."""

import re
from typing import Any

from shadowlane.importing.traces.activity import Kind
from shadowlane.importing.traces.attributes import decoded, first, indexed
from shadowlane.llm.wire.endings import field, status_of
from shadowlane.llm.wire.message import Result, result_content

_PRIVATE_METHOD = re.compile(r"\w+\._[a-z]\w*")
_OF_A_CALL = "llm.input_messages", "llm.output_messages", "llm.prompts", "llm.token_count", "gen_ai."
_HANDOFF = re.compile(r"handoff(?: to .*)?")
# Google's ADK sums up parallel calls in one more span, and LangChain reports a reply that it could not parse.
_NO_TOOLS = "(merged tools)", "_Exception"
_BLOCK = re.compile(r"(?:input_|output_)?(?:text|image|image_url|audio|file|document)|tool_(?:use|result)|.*thinking")


def is_bookkeeping(kind: Kind, span_name: str, attrs: dict[str, Any]) -> bool:
    """Whether a span that is labelled as a call is only a framework's note of its own work.

    A span that merely lacks content is not one, since to pass over a real call could hide a write.
    """
    if kind == "model":  # LlamaIndex labels each method of a model's class, such as the one that prepares a request.
        return bool(_PRIVATE_METHOD.fullmatch(span_name)) and not any(key.startswith(_OF_A_CALL) for key in attrs)
    name = first(attrs, "gen_ai.tool.name", "tool.name")
    # A handoff's span repeats the call by which the model asked for it.
    return kind == "tool" and (name in _NO_TOOLS or (not name and bool(_HANDOFF.fullmatch(span_name))))


def translated(attrs: dict[str, Any], scope: str) -> dict[str, Any]:
    """The attributes, with the conventions' own added for what a library wrote in another form."""
    added = _openllmetry_model(attrs) | _openllmetry_tool(attrs) | _raw_response(attrs)
    if "anthropic.tool_result.content" in attrs:
        added["gen_ai.tool.call.result"] = decoded(attrs["anthropic.tool_result.content"])
    if scope.endswith("llama_index") and "tool.name" in attrs:
        added["gen_ai.tool.call.arguments"] = _keywords(attrs.get("input.value"))
    return attrs | {key: value for key, value in added.items() if value is not None}


def unwrapped(result: Result) -> Result:
    """What a tool returned, without the object that its framework put around it."""
    match decoded(result.content):
        case {"goto": _, "update": {"messages": [*_, {"type": "tool"} as message]}}:  # LangGraph's Command.
            return unwrapped(result._replace(content=message))
        case {"type": "tool", "data": {"content": content, "tool_call_id": call_id} as data} | {
            "lc": 1,
            "kwargs": {"content": content, "tool_call_id": call_id} as data,
        }:  # LangChain's ToolMessage.
            return Result(call_id, content, data.get("status") == "error")
        case {"blocks": list(blocks), "tool_name": _, "raw_output": raw, "is_error": failed}:  # LlamaIndex's.
            texts = [field(block, "text") for block in blocks]
            text = "\n".join(texts) if all(isinstance(each, str) for each in texts) else None
            return Result(result.id, raw if text == str(raw) else text, failed is True)
    return result


def _keywords(value: Any) -> Any:
    """The arguments of a tool that was traced as a function of `*args` and `**kwargs`."""
    match data := decoded(value):
        case {"kwargs": dict(given)} if data.keys() <= {"args", "kwargs"} and not data.get("args"):
            return {key: each for key, each in given.items() if not str(each).startswith("<workflows.context.")}
    return value


def _openllmetry_model(attrs: dict[str, Any]) -> dict[str, Any]:
    """From `gen_ai.prompt.N.*` and `gen_ai.completion.N.*`. An embedding's span has the first too, with no role."""
    prompts, completions = list(indexed(attrs, "gen_ai.prompt")), list(indexed(attrs, "gen_ai.completion"))
    is_chat = attrs.get("llm.request.type") in ("chat", "completion")
    if not (is_chat or completions or any("role" in each for each in prompts)):
        return {}
    replies = [_message(each) | {"role": "assistant"} for each in completions if each.get("role") != "thinking"]
    if completions and "anthropic" in str(first(attrs, "gen_ai.system", "gen_ai.provider.name")).lower():
        # These are the blocks of one reply. With another provider they are alternatives.
        ending = next((each["finish_reason"] for each in completions if "finish_reason" in each), None)
        replies = [{"parts": [part for each in replies for part in each["parts"]], "finish_reason": ending}]
    found = {"gen_ai.input.messages": list(map(_message, prompts)), "gen_ai.output.messages": replies}
    kind = {} if attrs.get("gen_ai.operation.name") == "invoke_agent" else {"gen_ai.operation.name": "chat"}
    return kind | {key: value for key, value in found.items() if value and key not in attrs}


def _message(flat: dict[str, Any]) -> dict[str, Any]:
    content, role = first(flat, "content", "user"), flat.get("role")
    parts: list[dict[str, Any]]
    if role in ("tool", "function"):
        parts = [{"type": "tool_call_response", "id": flat.get("tool_call_id"), "response": content}]
    elif isinstance(blocks := decoded(content), list) and blocks and all(map(_is_block, blocks)):
        parts = list(map(_part, blocks))
    else:
        parts = [{"type": "text", "content": content}]
    calls = list(indexed(flat, "tool_calls"))
    if not calls and "function_call.name" in flat:
        calls = [{key: flat.get(f"function_call.{key}") for key in ("name", "arguments")}]
    for call in calls:
        named = {key: first(call, key, f"function.{key}") for key in ("id", "name", "arguments")}
        parts.append({"type": "tool_call"} | named)
    if "refusal" in flat:
        parts.append({"type": "refusal", "content": flat["refusal"]})
    return {"role": role, "parts": parts, "finish_reason": flat.get("finish_reason")}


def _is_block(data: Any) -> bool:
    """A message's text may itself be a JSON array, so only the providers' types of content count."""
    return isinstance(data, dict) and bool(_BLOCK.fullmatch(str(data.get("type"))))


def _part(block: dict[str, Any]) -> dict[str, Any]:
    """A provider's block of content, or an item of a reply of Responses, as a GenAI part."""
    match block.get("type"):
        case "text" | "input_text" | "output_text":
            return {"type": "text", "content": block.get("text")}
        case "tool_use" | "function_call":
            call = {"id": first(block, "call_id", "id"), "arguments": first(block, "input", "arguments")}
            return {"type": "tool_call", "name": block.get("name")} | call
        case "tool_result":
            content = result_content(block.get("content"))
            return {"type": "tool_call_response", "id": block.get("tool_use_id"), "response": content}
    return {"type": str(block.get("type")), "content": block.get("refusal")}


def _openllmetry_tool(attrs: dict[str, Any]) -> dict[str, Any]:
    if attrs.get("traceloop.span.kind") != "tool":
        return {}
    arguments = _keywords(first(attrs, "traceloop.entity.input", "gen_ai.tool.call.arguments"))
    result = first(attrs, "traceloop.entity.output", "gen_ai.tool.call.result")
    match decoded(arguments):  # Under LangChain, both come with the other arguments of its callback.
        case {"input_str": text, "kwargs": _} as given:
            arguments, result = (
                text if given.get("inputs") is None else given["inputs"],
                field(decoded(result), "output"),
            )
    name = first(attrs, "gen_ai.tool.name", "traceloop.entity.name")
    found = {"operation.name": "execute_tool", "tool.name": name}
    found |= {"tool.call.arguments": arguments, "tool.call.result": result}
    return {f"gen_ai.{key}": value for key, value in found.items()}


def _raw_response(attrs: dict[str, Any]) -> dict[str, Any]:
    """Of a stream of Chat Completions, the OpenAI Agents SDK's span has the reply only as a body of Responses."""
    if attrs.get("openinference.span.kind") != "LLM" or any(indexed(attrs, "llm.output_messages")):
        return {}
    match decoded(attrs.get("output.value")):
        case [{"object": "response", "output": list(items)} as body]:
            held = [field(item, "content") if field(item, "type") == "message" else [item] for item in items]
            parts = [
                _part(each) for blocks in held if isinstance(blocks, list) for each in blocks if isinstance(each, dict)
            ]
            return {"gen_ai.output.messages": [{"parts": parts, "finish_reason": status_of(body)}]}
    return {}
