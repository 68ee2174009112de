"""Two outputs as a page shows them, so that only what counts as a difference looks like one."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from shadowlane.diffing.alignment import differing_paths
from shadowlane.diffing.outputs import as_data, equal, without
from shadowlane.diffing.paths import written
from shadowlane.record import Error, Run
from shadowlane.scoring.sample import ANSWER_FIELDS, answer_text
from shadowlane.web.texts import as_shown

_MOST_PATHS = 20
_STOPS = {"new_write": "a new write", "unrecorded_read": "a read that nothing could answer"}


class Answers(NamedTuple):
    texts: list[str]
    paths: list[str]  # Where two structured outputs differ, whichever side is the candidate.
    ignored: list[str]  # The paths that were taken out of either.


def compared(outputs: Sequence[Any], ignore: Sequence[str]) -> Answers:
    data = [without(output, ignore) for output in outputs]
    shown = list(map(answer_in, data))
    # JSON that came as text is shown whole, and so is an output whose answer's field would hide the difference.
    if data != list(outputs) or (shown[0] == shown[1] and not equal(*data)):
        shown = ["" if each is None else each for each in data]
    paths = sorted(written(path) for path in differing_paths(data[0], data[1], equal) if path)
    ignored = [path for path in ignore if any(without(each, [path]) != as_data(each) for each in outputs)]
    return Answers(list(map(as_shown, shown)), paths[:_MOST_PATHS] + ["…"] * (len(paths) > _MOST_PATHS), ignored)


def answer_in(output: Any) -> Any:
    """A mapping is shown whole, since the two may differ outside the answer's field."""
    whole = isinstance(output, bool) or (isinstance(output, dict | list) and len(output) != 1)
    return output if whole else answer_text(output) or output or ""


def brief(output: Any, most: int = 120) -> str:
    """An output, an error or a whole run's answer, in one line of up to `most` characters."""
    if isinstance(output, Run):
        if output.stopped and not output.error:
            return f"Stopped at {_STOPS[output.stopped]}"
        output = output.error or output.output
    if isinstance(output, Error):
        output = f"{output.type}: {output.message}".removesuffix(": ")
    if isinstance(data := as_data(output), dict):
        data = dict(sorted(data.items(), key=lambda item: (item[0].lower() not in ANSWER_FIELDS, item[0])))
    line = " ".join((data if isinstance(data, str) and data.strip() else json.dumps(data, ensure_ascii=False)).split())
    return line if len(line) <= most else line[: most - 1] + "…"
