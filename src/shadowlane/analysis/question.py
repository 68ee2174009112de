"""What the user asked, and in how many turns, in an input of any shape."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from shadowlane.privacy.pseudonyms import is_dropped
from shadowlane.privacy.requests import is_request
from shadowlane.scoring.sample import QUESTION_FIELDS

_USERS = ("user", "human")
_ROLES = (*_USERS, "assistant", "ai", "system", "developer", "tool")
_TEXT_PARTS = ("text", "input_text")
_MOST_TEXTS = 50


class Question(NamedTuple):
    """The text is empty, and the turns are None, where the input does not show them."""

    text: str = ""
    turns: int | None = None


def question_of(value: Any) -> Question:
    """A chat's last user message, a mapping's question field or only field, or else all the texts in the input."""
    if isinstance(value, str):
        return Question() if is_dropped(value) else Question(value, 1)
    if _is_chat(value):
        return _of_chat(value)
    if isinstance(value, dict):
        if is_request(value) and "model" in value:
            given = value.get("messages") or value.get("input")
            found = _of_chat(given) if isinstance(given, list) else question_of(given)
            # The provider holds the earlier turns.
            return Question(found.text) if value.get("previous_response_id") or value.get("conversation") else found
        by_name = {key.lower(): each for key, each in value.items()}
        chat = next(filter(_is_chat, value.values()), None)
        asked = next((by_name[name] for name in QUESTION_FIELDS if by_name.get(name)), chat)
        if asked is not None:
            found = question_of(asked)
            if chat is None or chat is asked or found.turns is None:
                return found
            earlier = _of_chat(chat)  # A history may end with the question itself.
            return Question(found.text, (earlier.turns or 0) + (earlier.text != found.text or _answered(chat)))
        if len(value) == 1:
            return question_of(*value.values())
    text = "\n".join(islice(_texts(value), _MOST_TEXTS))
    return Question(text, 1 if text else None)


def _role(message: Any) -> Any:
    """LangChain names it `type`, and also takes a pair."""
    if isinstance(message, dict):
        return message.get("role") or ("content" in message and message.get("type"))
    return isinstance(message, list) and len(message) == 2 and message[0]


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and any(_role(each) in _ROLES for each in value[:_MOST_TEXTS])


def _answered(chat: list[Any]) -> bool:
    return _role(chat[-1]) not in _USERS


def _of_chat(messages: list[Any]) -> Question:
    contents = [
        each[1] if isinstance(each, list) else each.get("content", each.get("parts"))
        for each in messages
        if _role(each) in _USERS
    ]
    turns = [each for each in contents if not _is_tool_result(each)]
    if not turns:
        return Question()
    parts = turns[-1] if isinstance(turns[-1], list) else turns[-1:]
    texts = [
        part.get("text") if isinstance(part, dict) and part.get("type", "text") in _TEXT_PARTS else part
        for part in parts
    ]
    return Question("\n".join(each for each in texts if isinstance(each, str) and not is_dropped(each)), len(turns))


def _is_tool_result(content: Any) -> bool:
    """Anthropic's API carries it in a user's message."""
    return isinstance(content, list) and any(
        isinstance(part, dict) and part.get("type") == "tool_result" for part in content
    )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str) and value and not is_dropped(value):
        yield value
