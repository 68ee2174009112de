"""The conversation that led up to a question, from a prompt to the input of a record."""

from itertools import count, takewhile
from typing import Any

import msgspec

from shadowlane.importing.traces.activity import Said
from shadowlane.llm.wire.message import Message


def conversation(messages: list[Message]) -> list[Said]:
    """What the user and the assistant said, with each call beside its result."""
    said = []
    for at, message in enumerate(messages, start=1):
        calls = _with_results(message, messages[at:]) if message.calls else ()
        if message.role in ("user", "assistant") and (calls or message.text.strip()):
            said.append(Said(message.role, message.text, calls))
    return said


def input_of(asked: list[Said]) -> dict[str, Any]:
    """As for a message log: the question and, if anything came before it, the history as Chat Completions messages."""
    history: list[dict[str, Any]] = []
    numbers = count(1)
    for role, text, calls in asked[:-1]:
        made = {f"call_{next(numbers)}": call for call in calls}
        proposed = [
            {"id": key, "type": "function", "function": {"name": name, "arguments": arguments}}
            for key, (name, arguments, _) in made.items()
        ]
        history.append({"role": role, "content": text or None} | ({"tool_calls": proposed} if made else {}))
        history += [{"role": "tool", "tool_call_id": key, "content": result} for key, (*_, result) in made.items()]
    return {"question": asked[-1].text if asked else None} | ({"history": history} if history else {})


def _with_results(message: Message, later: list[Message]) -> tuple[tuple[str, str, str], ...]:
    answers = [message, *takewhile(lambda each: not each.calls, later)]
    results = [result for each in answers for result in each.results]
    calls = []
    for call in message.calls:
        at = next((at for at, each in enumerate(results) if each.id in (call.id, None)), None)
        calls.append((call.name, _text(call.step(0).args), "" if at is None else _text(results.pop(at).content)))
    return tuple(calls)


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else msgspec.json.encode(value, order="sorted").decode()
