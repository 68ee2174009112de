"""What stands for a credential: `[secret:<hex>]`, of which four digits name the key and sixteen are a keyed hash."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from shadowlane.privacy.credentials import is_issued
from shadowlane.privacy.pseudonyms import DIGITS, KEY_VARIABLE, MASK_KEY_DIGITS, Pseudonyms

MASK = re.compile(rf"\[secret:[0-9a-f]{{{DIGITS}}}\]")
_KEY_ID = slice(len("[secret:"), len("[secret:") + MASK_KEY_DIGITS)
# A key that was drawn at random cannot be guessed, so its mask needs no secret and is the same on every machine.
_PUBLIC = Pseudonyms("shadowlane")
_FOR_THIS_PROCESS = secrets.token_hex(32)


def mask(secret: str, keys: Pseudonyms | None = None) -> str:
    """`keys` are a `Redactor`'s. Without the key, a guess at a password cannot be tested."""
    keys = _PUBLIC if is_issued(secret) else keys or _default_keys()
    return f"[secret:{keys.key_id[:MASK_KEY_DIGITS]}{keys.of('secret', secret)[_KEY_ID.stop :]}"


def keys_behind(masks: set[str], keys: Pseudonyms | None) -> list[tuple[Pseudonyms | None, set[str]]]:
    """The masks' hashes, by the key that made them. None stands for any key that this process lacks."""
    known = {each.key_id[:MASK_KEY_DIGITS]: each for each in (_PUBLIC, keys or _default_keys())}
    digests: dict[Pseudonyms | None, set[str]] = {}
    for each in masks:
        digests.setdefault(known.get(each[_KEY_ID]), set()).add(each[_KEY_ID.stop : -1])
    return list(digests.items())


def counterparts(ours: Any, theirs: Any) -> dict[str, str]:
    """For each mask in `theirs`, the one in the same place in `ours`, if that was made with another key."""
    found = [MASK.findall(msgspec.json.encode(each, order="sorted").decode()) for each in (ours, theirs)]
    return {their: our for our, their in zip(*found, strict=False) if our[_KEY_ID] != their[_KEY_ID]}


def translated(value: Any, masks: dict[str, str]) -> str:
    """The value as JSON, with some masks exchanged for others."""
    return MASK.sub(lambda each: masks.get(each[0], each[0]), msgspec.json.encode(value).decode())


def _default_keys() -> Pseudonyms:
    return _keys(os.environ.get(KEY_VARIABLE, "").strip(), os.environ.get("XDG_STATE_HOME"))


@cache
def _keys(given: str, state: str | None) -> Pseudonyms:
    """The key is never kept in a store or beside one, where a copy of the store would take it along."""
    if not given:
        with suppress(OSError, ValueError, RuntimeError):
            given = _from_file(Path(state or Path.home() / ".local" / "state", "shadowlane", "mask-key"))
    return Pseudonyms(given or _FOR_THIS_PROCESS)


def _from_file(path: Path) -> str:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A link appears whole or not at all, so processes that start together all read the first one's key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as new, suppress(FileExistsError):
            new.write(secrets.token_hex(32))
            new.flush()
            os.link(new.name, path)
    return path.read_text().strip()
