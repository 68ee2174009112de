"""Hiding in a later run what its record hides already. Only hashes are stored, so each word of the run is tried."""

import re

import msgspec

from shadowlane.privacy.credential_names import is_opaque
from shadowlane.privacy.masking import without_copies
from shadowlane.privacy.masks import MASK, mask
from shadowlane.privacy.pseudonyms import Pseudonyms, subject_key_id
from shadowlane.record import Record, Run

# A credential may hold any sign, so the text is cut into words in several ways.
_WORDS = [re.compile(each) for each in (r"[^\s\"'`]+", r"[^\s\"'`=:/&?,;()<>\[\]{}]+", r"[\w-]+")]
_ESCAPE = re.compile(r"\\+[nrt]?")


def hidden_as_in(record: Record, run: Run, keys: Pseudonyms | None) -> Run:
    """A candidate may know the real value of a mask or of the subject from a source of its own, and quote it."""
    masks = set(MASK.findall(msgspec.json.encode(record).decode()))
    subjects = keys if keys and subject_key_id(record.subject or "") == keys.key_id else None
    if not masks and not subjects:
        return run
    text = _ESCAPE.sub(" ", msgspec.json.encode(run).decode())
    words = {form for each in _WORDS for word in each.findall(text) for form in (word, word[:-1], word.strip(".,;:!?"))}
    hidden = {}
    for word in words:
        if masks and (is_opaque(word) or len(word) >= 16) and (its_mask := mask(word, keys)) in masks:
            hidden[word] = its_mask
        elif subjects and len(word) >= (6 if word.isdigit() else 3) and subjects.subject(word) == record.subject:
            hidden[word] = subjects.of("subject", word)
    hidden.pop(record.subject or "", None)
    return without_copies(run, hidden) if hidden else run
