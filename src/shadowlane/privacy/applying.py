"""Calling a redaction function, ours or a user's, so that nothing but a valid result can be stored."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from shadowlane.errors import ShadowlaneError
from shadowlane.plain import as_text
from shadowlane.privacy.masking import masked
from shadowlane.privacy.pseudonyms import Pseudonyms
from shadowlane.record import Record, Run, fingerprint

Redact = Callable[[Record], Record]
Name = TypeVar("Name")


class RedactionError(ShadowlaneError):
    """`redact` failed. It names only the kind of the cause, whose message may quote the record."""

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message)
        self.kind = kind


def redacted(record: Record, redact: Redact | None) -> Record:
    """The record, masked, redacted and then fingerprinted. A plain hash of the raw input would confirm a guess."""
    record = masked(record, keys_of(redact))
    if redact:
        identity = {"experiment": record.experiment, "id": record.id}  # Or the store would not match the ledger.
        try:
            record = redact(record)
        except BaseException as error:
            kind = type(error).__name__
            raise RedactionError(f"redact= raised {kind}, so that record is not stored.", kind) from None
        try:
            if not isinstance(record, Record):
                raise TypeError
            record = msgspec.json.decode(msgspec.json.encode(record.replace(**identity)), type=Record)
        except Exception:
            advice = f"redact= must return a valid Record, and returned a {type(record).__name__} that is not one."
            raise RedactionError(advice, "TypeError") from None
    return record if record.fingerprint else record.replace(fingerprint=fingerprint(record.input))


def redacted_alone(redact: Redact | None, **fields: Any) -> Record:
    """Redact fields that join a record later, as they would have been within it."""
    return redacted(_bare(**fields), redact)


def redacted_reference(text: str | None, redact: Redact | None) -> str | None:
    return text and redacted_alone(redact, reference=text).reference


def redacted_note(text: str | None, redact: Redact | None) -> str | None:
    """A note is redacted as an output, which is what it quotes."""
    return text and str(redacted_alone(redact, primary=Run(name="", output=text)).primary.output or "")


def redacted_tags(
    experiment: str, tags: dict[str, str], redact: Redact | None, subject: str | None = None
) -> dict[str, str]:
    """The tags go through `redact` on a record that holds only them and the subject, and are left out if that fails."""
    bare = masked(_bare(experiment=experiment, tags=tags, subject=subject), keys_of(redact))
    with suppress(BaseException):
        return {as_text(name): as_text(value) for name, value in (redact(bare) if redact else bare).tags.items()}
    return {}


def redacted_slices(
    experiment: str, counts: dict[str, dict[str, int]], redact: Redact | None
) -> dict[str, dict[str, int]]:
    """Redact counts by a tag's name and value."""
    return recounted(counts, lambda name, value: redacted_tags(experiment, {name: value}, redact))


def recounted(
    counts: dict[Name, dict[str, int]], shown: Callable[[Name, str], dict[str, str]]
) -> dict[str, dict[str, int]]:
    """Counts by name and value, under the names and values that each is `shown` as. Those that then agree are added."""
    result: dict[str, Counter[str]] = {}
    for name, values in counts.items():
        for value, count in values.items():
            for key, text in shown(name, value).items():
                result.setdefault(key, Counter())[text] += count
    return {name: dict(values) for name, values in result.items()}


def identity_of(redact: Redact | None) -> str | None:
    """A text that is equal for two `Redactor`s that redact alike. None for any other function."""
    return getattr(redact, "_identity", None)


def keys_of(redact: Redact | None) -> Pseudonyms | None:
    """A `Redactor`'s key makes the masks too, so that they agree wherever its pseudonyms do."""
    keys = getattr(redact, "_pseudonyms", None)
    return keys if isinstance(keys, Pseudonyms) else None


def _bare(**fields: Any) -> Record:
    return Record(experiment="", id="", input={}, primary=Run(name=""), candidates=[]).replace(**fields)
