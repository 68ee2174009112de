"""The memory that a capture holds while it waits. A table takes ten times its serialised size, and prose takes once."""

import gc
import sys
from typing import Any

from shadowlane.recording.recorder import Recorder

_COPY_BYTES = 64  # For each object. A copy shares the texts and numbers.


def footprint(arguments: Any, output: Any, recorder: Recorder, limit: int) -> int:
    """The bytes of its objects, with room for the copy of them that a candidate gets. It stops beyond `limit`."""
    steps = recorder.journal.steps() if recorder.journal else []
    level = [arguments, output, recorder.retrievals, recorder.tags, *((step.args, step.result) for step in steps)]
    total = 0
    while level and total <= limit:  # A snapshot is a tree of built-in types, and each pass over a level runs in C.
        total += sum(map(sys.getsizeof, level)) + _COPY_BYTES * len(level)
        level = gc.get_referents(*level)
    return total
