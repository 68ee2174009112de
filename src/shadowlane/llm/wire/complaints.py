"""What a server says in refusing a request, without the parts of the request that it quotes back."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from shadowlane.llm.wire.streams import texts_in

_LONGEST_BODY, _LONGEST_MESSAGE, _MOST_MESSAGES, _DEEPEST = 2**18, 1000, 20, 4
_TEXT = r""""(?:[^"\\]|\\.)*+(?:"|\\?\Z)|'(?:[^'\\]|\\.)*+(?:'|\\?\Z)"""
# Gateways put one error inside another as JSON, as Python's `repr` or cut short, so no parser reads them all.
_PAIR = re.compile(rf"(?P<key>{_TEXT})(?:\s*:\s*(?:(?P<text>{_TEXT})|[\[(](?P<list>[^][(){{}}]*)[\])]))?", re.S)
_SAYING = ("message", "msg", "error", "errors", "detail", "raw", "description", "error_message", "errormessage")
_ECHO = re.compile(r"\[type=.*")  # Pydantic ends a line with the value that it was given.
_VALUE = re.compile(r"""["']:\s*(?:[\d"'-]|true\b|false\b)""", re.I)
_WORD = re.compile(r"[^\W_]+")


def complaints(body: bytes) -> list[str]:
    """Each message in an error's body. One that comes with the place of a field begins with that place."""
    found = _messages(body[:_LONGEST_BODY].decode(errors="replace"), "", _DEEPEST)
    return list(dict.fromkeys(_ECHO.sub("", each[:_LONGEST_MESSAGE]) for each in islice(found, _MOST_MESSAGES)))


def words(value: Any) -> str:
    """The words of all the texts in a value, in a form in which a quotation can be looked for."""
    found = [word for text in texts_in(value) for word in _WORD.findall(text.lower())]
    return f" {' '.join(found)} "


def is_quoted(mention: re.Match[str], source: str) -> bool:
    """Whether a name is a field of an echoed request, or is in `source`, from `words`, with two words beside it."""
    if _VALUE.match(mention.string, mention.end()):
        return True
    before, after = words(mention.string[: mention.start()]).split(), words(mention.string[mention.end() :]).split()
    name = words(mention[0]).split()
    around = ([*before[-2:], *name], [*before[-1:], *name, *after[:1]], [*name, *after[:2]])
    return any(len(run) == len(name) + 2 and f" {' '.join(run)} " in source for run in around)


def _messages(text: str, place: str, depth: int) -> Iterator[str]:
    head, brace, rest = text.partition("{")
    if said := f"{head} {rest.rpartition('}')[2] if '}' in rest else ''}".strip(" []\n"):
        yield f"{place}: {said}" if place else said
    if not (brace and depth):
        return
    pairs = [(pair["key"][1:-1].lower(), pair["text"], pair["list"]) for pair in _PAIR.finditer(rest)]
    place = next((value[1:-1] for key, value, _ in pairs if key == "param" and value), place)
    for key, value, items in pairs:
        if key == "loc" and items:
            place = ".".join(re.findall(r"\w+", items))
        elif key in _SAYING:
            for each in [value] if value else re.findall(_TEXT, items or ""):
                yield from _messages(re.sub(r"\\(u\w{4}|.)", _unescaped, each[1:-1]), place, depth - 1)


def _unescaped(escape: re.Match[str]) -> str:
    if re.fullmatch("u[0-9a-fA-F]{4}", escape[1]):
        return chr(int(escape[1][1:], 16))
    return {"n": "\n", "t": " ", "r": " "}.get(escape[1], escape[1])
