"""What a candidate's run did differently, in its tool calls and in the fields of its output."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shadowlane.diffing.diff import Diff
from shadowlane.diffing.fields import Field
from shadowlane.record import Run


class Change(NamedTuple):
    """One thing that happened, in terms that many runs can share."""

    kind: str
    subject: str = ""  # A tool, a field or a type of error.
    detail: tuple[str, ...] = ()  # It may be a user's text. The change is still true without it.


def call_changes(found: Diff, primary: Run, candidate: Run) -> Iterator[Change]:
    for match, before, after in found.calls:
        if match != "same" and (step := after or before):
            yield Change(match, step.action)


def field_changes(whole: Field, before: Any, after: Any) -> Iterator[Change]:
    yield Change("changes_field")
