"""Requests of Responses, read and written."""

from typing import Any

from shadowlane.llm.wire.endings import FEW_TOKENS
from shadowlane.llm.wire.streams import Json
from shadowlane.llm.wire.translation import media, openai
from shadowlane.llm.wire.translation.question import (
    Call,
    Part,
    Question,
    Turn,
    UntranslatableError,
    joined,
    listed,
    mapping,
    one_of,
    optional,
    present,
    typed,
    whole,
)

_FIELDS = openai.FIELDS | {"input", "instructions", "max_output_tokens", "reasoning", "text"}
_ITEM = frozenset(("type", "role", "content", "call_id", "name", "arguments", "output"))
_PART = frozenset(("type", "text", "refusal", "image_url", "detail", "file_data", "filename"))


def read(request: Json) -> Question:
    question = Question("responses")
    question.lose_others(request, _FIELDS | {"truncation"} if request.get("truncation") == "disabled" else _FIELDS)
    openai.read_settings(question, request)
    if instructions := request.get("instructions"):
        question.say("system", _read_content(question, instructions))
    given = request.get("input")
    for item in [{"role": "user", "content": given}] if isinstance(given, str) else listed(given):
        _read_item(question, item)
    question.tools = [openai.read_tool(question, tool) for tool in listed(request.get("tools"))]
    openai.read_choice(question, request.get("tool_choice"), lambda fields, _: fields)
    text, reasoning = mapping(request.get("text")), mapping(request.get("reasoning"))
    question.lose_others(text, {"format", "verbosity"}, "text.")
    question.lose_others(reasoning, {"effort"}, "reasoning.")
    wanted = mapping(text.get("format"))
    openai.read_format(question, wanted.get("type"), wanted)
    question.limit = whole(request.get("max_output_tokens"))
    question.effort = one_of(reasoning.get("effort"), *openai.EFFORTS)
    question.verbosity = one_of(text.get("verbosity"), *openai.VERBOSITIES)
    return question


def write(question: Question) -> Json:
    if question.limit is not None and question.limit < FEW_TOKENS:
        # Such a request means to be cut off, so with a higher limit the candidate would seem to say something else.
        raise UntranslatableError(f"a limit of fewer than {FEW_TOKENS} tokens")
    if question.stop:
        question.removed.add("stop")
    tools = [_wrapped("function", {"strict": False} | openai.tool_fields(question, tool)) for tool in question.tools]
    # A system prompt stays in `input`, where JSON mode looks for the word "JSON". It does not look in `instructions`.
    return question.kept_settings(openai.SETTINGS) | present(
        input=[item for turn in question.turns for item in _items(question, turn)],
        tools=tools or None,
        tool_choice=openai.choice(question, _wrapped),
        parallel_tool_calls=question.parallel,
        text=present(format=openai.response_format(question, _wrapped), verbosity=question.verbosity) or None,
        max_output_tokens=question.limit,
        reasoning=present(effort=question.effort) or None,
    )


def _wrapped(kind: str, fields: Json) -> Json:
    return {"type": kind, **fields}


def _read_item(question: Question, item: Json) -> None:
    question.lose_others(item, _ITEM, "message.")
    match item.get("type"):
        case "message" | None:
            question.say(item["role"], _read_content(question, item.get("content")))
        case "function_call":
            arguments = optional(item.get("arguments"), str) or "{}"
            question.call(Call(typed(item["call_id"], str), typed(item["name"], str), arguments))
        case "function_call_output":
            question.answer(typed(item["call_id"], str), _read_content(question, item.get("output")))
        case _:
            raise UntranslatableError("an item of an unknown type")


def _read_content(question: Question, content: Any) -> list[Part]:
    return [content] if isinstance(content, str) else [_read_part(question, part) for part in listed(content)]


def _read_part(question: Question, part: Json) -> Part:
    question.lose_others(part, _PART, "content.")
    detail = one_of(part.get("detail"), *openai.DETAILS)
    match part["type"]:
        case "input_text" | "output_text":
            return typed(part["text"], str)
        case "refusal":
            return typed(part["refusal"], str)
        case "input_image":
            return media.image(*media.split_url(part["image_url"]), detail)
        case "input_file":
            if detail not in (None, "auto"):
                question.removed.add("content.detail")
            return media.file(question, part["file_data"], part.get("filename"))
    raise UntranslatableError("content of an unknown type")


def _items(question: Question, turn: Turn) -> list[Json]:
    content = _content(turn.parts) if turn.role == "user" else joined(turn.parts)
    items: list[Json] = (
        [{"type": "message", "role": turn.role, "content": content}] if content or not turn.calls else []
    )
    for call in turn.calls:
        arguments = openai.arguments(call)
        items.append({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
    for call in turn.calls:
        output = _content(openai.result(question, call))
        items.append({"type": "function_call_output", "call_id": call.id, "output": output})
    return items


def _content(parts: list[Part]) -> str | list[Json]:
    if len(parts) < 2 and all(isinstance(part, str) for part in parts):
        return joined(parts)
    return [_part(part) for part in parts]


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    if part.media_type == media.PDF:
        return _wrapped("input_file", media.file_fields(part))
    return {"type": "input_image", "image_url": media.data_url(part), "detail": part.detail or "auto"}
