"""Hiding in a later run what its record hides already.

A candidate may know the real value of a mask or of the subject from a source of its own, and quote it. Only hashes are
stored, so each part of the run's texts that could be such a value is hashed and compared.
"""

import html
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote, unquote_plus

import msgspec

from shadowlane.privacy.credential_names import SHORTEST, looks_secret, naming
from shadowlane.privacy.escapes import Unescaped
from shadowlane.privacy.masking import masked_data
from shadowlane.privacy.masks import MASK, keys_behind
from shadowlane.privacy.named_fields import FieldWalker
from shadowlane.privacy.pseudonyms import Pseudonyms, subject_key_id
from shadowlane.privacy.replacing import UNMISTAKABLE, Replacer, stands_out
from shadowlane.record import Record

_PIECE = re.compile(r"[A-Za-z0-9]++|[^\W\0-\x7f]++|\S")  # A word or a sign.
_MOST_PIECES = 24
_LONG_TOKEN = re.compile(r"[\w+/~-]++(?:\.[\w+/~-]++)*+=*+", re.ASCII)
_UNBROKEN = re.compile(rf"[!-~]{{{UNMISTAKABLE + 1},}}+")
_IMAGE = re.compile(r";base64,[A-Za-z0-9+/]++|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{4096,}+")
_LONGEST_KEY, _USUAL_KEY = 256, 64


def hidden_as_in(stored: Record, record: Record, keys: Pseudonyms | None) -> Record:
    """`record`, whose candidates ran on `stored`, made ready for redaction.

    Their copies of its credentials are masked. If they quote its subject, it has the real one again, so that the
    `Redactor` replaces each copy as it does in a live request.
    """
    as_json = msgspec.json.encode(stored).decode()
    masks = set(MASK.findall(as_json))
    subjects = keys if keys and subject_key_id(stored.subject or "") == keys.key_id else None
    if not masks and not subjects:
        return record
    texts = {each for line in _lines(record) - _lines(stored) for each in _readings(line)}
    if subjects:
        numbers = re.findall(r"[:,\[]([0-9]++)[,\]}]", msgspec.json.encode(record.candidates).decode())
        phrases = {each for text in texts for each in _phrases(text, spaces=2)}.union(numbers)
        guesses = {form for each in phrases for form in (each, each.lower(), each.upper(), each.title())}
        record = record.replace(subject=subjects.subject_among(guesses, stored.subject or "") or record.subject)
    known: set[str] = set()
    for its_keys, digests in keys_behind(masks, keys):
        known.update(its_keys.secrets_among(_parts(texts), digests) if its_keys else _from_environment())
    # A plain word that the record has in clear must stay so, or the two sides would differ by it.
    known = {each for each in known if len(each) >= SHORTEST and (stands_out(each) or each not in as_json)}
    return record.replace(candidates=masked_data(record.candidates, keys, known)) if known else record


def _lines(record: Record) -> set[str]:
    (walker := FieldWalker(Replacer(None, ()))).data(record)
    return {line for text in walker.texts for line in re.split("[\n\0]", _IMAGE.sub(" ", text))}


def _readings(text: str) -> set[str]:
    """As it is, and without the escapes of JSON, Python, HTML and URLs."""
    in_python = re.sub(r"\\([\\'\"])", r"\1", text)
    return {text, in_python, Unescaped(text).text, html.unescape(text), unquote(text), unquote_plus(text)}


def _phrases(text: str, spaces: int = _MOST_PIECES) -> Iterator[str]:
    """Each run of a few whole words and signs."""
    spans = [piece.span() for piece in _PIECE.finditer(text)]
    for at, (start, _) in enumerate(spans):
        for _, end in spans[at : at + _MOST_PIECES]:
            if (phrase := text[start:end]).count(" ") > spaces:
                break
            yield phrase


def _parts(texts: Iterable[str]) -> Iterator[str]:
    """What may be a credential: a phrase, a token of any length, or a long piece of what has no space in it."""
    for text in texts:
        yield from _phrases(text)
        yield from _LONG_TOKEN.findall(text)
    for word in {word for text in texts for word in _UNBROKEN.findall(text)}:
        longest = len(word) if len(word) <= _LONGEST_KEY else _USUAL_KEY
        for size in range(UNMISTAKABLE, longest + 1):
            yield from (word[start : start + size] for start in range(len(word) - size + 1))


def _from_environment() -> list[str]:
    """A mask from another machine cannot be compared. These are the credentials that a candidate here may have."""
    return [value for name, value in os.environ.items() if naming(name) and looks_secret(value)]
