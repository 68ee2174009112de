"""The built-in `redact=`."""

import logging
import os
import re
import secrets
import threading
from collections.abc import Iterable, Mapping
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shadowlane import checks
from shadowlane.errors import ShadowlaneError, missing_extra
from shadowlane.plain import as_json_data
from shadowlane.privacy.detector import MOST_STUCK, Detector, loaded, out_of_time
from shadowlane.privacy.fields import Selection
from shadowlane.privacy.masking import masked
from shadowlane.privacy.pseudonyms import KEY_VARIABLE, KIND, NO_KEY, Pseudonyms, subject_key_id
from shadowlane.privacy.subjects import Subject
from shadowlane.record import Record, fingerprint
from shadowlane.threads import StuckError, call_once, count_stuck

if TYPE_CHECKING:
    import regex

logger = logging.getLogger("shadowlane")


class Redactor(checks.FixedOptions):
    """Replaces personal data and credentials anywhere in a record with keyed pseudonyms. Pass it as `redact=`.

    It finds emails, phone numbers, payment cards, IBANs, US social security numbers, IP addresses and API keys.

    Args:
        key: The secret behind the pseudonyms. By default `SHADOWLANE_REDACT_KEY`, or else a random one. Subjects
            are then hashed without a secret, so that `shadowlane forget` can still find them.
        patterns: More to find, as regular expressions by name.
        drop: Paths of fields that are not stored, such as "input.password" or "steps.args.card".
        keep: If given, the paths of the only fields that are stored. They are still redacted.
        detector: Finds names and addresses. A function from a text to `(start, end, label)` spans or Presidio's
            results, its import string, or the name or folder of a token-classification model.
        timeout: The seconds that the patterns and the detector may take for one record.
    """

    def __init__(
        self,
        *,
        key: str | bytes | None = None,
        patterns: Mapping[str, str | re.Pattern[str]] | None = None,
        drop: Iterable[str] = (),
        keep: Iterable[str] | None = None,
        detector: Detector | str | Path | None = None,
        timeout: float = 30.0,
    ) -> None:
        if not all(map(find_spec, ("phonenumbers", "stdnum", "regex"))):
            raise missing_extra("Redactor", "redact")
        checks.seconds("timeout", timeout, zero=False)
        self._timeout = timeout
        self._patterns = _compiled({} if patterns is None else patterns)
        self._selection = Selection.of(drop, keep)
        if key is None:
            key = os.environ.get(KEY_VARIABLE) or None
        self._random_key = key is None
        self._pseudonyms = Pseudonyms(secrets.token_bytes(32) if key is None else key)
        self._subjects = Pseudonyms(NO_KEY) if key is None else self._pseudonyms
        self._key_id = self._pseudonyms.key_id
        sources = {name: [each.pattern, each.flags] for name, each in self._patterns.items()}
        named = str(detector) if isinstance(detector, str | Path) else detector is not None
        self._identity = fingerprint([self._key_id, sources, list(map(sorted, self._selection)), named])
        self._given_detector = detector
        self._load()
        if self._random_key:
            logger.warning(
                "Redactor has no key, so it made a random one. Pseudonyms will differ between processes and restarts. "
                "Subjects are hashed without a secret, so that `shadowlane forget` finds them, and whoever reads the "
                "store can test a guess at one. Set %s.",
                KEY_VARIABLE,
            )

    def __call__(self, record: Record) -> Record:
        """A redacted copy. Raises if a pattern or the detector fails or runs out of time."""
        if self._detector is None:
            return self._redacted(record)
        if count_stuck(self._stuck) >= MOST_STUCK:
            raise ShadowlaneError("The detector is still stuck on earlier records. The record is not stored.")
        try:
            return call_once(partial(self._redacted, record), self._timeout)
        except StuckError as error:
            self._stuck.add(error.thread)
            raise out_of_time("The detector", self._timeout) from None

    def __repr__(self) -> str:
        return f"Redactor(key_id={self._key_id!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A model or an import string is loaded again by name."""
        return {name: value for name, value in vars(self).items() if name not in ("_detector", "_stuck")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._load()

    def _load(self) -> None:
        import_module("shadowlane.privacy.walk")  # Now, since a fork during an import leaves the module half made.
        self._stuck = set[threading.Thread]()
        self._detector = None if self._given_detector is None else loaded(self._given_detector)

    def _redacted(self, record: Record) -> Record:
        from shadowlane.privacy.text import TextRedactor  # These need the extra.
        from shadowlane.privacy.walk import RecordWalker

        keyed = self._pseudonyms
        record = masked(record, keyed)
        raw = (record.subject or "").strip()
        subject = Subject(raw, self._subjects.of("subject", raw)) if raw and not subject_key_id(raw) else None
        texts = TextRedactor(keyed, self._patterns, self._detector, self._timeout, subject)
        result = RecordWalker(texts, self._selection, record).struct(record, self._selection)
        if subject and record.request_id and subject.pseudonym in texts.redacted(record.request_id):
            # Dropped whole, so that an outcome, which comes with the id and without the subject, can still find it.
            result = result.replace(request_id=keyed.dropped(record.request_id.strip()))
        of_input = record.fingerprint or fingerprint(as_json_data(record.input))
        return result.replace(
            subject=self._subjects.subject(record.subject) if record.subject and raw else None,
            fingerprint=keyed.fingerprint(of_input, names_key=not raw),
        )


def _compiled(patterns: Mapping[str, str | re.Pattern[str]]) -> "dict[str, regex.Pattern[str]]":
    """Compile with `regex`, because a match in `re` can be neither timed out nor interrupted."""
    import regex

    if not isinstance(patterns, Mapping):
        raise TypeError('patterns must map names to regular expressions, such as {"staff": "E[0-9]+"}.')
    compiled = {}
    for name, given in patterns.items():
        if not isinstance(name, str) or not KIND.fullmatch(name) or name == "dropped":
            raise ValueError(
                f"A pattern's name must be up to 32 of a-z, 0-9 and _, start with a letter, and not be 'dropped', "
                f"got {name!r}."
            )
        source, flags = (given.pattern, given.flags) if isinstance(given, re.Pattern) else (given, 0)
        if not isinstance(source, str) or not source:
            raise TypeError(f"The pattern {name!r} must be a regular expression, got {given!r}.")
        try:
            # The two libraries give their flags the same names, but not the same numbers.
            compiled[name] = regex.compile(source, sum(getattr(regex, str(each.name)) for each in re.RegexFlag(flags)))
        except regex.error as error:
            raise ValueError(f"The pattern {name!r} is not a valid regular expression: {error}.") from None
    return compiled
