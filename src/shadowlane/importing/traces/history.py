"""The conversation that led up to a question, from a prompt to the input of a record."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from shadowlane.importing.history import Said, as_messages, json_text
from shadowlane.llm.wire.message import Message

_MIN_QUESTIONS = 3  # A user who edits a message gives two questions the same history.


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
    history = as_messages(asked[:-1])
    return {"question": asked[-1].text if asked else None} | ({"history": history} if history else {})


def example_turns(conversations: Iterable[list[Said]], known: list[Said]) -> list[Said]:
    """The exchanges with which every prompt of a file begins, if they are `known` or lead to different questions.

    One trace cannot tell an example from an earlier turn. But a real conversation goes on in one way.
    """
    shared: list[Said] | None = None
    questions: set[str] = set()
    for asked in conversations:
        pairs = zip(asked[:-1], asked if shared is None else shared, strict=False)
        alike = [said for said, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
        while alike and alike[-1].role == "user":
            alike.pop()
        if not any(said.role == "user" for said in alike):
            return []
        if alike != shared:
            shared, questions = alike, set()
        if len(asked) == len(shared) + 1 and len(questions) < _MIN_QUESTIONS:
            questions.add(asked[-1].text)
    return shared if shared and (shared == known or len(questions) == _MIN_QUESTIONS) else []


def _with_results(message: Message, later: list[Message]) -> tuple[tuple[str, str, str], ...]:
    answers = [message, *takewhile(lambda each: not each.calls, later)]
    results = [result for each in answers for result in each.results]
    calls = []
    for call in message.calls:
        at = next((at for at, each in enumerate(results) if each.id in (call.id, None)), None)
        calls.append(
            (call.name, json_text(call.step(0).args), "" if at is None else json_text(results.pop(at).content))
        )
    return tuple(calls)
