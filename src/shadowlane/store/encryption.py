"""Encryption of what a store holds, and the keyed digests by which it looks things up."""

import hashlib
import hmac
import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from shadowlane.errors import LockedOutError, ShadowlaneError, missing_extra
from shadowlane.store import KEY_VARIABLE as KEY_VARIABLE

CLEAR = "none"  # In place of a key's id.

_MIN_KEY_CHARS = 16
_SEALED = b"\0"  # No JSON starts so. The key's id, the nonce and the ciphertext follow.
_ID_END, _NONCE_END = 9, 21


class Header(NamedTuple):
    """The one row of a store's format table."""

    version: int
    salt: bytes
    keys: str  # The ids of those in use, with spaces between. The first one seals what is written.
    pepper: bytes  # The key of the digests. It is sealed, and outlives a rotation, so that they stay valid.


def given_keys() -> list[str]:
    """The keys in the environment, the newest first."""
    keys = os.environ.get(KEY_VARIABLE, "").replace(",", " ").split()
    if any(len(key) < _MIN_KEY_CHARS for key in keys):
        raise ShadowlaneError(
            f"{KEY_VARIABLE} takes keys of at least {_MIN_KEY_CHARS} characters, with no space in them and commas "
            "between them. Make one with: openssl rand -hex 32"
        )
    return keys


class Encryption:
    """The keys of one store. It seals and unseals values, and makes the digests by which they are found."""

    def __init__(self, name: str, keys: Sequence[str]) -> None:
        self._name, self._keys = name, keys
        self._header: Header | None = None
        self._ciphers: dict[str, Any] = {}
        self._pepper = b""
        self.in_use = [CLEAR]
        if keys:
            try:
                from cryptography.exceptions import InvalidTag
                from cryptography.hazmat.primitives.ciphers.aead import AESGCMSIV
            except ImportError:
                raise missing_extra(f"{KEY_VARIABLE} is set, and encryption", "encryption") from None
            # Plain GCM allows 2**32 random nonces a key, which a busy store would pass in weeks.
            self._cipher, self._failures = AESGCMSIV, (InvalidTag, ValueError)

    @property
    def newest(self) -> str:
        return next(iter(self._ciphers), CLEAR)

    def new_header(self, version: int) -> Header:
        self._header = None
        self._derive(salt := os.urandom(16))
        self._pepper, self.in_use = os.urandom(32), [self.newest]
        return self.with_keys(Header(version, salt, "", b""), self.in_use)

    def with_keys(self, header: Header, in_use: Sequence[str]) -> Header:
        return header._replace(keys=" ".join(in_use), pepper=self._sealed(in_use[0], self._pepper, b"pepper"))

    def admit(self, header: Header) -> None:
        """Raises unless this process has every key that the store uses."""
        if header != self._header:
            self._header = None
            self._derive(header.salt)
            if not set(in_use := header.keys.split()) <= {CLEAR, *self._ciphers}:
                raise self._locked_out()
            self.in_use = in_use
            self._pepper = header.pepper if in_use[0] == CLEAR else self.unseal(header.pepper, b"pepper")
            self._header = header

    def seal(self, data: bytes, purpose: bytes) -> bytes:
        return self._sealed(self.in_use[0], data, purpose)

    def unseal(self, blob: bytes, purpose: bytes) -> bytes:
        if blob[:1] != _SEALED:
            if CLEAR in self.in_use:
                return blob
        elif (cipher := self._ciphers.get(blob[1:_ID_END].decode("latin-1"))) is None:
            raise self._locked_out()
        else:
            try:
                return bytes(cipher.decrypt(blob[_ID_END:_NONCE_END], blob[_NONCE_END:], purpose))
            except self._failures:
                pass
        raise ShadowlaneError(f"A value in {self._name} fails authentication: it is damaged, or was altered.")

    def unseal_all(self, blobs: list[bytes], purpose: bytes) -> list[bytes]:
        if CLEAR in self.in_use and min(blobs, default=b"")[:1] != _SEALED:  # A sealed value would sort first.
            return blobs
        return [self.unseal(blob, purpose) for blob in blobs]

    def digest(self, text: str) -> str:
        return hmac.digest(self._pepper, text.encode(errors="backslashreplace"), "sha256")[:16].hex()

    def _sealed(self, key_id: str, data: bytes, purpose: bytes) -> bytes:
        if key_id == CLEAR:
            return data
        nonce = os.urandom(_NONCE_END - _ID_END)
        return b"".join((_SEALED, key_id.encode(), nonce, self._ciphers[key_id].encrypt(nonce, data, purpose)))

    def _derive(self, salt: bytes) -> None:
        derived = [_stretched(key, salt) for key in self._keys]
        self._ciphers = {each[32:].hex(): self._cipher(each[:32]) for each in derived}

    def _locked_out(self) -> ShadowlaneError:
        if not self._keys:
            return LockedOutError(f"The store at {self._name} is encrypted. Set {KEY_VARIABLE} to its key.")
        return LockedOutError(
            f"The store at {self._name} is encrypted with a key that is not in {KEY_VARIABLE}. "
            "Until `shadowlane rekey` has finished, give both keys: NEW,OLD."
        )


@lru_cache(maxsize=16)
def _stretched(key: str, salt: bytes) -> bytes:
    return hashlib.scrypt(os.fsencode(key), salt=salt, n=2**14, r=8, p=1, dklen=36)


def encryption_of(dialect: sa.Dialect) -> Encryption:
    """It is kept on the dialect, which each database has for itself, and which is all that a column's type sees."""
    encryption: Encryption = vars(dialect)["encryption"]
    return encryption


class Sealed(sa.TypeDecorator[bytes]):
    """A column that is encrypted whenever the store is, so that no query can forget it."""

    impl, cache_ok = sa.LargeBinary, True

    def __init__(self, purpose: bytes) -> None:
        super().__init__()
        self.purpose = purpose

    def process_bind_param(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return value and encryption_of(dialect).seal(value, self.purpose)

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> bytes | None:
        return value and encryption_of(dialect).unseal(value, self.purpose)
