"""Requests of Anthropic's Messages, read and written."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from shadowlane.actions.arguments import parse_arguments
from shadowlane.llm.wire.streams import Json
from shadowlane.llm.wire.translation import media
from shadowlane.llm.wire.translation.question import (
    FINAL_ASSISTANT,
    SYSTEM_ROLES,
    Call,
    Format,
    Media,
    Part,
    Question,
    Tool,
    Turn,
    UntranslatableError,
    joined,
    listed,
    mapping,
    one_of,
    optional,
    present,
    sampling,
    typed,
    whole,
)
from shadowlane.llm.wire.translation.schemas import UnenforceableError, complexity, for_anthropic

# A limit is required. These are for a request that has none, and the second leaves room to think.
DEFAULT_LIMIT, DEFAULT_THINKING_LIMIT = 16_384, 32_000

_SETTINGS = frozenset(("model", "temperature", "top_p", "top_k"))
_FIELDS = _SETTINGS | {
    *("messages", "system", "max_tokens", "stop_sequences", "tools", "tool_choice"),
    *("thinking", "output_config", "output_format"),
}
_MESSAGE = frozenset(("role", "content"))
_BLOCK = frozenset(
    ("type", "text", "source", "title", "context", "content", "id", "name", "input", "tool_use_id", "is_error")
)
_TOOL = frozenset(("type", "name", "description", "input_schema", "strict"))
_CHOICES = {"auto": "auto", "none": "none", "any": "required", "tool": "required"}
_LOW_BUDGET, _HIGH_BUDGET = 4_096, 16_384
_MOST_STRICT_TOOLS, _MOST_OPTIONAL, _MOST_UNIONS = 20, 24, 16  # In all the enforced schemas of a request.
_PARAMETER = re.compile(r"[a-zA-Z0-9_.-]{1,64}")
_JSON_ONLY = "Reply with one JSON object and nothing else, without a code fence."


def read(request: Json) -> Question:
    question = Question("anthropic", settings=sampling(request))
    question.lose_others(request, _FIELDS)
    if system := request.get("system"):
        question.say("system", _read_content(question, system))
    for message in typed(request["messages"], list):
        _read_message(question, message)
    if _ends_with_assistant(question.turns):
        raise UntranslatableError(FINAL_ASSISTANT)
    for tool in listed(request.get("tools")):
        question.lose_others(tool, _TOOL, "tools.")
        name, description = typed(tool["name"], str), optional(tool.get("description"), str)
        question.tools.append(Tool(name, description, typed(tool["input_schema"], dict), tool.get("strict") is True))
    if choice := mapping(request.get("tool_choice")):
        question.choice = _CHOICES[choice["type"]]
        question.forced = typed(choice["name"], str) if choice["type"] == "tool" else None
        question.parallel = False if choice.get("disable_parallel_tool_use") else None
    config = mapping(request.get("output_config"))
    question.lose_others(config, {"effort", "format"}, "output_config.")
    if wanted := config.get("format") or request.get("output_format"):
        question.format = Format(typed(wanted["schema"], dict), strict=True)
    question.effort = _read_effort(question, mapping(request.get("thinking")), config.get("effort"))
    question.limit = whole(request.get("max_tokens"))
    question.stop = [each for each in listed(request.get("stop_sequences")) if typed(each, str)]
    return question


def write(question: Question) -> Json:
    removed, effort = question.removed, question.effort
    thinks = effort not in (None, "none")
    if effort == "minimal":
        removed.add("reasoning_effort")
        effort = "low"
    if question.verbosity not in (None, "medium"):
        removed.add("verbosity")
    stop = [each for each in question.stop if not each.isspace()]  # It refuses those.
    if stop != question.stop:
        removed.add("stop")
    system, messages = _conversation(question)
    schema = _response_schema(question, system)
    config = present(effort=effort if thinks else None, format=schema and {"type": "json_schema", "schema": schema})
    return _settings(question, thinks) | present(
        max_tokens=question.limit or (DEFAULT_THINKING_LIMIT if thinks else DEFAULT_LIMIT),
        system=_shortest([{"type": "text", "text": text} for text in system]) or None,
        messages=messages,
        tools=_tools(question, schema) or None,
        tool_choice=_choice(question),
        stop_sequences=stop or None,
        thinking=effort and {"type": "adaptive" if thinks else "disabled"},
        output_config=config or None,
    )


def _ends_with_assistant(turns: list[Turn]) -> bool:
    return bool(turns) and turns[-1].role == "assistant" and not turns[-1].calls


def _read_message(question: Question, message: Json) -> None:
    question.lose_others(message, _MESSAGE, "message.")
    role, content = message["role"], message["content"]
    if isinstance(content, str):
        question.say(role, [content])
        return
    parts: list[Part] = []
    for block in typed(content, list):
        if block["type"] not in ("tool_use", "tool_result"):
            parts += _read_block(question, block)
            continue
        question.lose_others(block, _BLOCK, "content.")
        if block["type"] == "tool_result":
            result = _read_content(question, block.get("content"))
            question.answer(typed(block["tool_use_id"], str), result, failed=block.get("is_error") is True)
        else:
            one_of(role, "assistant")
            question.say(role, _sentences(parts))
            parts = []
            question.call(Call(typed(block["id"], str), typed(block["name"], str), mapping(block.get("input"))))
    if parts:
        question.say(role, _sentences(parts) if role == "assistant" else parts)


def _sentences(parts: list[Any]) -> list[Part]:
    """Citations split a reply in the middle of a sentence."""
    return ["".join(parts)]


def _read_content(question: Question, content: Any) -> list[Part]:
    if isinstance(content, str):
        return [content]
    return [part for block in listed(content) for part in _read_block(question, block)]


def _read_block(question: Question, block: Json) -> list[Part]:
    question.lose_others(block, _BLOCK, "content.")
    source, title, context = block.get("source"), optional(block.get("title"), str), block.get("context")
    match block["type"], source:
        case "text", _:
            return [typed(block["text"], str)]
        case "image", {"type": "base64", "data": str(data)}:
            return [media.image(block["source"].get("media_type"), data)]
        case "document", {"type": "base64", "data": str(data)}:
            return [*([typed(context, str)] if context else []), Media(media.PDF, data, title)]
        case "document", {"type": "text", "data": content} | {"type": "content", "content": content}:
            parts = _read_content(question, content)
            text = media.as_text(question, "document", joined(parts), title=title, context=context)
            return [text, *(part for part in parts if isinstance(part, Media))]
        case "search_result", _:
            text = joined(_read_content(question, block["content"]))
            return [media.as_text(question, "search_result", text, source=source, title=title)]
    raise UntranslatableError("content of an unknown type")


def _read_effort(question: Question, thinking: Json, given: Any) -> str | None:
    question.lose_others(thinking, {"type", "budget_tokens"}, "thinking.")
    effort = one_of(given, "low", "medium", "high", "xhigh", "max")
    match one_of(thinking.get("type"), "enabled", "adaptive", "disabled", "between_tools"):
        case "enabled":
            question.removed.add("thinking.budget_tokens")
            budget = thinking["budget_tokens"]
            return effort or ("low" if budget < _LOW_BUDGET else "medium" if budget < _HIGH_BUDGET else "high")
        case "adaptive" if not effort:
            question.removed.add("thinking")
            return "medium"
        case "disabled" | "between_tools":
            if effort:
                question.removed.add("output_config.effort")
            return "none"
    return effort


def _settings(question: Question, thinks: bool) -> Json:
    """Its temperature ends at 1, models refuse that together with `top_p`, and none takes either while it thinks."""
    settings = question.kept_settings(_SETTINGS)
    if settings.get("temperature", 0) > 1:
        question.removed.add("temperature")
        settings["temperature"] = 1
    refused = ["temperature", "top_p", "top_k"] if thinks else []
    if "temperature" in settings and "top_p" in settings:
        refused.append("temperature" if settings["temperature"] == 1 else "top_p")
    for name in refused:
        if name in settings and (settings.pop(name) != 1 or name == "top_k"):
            question.removed.add(name)
    return settings


def _conversation(question: Question) -> tuple[list[str], list[Json]]:
    """The system prompts, and messages whose roles alternate."""
    leading = question.opening()
    if len(leading) == len(question.turns):  # It needs a message.
        question.removed.add("system.role")
        question.turns[-1] = leading.pop()._replace(role="user")
    system = [block["text"] for turn in leading for block in _blocks(question, turn.parts)]
    messages: list[Json] = []

    def add(role: str, blocks: list[Json]) -> None:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += blocks
        elif blocks:
            messages.append({"role": role, "content": blocks})

    for role, parts, calls in question.turns[len(leading) :]:
        blocks = _blocks(question, parts) if not calls or any(parts) else []
        if role in SYSTEM_ROLES and blocks:
            # Some models refuse a system message here, and some ignore it. At the top it would lose its place in time.
            question.removed.add("system.role")
            blocks = [{"type": "text", "text": f"<system>\n{joined(parts)}\n</system>"}]
        add("assistant" if role == "assistant" else "user", blocks + [_use(call) for call in calls])
        if calls:
            add("user", [_result(question, call) for call in calls])
    if not messages:
        raise UntranslatableError("an empty message")
    if messages[-1]["role"] == "assistant":
        raise UntranslatableError(FINAL_ASSISTANT if _ends_with_assistant(question.turns) else "an empty message")
    for message in messages:
        message["content"] = _shortest(message["content"])
    return system, messages


def _blocks(question: Question, parts: list[Part]) -> list[Json]:
    blocks: list[Json] = []
    for part in parts:
        if isinstance(part, Media):
            if part.detail:
                question.removed.add("content.detail")
            source = {"type": "base64", "media_type": part.media_type, "data": part.data}
            kind = "document" if part.media_type == media.PDF else "image"
            blocks.append(present(type=kind, source=source, title=part.name or None))
        elif part and not part.isspace():
            blocks.append({"type": "text", "text": part})
        else:
            question.removed.add("empty_text")
    return blocks


def _shortest(blocks: list[Json]) -> str | list[Json]:
    return blocks[0]["text"] if len(blocks) == 1 and blocks[0]["type"] == "text" else blocks


def _use(call: Call) -> Json:
    arguments = parse_arguments(call.arguments) if isinstance(call.arguments, str) else call.arguments
    if arguments is None:
        raise UntranslatableError("a tool call whose arguments are not a JSON object")
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _result(question: Question, call: Call) -> Json:
    content = _shortest(_blocks(question, call.result)) if any(call.result) else None
    return present(type="tool_result", tool_use_id=call.id, content=content or None)


def _response_schema(question: Question, system: list[str]) -> Json | None:
    """The schema to enforce. If the primary's was only a request, and this one cannot be enforced, `system` asks."""
    if (wanted := question.format) is None:
        return None
    if wanted.schema is None:
        question.removed.add("response_format")
        system.append(_JSON_ONLY)
        return None
    schema = wanted.schema
    if wanted.description:
        schema = schema | {"description": f"{wanted.description}\n\n{schema.get('description', '')}".rstrip()}
    with suppress(UnenforceableError):
        if _are_simple([schema]):
            return for_anthropic(schema, question.removed)
    if wanted.strict:
        raise UntranslatableError("a response schema that Anthropic cannot enforce")
    question.removed.add("response_format")
    system.append(f"{_JSON_ONLY} It must match this JSON schema: {msgspec.json.encode(schema).decode()}")
    return None


