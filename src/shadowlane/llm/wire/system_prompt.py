"""Another system prompt in a request, and the retrieved passages that go with the old one."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from shadowlane.llm.wire.streams import Json, texts_in
from shadowlane.record import Api

_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])")


def with_instructions(api: Api, request: Json, instructions: str) -> tuple[Json, Any]:
    """The request with that system prompt, and the content that it replaced, if any."""
    key = "input" if api == "responses" else "messages"
    items = request[key] if isinstance(request[key], list) else []
    at = next((at for at, item in enumerate(items) if item.get("role") in ("system", "developer")), None)
    if api == "anthropic" or (api == "responses" and (at is None or request.get("instructions"))):
        field = "system" if api == "anthropic" else "instructions"
        return request | {field: instructions}, request.get(field)
    if at is None:
        return request | {key: [{"role": "system", "content": instructions}, *items]}, None
    changed = [*items[:at], items[at] | {"content": instructions}, *items[at + 1 :]]
    return request | {key: changed}, items[at].get("content")


def still_given(passages: Sequence[str], replaced: Any, sent: Any) -> list[str]:
    """The passages of which the requests that were `sent` hold no less than the prompts that were `replaced`.

    An application may shorten, number or escape a passage, so it is known by its words and their pairs.
    """
    old, new = _phrases(texts_in(replaced)), _phrases(texts_in(sent))
    return [each for each in passages if len((own := _phrases([each])) & new) >= len(own & old)]


def _phrases(texts: Iterable[str]) -> set[object]:
    found = set[object]()
    for text in texts:
        words = re.findall(r"\w+", _ESCAPE.sub(_unescaped, text).lower())
        found.update(words, pairwise(words))
    return found


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else " "
