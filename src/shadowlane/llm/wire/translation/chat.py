"""Requests of Chat Completions, read and written."""

from typing import Any

from shadowlane.llm.wire.streams import Json
from shadowlane.llm.wire.translation import media, openai
from shadowlane.llm.wire.translation.question import (
    FINAL_ASSISTANT,
    SYSTEM_ROLES,
    Call,
    Media,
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

_FIELDS = openai.FIELDS | {
    *("messages", "functions", "function_call", "max_tokens", "max_completion_tokens", "modalities"),
    *("reasoning_effort", "response_format", "stop", "verbosity"),
}
_DEFAULTS = {"n": 1, "frequency_penalty": 0, "presence_penalty": 0, "logprobs": False, "logit_bias": {}}
_MESSAGE = frozenset(("role", "content", "name", "refusal", "tool_calls", "tool_call_id", "function_call"))
_PART = frozenset(("type", "text", "refusal", "image_url", "file"))
_CALL = frozenset(("id", "type", "function"))
_MOST_STOPS = 4
_FORCING_BIAS = 100


def read(request: Json) -> Question:
    question = Question("chat")
    question.lose_others(request, _FIELDS | {name for name, usual in _DEFAULTS.items() if request.get(name) == usual})
    if listed(request.get("modalities")) not in ([], ["text"]):
        raise UntranslatableError("an answer that is not text")
    if any(bias >= _FORCING_BIAS for bias in mapping(request.get("logit_bias")).values()):
        raise UntranslatableError("a logit_bias that chooses the possible answers")
    openai.read_settings(question, request)
    _read_messages(question, typed(request["messages"], list))
    for tool in listed(request.get("tools")):
        question.lose_others(tool, {"type", "function"}, "tools.")
        question.tools.append(openai.read_tool(question, _inside(tool, "function")))
    question.tools += [openai.read_tool(question, function) for function in listed(request.get("functions"))]
    openai.read_choice(question, request.get("tool_choice") or request.get("function_call"), _inside)
    if request.get("functions") and not request.get("tools"):
        question.parallel = False  # A reply has room for only one `function_call`.
    wanted = mapping(request.get("response_format"))
    openai.read_format(question, wanted.get("type"), _inside(wanted, "json_schema"))
    question.limit = whole(request.get("max_completion_tokens", request.get("max_tokens")))
    stop = request.get("stop")
    question.stop = [each for each in ([stop] if isinstance(stop, str) else listed(stop)) if typed(each, str)]
    question.effort = one_of(request.get("reasoning_effort"), *openai.EFFORTS)
    question.verbosity = one_of(request.get("verbosity"), *openai.VERBOSITIES)
    return question


def write(question: Question) -> Json:
    if len(question.stop) > _MOST_STOPS:
        question.removed.add("stop")
    if question.effort == "max":  # OpenAI takes that only in Responses.
        question.removed.add("reasoning_effort")
        question.effort = "xhigh"
    if len(opening := question.opening()) > 1:  # Many chat templates take only one.
        question.turns[: len(opening)] = [Turn("system", ["\n\n".join(joined(turn.parts) for turn in opening)], [])]
    return question.kept_settings(openai.SETTINGS) | present(
        messages=[message for turn in question.turns for message in _messages(question, turn)],
        tools=[_wrapped("function", openai.tool_fields(question, tool)) for tool in question.tools] or None,
        tool_choice=openai.choice(question, _wrapped),
        parallel_tool_calls=question.parallel,
        response_format=openai.response_format(question, _wrapped),
        # A server that wants `max_completion_tokens` says so. One that does not know it would ignore it in silence.
        max_tokens=question.limit,
        stop=question.stop[:_MOST_STOPS] or None,
        reasoning_effort=question.effort,
        verbosity=question.verbosity,
    )


def _inside(given: Json, kind: str) -> Json:
    return typed(given.get(kind, given), dict)


def _wrapped(kind: str, fields: Json) -> Json:
    return {"type": kind, kind: fields}


def _read_messages(question: Question, messages: list[Json]) -> None:
    speakers = {each.get("name") for each in messages if each["role"] in ("user", *SYSTEM_ROLES)} - {None, ""}
    for message in messages:
        question.lose_others(message, _MESSAGE, "message.")
        role, parts = message["role"], _read_content(question, message.get("content"))
        if role in ("tool", "function"):
            question.answer(optional(message.get("tool_call_id"), str), parts)
            continue
        if message is messages[-1] and (message.get("prefix") or message.get("partial")):  # It is to be continued.
            raise UntranslatableError(FINAL_ASSISTANT)
        if refusal := message.get("refusal"):
            parts.append(typed(refusal, str))
        if speaker := optional(message.get("name"), str):
            question.removed.add("message.name")
            # Only the text can tell speakers apart now. A model would copy a name that began its own messages.
            if len(speakers) > 1 and role != "assistant":
                parts.insert(0, f"{speaker}:")
        question.say(role, parts)
        calls = listed(message.get("tool_calls"))
        if not calls and message.get("function_call"):
            calls = [{"function": message["function_call"]}]
        for call in calls:
            question.lose_others(call, _CALL, "tool_call.")
            one_of(role, "assistant")
            name, given = typed(call["function"]["name"], str), call["function"].get("arguments") or "{}"
            arguments = given if isinstance(given, dict) else typed(given, str)
            question.call(Call(optional(call.get("id"), str), name, arguments))


def _read_content(question: Question, content: Any) -> list[Part]:
    return [content] if isinstance(content, str) else [_read_part(question, part) for part in listed(content)]


def _read_part(question: Question, part: Json) -> Part:
    question.lose_others(part, _PART, "content.")
    match kind := part["type"]:
        case "text" | "refusal":
            return typed(part[kind], str)
        case "image_url":
            given = {"url": part[kind]} if isinstance(part[kind], str) else part[kind]
            return media.image(*media.split_url(given["url"]), one_of(given.get("detail"), *openai.DETAILS))
        case "file":
            return media.file(question, part[kind]["file_data"], part[kind].get("filename"))
    raise UntranslatableError("audio" if kind == "input_audio" else "content of an unknown type")


def _messages(question: Question, turn: Turn) -> list[Json]:
    if not turn.calls:
        # Many compatible servers know no "developer", and OpenAI reads "system" as that where it has to.
        role = "system" if turn.role in SYSTEM_ROLES else turn.role
        if role == "user" and (len(turn.parts) > 1 or any(isinstance(part, Media) for part in turn.parts)):
            return [{"role": role, "content": [_part(part) for part in turn.parts]}]
        return [{"role": role, "content": joined(turn.parts)}]
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": openai.arguments(call)}}
        for call in turn.calls
    ]
    messages: list[Json] = [{"role": "assistant", "content": joined(turn.parts) or None, "tool_calls": calls}]
    attached: list[Part] = []
    for call in turn.calls:
        parts = openai.result(question, call)
        if files := [part for part in parts if isinstance(part, Media)]:  # Only the user may send them.
            question.removed.add("tool_result.media")
            parts = [*parts, "The rest of this result is attached to the next user message."]
            attached += [f"The rest of the result of {call.name} ({call.id}):", *files]
        messages.append({"role": "tool", "tool_call_id": call.id, "content": joined(parts)})
    return messages + _messages(question, Turn("user", attached, [])) if attached else messages


def _part(part: Part) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if part.media_type == media.PDF:
        return _wrapped("file", media.file_fields(part))
    return _wrapped("image_url", present(url=media.data_url(part), detail=part.detail))