def _are_simple(schemas: list[Json]) -> bool:
    counts = [complexity(schema) for schema in schemas]
    return sum(each[0] for each in counts) <= _MOST_OPTIONAL and sum(each[1] for each in counts) <= _MOST_UNIONS


def _tools(question: Question, response_schema: Json | None) -> list[Json]:
    strict = [tool.schema for tool in question.tools if tool.strict]
    enforced = 0 < len(strict) <= _MOST_STRICT_TOOLS and _are_simple([*strict, response_schema or {}])
    return [_tool(question, tool, enforced) for tool in question.tools]


def _tool(question: Question, tool: Tool, enforced: bool) -> Json:
    schema = tool.schema if "type" in tool.schema else {"type": "object", **tool.schema}
    if schema["type"] != "object" or not schema.keys().isdisjoint(("anyOf", "oneOf", "allOf")):
        raise UntranslatableError("a tool whose parameters are not one object")
    if not all(map(_PARAMETER.fullmatch, schema.get("properties") or ())):
        raise UntranslatableError("a tool's parameter with a name that Anthropic refuses")
    written = present(name=tool.name, description=tool.description, input_schema=schema)
    if tool.strict:
        with suppress(UnenforceableError):
            if enforced:
                return written | {"input_schema": for_anthropic(schema, question.removed), "strict": True}
        question.removed.add("tools.strict")
    return written


def _choice(question: Question) -> Json | None:
    single = {"disable_parallel_tool_use": True} if question.parallel is False and question.choice != "none" else {}
    if question.forced is not None:
        return {"type": "tool", "name": question.forced, **single}
    if question.choice or single:
        return {"type": "any" if question.choice == "required" else question.choice or "auto", **single}
    return None
