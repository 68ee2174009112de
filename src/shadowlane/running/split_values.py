"""A stream of tokens can spread an email or a key over several events, in none of which redaction finds it."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from shadowlane.llm.wire.framing import is_framed, payloads
from shadowlane.privacy.applying import Redact, RedactionError, keys_of, redacted
from shadowlane.privacy.pseudonyms import NO_KEY, Pseudonyms
from shadowlane.record import Record, Run


def without_split_values(stored: Record, redact: Redact | None, original: Record | None = None) -> Record:
    """Drop each framed output of a redacted record in whose joined text there is still something to redact.

    The text is searched beside the input and the subject of the `original`, so that a copy of either is found too.
    """
    if not any(map(is_framed, stored.runs)):
        return stored
    keys = keys_of(redact) or Pseudonyms(NO_KEY)

    def checked(run: Run) -> Run:
        if not is_framed(run):
            return run
        text = _joined(payloads(run.output))
        with suppress(RedactionError):
            probe = (original or stored).replace(primary=run.replace(output=text), candidates=[])
            if redacted(probe, redact).primary.output == text:
                return run
        return run.replace(output=keys.dropped(run.output))

    return stored.replace(primary=checked(stored.primary), candidates=list(map(checked, stored.candidates)))


def _joined(events: list[Any]) -> str:
    """A line for each field, with that field's texts from all the events."""
    pieces: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)

    def add(value: Any, path: tuple[str, ...]) -> None:
        if isinstance(value, str):
            pieces[path].append(value)
        elif isinstance(value, dict):
            for key, each in value.items():
                add(each, (*path, key))
        elif isinstance(value, list):
            for each in value:
                add(each, path)

    add(events, ())
    return "\n".join(map("".join, pieces.values()))
