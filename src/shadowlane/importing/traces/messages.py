"""A span's messages, in the OpenTelemetry GenAI or the OpenInference conventions."""

from typing import Any

import msgspec

from shadowlane.importing.history import is_media
from shadowlane.importing.traces.amounts import model_of
from shadowlane.importing.traces.attributes import decoded, indexed, listed, text_of
from shadowlane.importing.traces.content import tool_result
from shadowlane.llm.wire.endings import ending_of
from shadowlane.llm.wire.message import Call, Message, Result, refuse_if_call, spoken, without_commentary
from shadowlane.llm.wire.reasoning import Asked

_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_EXAMPLE_NAMES = ("example_user", "example_assistant")  # How OpenAI advises to mark the example turns of a prompt.


def messages(attrs: dict[str, Any], side: str) -> list[Message]:
    key, default = f"gen_ai.{side}.messages", "user" if side == "input" else "assistant"
    model = model_of(attrs) or ""
    asked = asked_in(attrs)
    if key in attrs:
        return [_genai_message(each, default, model, asked) for each in listed(attrs, key)]
    return [_flat_message(each, default, model, asked) for each in indexed(attrs, f"llm.{side}_messages")]


def asked_in(attrs: dict[str, Any]) -> Asked | None:
    """What the span's model was asked, if it shows any of that."""
    given = [decoded(attrs.get("gen_ai.input.messages"))]
    for each in indexed(attrs, "llm.input_messages"):
        given.append(each | {"role": _role(each.get("message.role"), "user")})
    given = list(filter(None, given)) or list(filter(None, [decoded(attrs.get("input.value"))]))
    return Asked([*given, attrs.get("gen_ai.system_instructions")]) if given else None


def has_media(attrs: dict[str, Any], side: str) -> bool:
    """Whether a message of the user's, or on the side "output" of the model's, has more than text."""
    author = "user" if side == "input" else "assistant"
    if (key := f"gen_ai.{side}.messages") in attrs:
        messages = [(each.get("role"), each["parts"]) for each in listed(attrs, key)]
        type_key = "type"
    else:
        flattened = indexed(attrs, f"llm.{side}_messages")
        messages = [(each.get("message.role"), indexed(each, "message.contents")) for each in flattened]
        type_key = "message_content.type"
    own = [part for role, parts in messages if _role(role, author) == author for part in parts]
    return any(is_media(part.get(type_key)) for part in own)


class _Part(msgspec.Struct):
    type: str
    content: Any = None
    id: str | int | None = None
    name: str | None = None
    arguments: Any = None
    response: Any = None
    result: Any = None  # Pydantic AI's name for the response.
    phase: Any = None
    server_tool_call: Any = None
    server_tool_call_response: Any = None


class _Message(msgspec.Struct):
    parts: list[_Part]
    role: str | None = None
    name: Any = None


def _genai_message(data: Any, default: str, model: str, asked: Asked | None) -> Message:
    try:
        message = msgspec.convert(data, _Message)
    except msgspec.ValidationError as error:
        raise ValueError(f"a message is not as the GenAI conventions have it: {error}") from None
    role, texts, calls, results = _role(message.role, default, message.name), [], [], []
    for part in message.parts:
        if part.type in ("text", "refusal"):
            texts.append((text_of(part.content) or "", part.phase == "commentary"))
        elif part.type in ("tool_call", "server_tool_call"):
            calls.append(call_of(part.id, part.name, part.server_tool_call or part.arguments))
        elif part.type in ("tool_call_response", "server_tool_call_response"):
            given = part.response, part.result, part.server_tool_call_response
            content = next((each for each in given if each is not None), None)
            results.append(Result(_id(part.id), tool_result(content), False))
        elif default == "assistant":
            refuse_if_call(part.type, "Write a call as a tool_call part")
    refused = any(part.type == "refusal" for part in message.parts)
    return Message(
        role, spoken(role, without_commentary(texts), model, asked), calls, results, ending_of(data), refused
    )


def _flat_message(attrs: dict[str, Any], default: str, model: str, asked: Asked | None) -> Message:
    role = _role(attrs.get("message.role"), default, attrs.get("message.name"))
    parts = [each for each in indexed(attrs, "message.contents") if each.get("message_content.type", "text") == "text"]
    texts = [text_of(each.get("message_content.text")) or "" for each in parts]
    texts = texts if any(texts) else [text_of(attrs.get("message.content")) or ""]
    if role == "tool" or "message.tool_call_id" in attrs:
        result = Result(_id(attrs.get("message.tool_call_id")), tool_result("\n".join(texts)), False)
        return Message("tool", "", [], [result])
    calls = [
        call_of(*(each.get(f"tool_call.{key}") for key in ("id", "function.name", "function.arguments")))
        for each in indexed(attrs, "message.tool_calls")
    ]
    if not calls and "message.function_call_name" in attrs:
        calls = [call_of(None, attrs["message.function_call_name"], attrs.get("message.function_call_arguments_json"))]
    return Message(role, spoken(role, texts, model, asked), calls, [])


def call_of(call_id: Any, name: Any, arguments: Any) -> Call:
    if not text_of(name):
        raise ValueError("a tool call has no name")
    return Call(_id(call_id), name, arguments)


def _id(value: Any) -> str | None:
    return None if value in (None, "") else str(value)


def _role(role: Any, default: str, speaker: Any = None) -> str:
    """An example turn is part of the instructions, and not of the conversation."""
    name = "system" if speaker in _EXAMPLE_NAMES else str(role or default).lower()
    return _ROLES.get(name, name)
