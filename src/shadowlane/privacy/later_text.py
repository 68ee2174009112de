"""Text that joins a record later, redacted as it would have been within it."""

from typing import Any

from shadowlane.privacy.applying import Redact, redacted
from shadowlane.record import Record, Run

_BARE = Record(experiment="", id="", input={}, primary=Run(name=""), candidates=[])


def redacted_alone(redact: Redact | None, **fields: Any) -> Record:
    """A record that holds nothing but these fields."""
    return redacted(_BARE.replace(**fields), redact)


def redacted_reference(text: str | None, redact: Redact | None) -> str | None:
    return text and redacted_alone(redact, reference=text).reference


def redacted_note(text: str | None, redact: Redact | None) -> str | None:
    """As an output, which is what a note quotes."""
    return text and str(redacted_alone(redact, primary=Run(name="", output=text)).primary.output or "")
