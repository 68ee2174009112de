"""Keyed pseudonyms: how they are made, and how they are recognised."""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec

from shadowlane.plain import normalised

KEY_VARIABLE = "SHADOWLANE_REDACT_KEY"
NO_KEY = "shadowlane subjects without a key"  # In place of a random key, under which nobody could find a subject.
EMAIL_DOMAIN = "@redacted.example"
KIND = re.compile(r"[a-z][a-z0-9_]{0,31}")
DIGITS = 20  # 80 bits: two of a billion values collide with a chance below one in a million.
MASK_KEY_DIGITS = 4  # In a mask, the first digits name the key.

_HEX = f"[0-9a-f]{{{DIGITS}}}"
# Each starts with a literal, which makes a search many times faster.
_BRACKETED = re.compile(rf"\[{KIND.pattern}:{_HEX}\]")
_ADDRESS = re.compile(f"@(?<={_HEX}@){re.escape(EMAIL_DOMAIN[1:])}")
_DROPPED = re.compile(rf"\[dropped:{_HEX}\]")
_SUBJECT = re.compile(r"subject:([0-9a-f]{8}):[0-9a-f]{32}")
_FINGERPRINT = re.compile(r"(k[0-9a-f]{32})(?::([0-9a-f]{8}))?")


class Pseudonyms:
    """Equal values get equal pseudonyms. Without the key, a guess at a value cannot be tested."""

    def __init__(self, key: str | bytes) -> None:
        if not isinstance(key, str | bytes) or not key.strip():
            raise ValueError("The redaction key must be text or bytes, and not blank.")
        key = key.strip()  # A secret that is read from a file often ends in a newline.
        raw = key.encode(errors="surrogateescape") if isinstance(key, str) else key
        self._key = hashlib.blake2b(raw, person=b"shadowlane").digest()
        self.key_id = self._digest("key id", b"")[:8]

    def __repr__(self) -> str:
        return f"Pseudonyms(key_id={self.key_id!r})"

    def subject(self, raw: str) -> str:
        """The stored form of a subject. It names the key, so that erasure can tell when it has the wrong one."""
        return (
            raw if subject_key_id(raw) else f"subject:{self.key_id}:{self._digest('the subject', _bytes(raw.strip()))}"
        )

    def fingerprint(self, raw: str, *, names_key: bool = False) -> str:
        """The stored form of a record's fingerprint. It names the key in a record that has no subject to do so."""
        if is_keyed(raw):
            return raw
        return f"k{self._digest('the fingerprint', _bytes(raw))}" + (f":{self.key_id}" if names_key else "")

    def of(self, kind: str, value: str) -> str:
        """What stands for a value in a text."""
        digest = self._digest(kind, _bytes(value))[:DIGITS]
        return digest + EMAIL_DOMAIN if kind == "email" else f"[{kind}:{digest}]"

    def dropped(self, value: Any) -> str:
        """What stands for a whole field of plain data."""
        if is_dropped(value):
            return str(value)
        return self.of("dropped", msgspec.json.encode(normalised(value), order="sorted").decode())

    def subject_among(self, guesses: Iterable[str], stored: str) -> str | None:
        """The guess whose stored form this is."""
        return next(self._among("the subject", guesses, {stored.rpartition(":")[2]}, slice(None)), None)

    def secrets_among(self, guesses: Iterable[str], digests: Collection[str]) -> Iterator[str]:
        """The guesses whose masks end in one of these."""
        return self._among("secret", guesses, digests, slice(MASK_KEY_DIGITS, DIGITS))

    def _among(self, purpose: str, guesses: Iterable[str], digests: Collection[str], part: slice) -> Iterator[str]:
        """As `_digest` for each, which would take three times as long."""
        begun = hashlib.blake2b(purpose.encode() + b"\0", key=self._key, digest_size=16)
        for guess in guesses:
            (digest := begun.copy()).update(guess.encode("utf-8", "surrogatepass"))
            if digest.hexdigest()[part] in digests:
                yield guess

    def _digest(self, purpose: str, data: bytes) -> str:
        return hashlib.blake2b(purpose.encode() + b"\0" + data, key=self._key, digest_size=16).hexdigest()


def is_keyed(fingerprint: str | None) -> bool:
    return _FINGERPRINT.fullmatch(fingerprint or "") is not None


def split_fingerprint(fingerprint: str) -> tuple[str, str | None]:
    """The part that is equal for equal inputs, and the id of the key if the fingerprint names one."""
    match = _FINGERPRINT.fullmatch(fingerprint)
    return (match[1], match[2]) if match else (fingerprint, None)


def subject_key_id(subject: str) -> str | None:
    """The id of the key that a subject's pseudonym was made with. None for any other subject."""
    match = _SUBJECT.fullmatch(subject)
    return match[1] if match else None


def holds_pseudonym(value: Any) -> bool:
    """Whether plain data holds a pseudonym or the marker of a dropped field, at any depth or in a key."""
    text = msgspec.json.encode(value).decode()
    return bool(_ADDRESS.search(text) or _BRACKETED.search(text))


def is_dropped(value: Any) -> bool:
    """Whether the value is the marker of a dropped field."""
    return isinstance(value, str) and _DROPPED.fullmatch(value) is not None


def pseudonyms_in(text: str) -> list[tuple[int, int]]:
    """Where each starts and ends, in order."""
    addresses = [(match.start() - DIGITS, match.end()) for match in _ADDRESS.finditer(text)]
    return sorted([match.span() for match in _BRACKETED.finditer(text)] + addresses)


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
