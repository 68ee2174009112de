"""A record with a mask in place of each credential. Every record is masked, whether or not it is redacted."""

from collections.abc import Iterable
from typing import TypeVar

from shadowlane.privacy.assignments import by_name
from shadowlane.privacy.credentials import by_form
from shadowlane.privacy.named_fields import FieldWalker
from shadowlane.privacy.pseudonyms import Pseudonyms, is_keyed
from shadowlane.privacy.replacing import Replacer
from shadowlane.record import Record, fingerprint

T = TypeVar("T")


def masked(record: Record, keys: Pseudonyms | None = None) -> Record:
    """The very same record if it holds no credential. `keys` are a `Redactor`'s."""
    result = masked_data(record, keys)
    # Users search by these two, so each must get the mask that it would get alone.
    subject, request_id = (each and masked_data(each, keys) for each in (record.subject, record.request_id))
    if result is record and subject is record.subject:
        return record
    if result.input is not record.input and record.fingerprint and not is_keyed(record.fingerprint):
        result = result.replace(fingerprint=fingerprint(result.input))  # The old one would confirm a guess.
    return result.replace(subject=subject, request_id=request_id)


def masked_data(value: T, keys: Pseudonyms | None = None, known: Iterable[str] = ()) -> T:
    """The same for a text, plain data or a part of a record. Copies of the `known` credentials are masked too.

    A first walk masks the fields that are named as credentials, and gathers all texts. Those are searched as one, with
    a NUL between them, since starting a search costs more than reading a table's cell. If that changes any, a second
    walk puts them in their places.
    """
    replacer = Replacer(keys, known)
    walker = FieldWalker(replacer)
    try:
        result: T = walker.data(value)
        old = "\0".join(walker.texts)
        new = replacer.with_copies(old, by_form(old) + by_name(old))
        if new is not old:
            walker.rewrite(new)
            result = walker.data(value)
    except RecursionError:
        return value  # Data that is too deep to walk is too deep to be stored.
    return result
