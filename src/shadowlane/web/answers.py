"""Two outputs as a page shows them, so that only what counts as a difference looks like one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from shadowlane.diffing.alignment import differing_paths
from shadowlane.diffing.outputs import as_data, equal, without
from shadowlane.diffing.paths import written
from shadowlane.scoring.sample import answer_text
from shadowlane.web.texts import as_shown

_MOST_PATHS = 20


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
