"""Names of tools and ids of calls that the target takes."""

import re
from zlib import crc32

from shadowlane.llm.wire.translation.question import Question
from shadowlane.record import Api

_FORBIDDEN = re.compile(r"[^a-zA-Z0-9_-]")
_LONGEST_NAME: dict[Api, int] = {"chat": 64, "responses": 64, "anthropic": 128}
_LONGEST_ID: dict[Api, int] = {"chat": 40, "responses": 64, "anthropic": 128}


def rename_calls(question: Question, target: Api) -> None:
    """Makes each id valid and unique. A new one depends only on what came before, so a prompt's cache still hits."""
    taken: set[str] = set()
    for turn in question.turns:
        for call in turn.calls:
            if call.id is None or call.id in taken or not _is_valid(call.id, _LONGEST_ID[target]):
                if call.id is not None:
                    question.removed.add("tool_call.id")
                call.id = _unused("call", len(taken), taken)
            taken.add(call.id)


def rename_tools(question: Question, target: Api) -> dict[str, str]:
    """Makes each name valid wherever it occurs, and returns the old name for each new one."""
    calls = [call for turn in question.turns for call in turn.calls]
    taken = {tool.name for tool in question.tools} | {call.name for call in calls}
    longest, new = _LONGEST_NAME[target], {}
    for name in sorted(name for name in taken if not _is_valid(name, longest)):
        plain = _FORBIDDEN.sub("_", name)
        if plain in taken or not _is_valid(plain, longest):
            plain = _unused(plain[: longest - 12], crc32(name.encode(errors="replace")), taken)
        taken.add(plain)
        new[name] = plain
    if new:
        question.removed.add("tools.name")
        for tool in question.tools:
            tool.name = new.get(tool.name, tool.name)
        for call in calls:
            call.name = new.get(call.name, call.name)
        if question.forced is not None:
            question.forced = new.get(question.forced, question.forced)
    return {plain: name for name, plain in new.items()}


def _is_valid(name: str, longest: int) -> bool:
    return 0 < len(name) <= longest and not _FORBIDDEN.search(name)


def _unused(stem: str, number: int, taken: set[str]) -> str:
    while f"{stem}_{number}" in taken:
        number += 1
    return f"{stem}_{number}"
