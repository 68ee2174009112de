"""The path of a value within an output, such as `items[].amount`: how it is written, and how it is read."""

import json
import re
from contextlib import suppress
from enum import Enum
from functools import lru_cache

from shadowlane.errors import ShadowlaneError


class Every(Enum):
    ITEM = "[]"
    KEY = "*"

    __hash__ = object.__hash__  # An enum's own is Python code, and these are looked up for every output.


Step = str | int | Every
Path = tuple[Step, ...]

_PLAIN_KEY = re.compile(r"[\w$@-]+")
_STEP = re.compile(
    r"""(?:^|(?<!^)\.)(?P<key>[^\s.\[\]*"](?:[^.\[\]*"]*[^\s.\[\]*"])?|\*)"""
    r"""|\[(?:(?P<index>[0-9]{1,9})|(?P<quoted>"(?:[^"\\]|\\.)*")|\*?)\]"""
)
# A requirement ends its name at a sign and joins its spaces, and a terminal would obey a control character.
_ESCAPED = re.compile(r"[^\w -~]|[<>=]|(?<= ) ")


def written(path: Path) -> str:
    return "".join(map(_written, path)).removeprefix(".")


@lru_cache(maxsize=1024)
def parse_path(text: str) -> Path:
    """Raises `ShadowlaneError` for a text that is no path."""
    steps: list[Step] = []
    at = 0
    with suppress(ValueError):
        while step := _STEP.match(text, at):
            steps.append(_step(step))
            at = step.end()
    if not steps or at < len(text) or (steps[0] == "$" and text.startswith("$")):
        raise ShadowlaneError(
            f"Cannot read the path {text[:200]!r}. Write one such as trace_id, meta.time, items[].id, items[0], "
            'scores.*.time or ["a key.with a dot"].'
        )
    return tuple(steps)


def _step(found: re.Match[str]) -> Step:
    if found["key"]:
        return Every.KEY if found["key"] == "*" else found["key"]
    if found["quoted"]:
        return str(json.loads(found["quoted"]))
    return int(found["index"]) if found["index"] else Every.ITEM


def _written(step: Step) -> str:
    if isinstance(step, Every):
        return step.value if step is Every.ITEM else f".{step.value}"
    if isinstance(step, int):
        return f"[{step}]"
    if step != "$" and _PLAIN_KEY.fullmatch(step):
        return f".{step}"
    return f"[{_ESCAPED.sub(_escape, json.dumps(step, ensure_ascii=False))}]"


def _escape(found: re.Match[str]) -> str:
    return json.dumps(found[0])[1:-1] if found[0] > "\x7f" else f"\\u{ord(found[0]):04x}"
