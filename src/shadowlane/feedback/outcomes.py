"""What happened after a request, attached to its records by the id that the application tagged."""

import math
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError
from shadowlane.feedback.references import spellings
from shadowlane.plain import as_text
from shadowlane.privacy.applying import Redact, keys_of, redacted_alone
from shadowlane.privacy.masking import masked_data
from shadowlane.record import Frozen
from shadowlane.store.outcome_names import by_stored_name
from shadowlane.store.outcomes import Period, admit_names, by_request, set_outcomes, with_request_id
from shadowlane.store.sql import SqlStore, pages

ALWAYS: Period = (-math.inf, math.inf)

Given = Mapping[str, Mapping[str, bool | None]]  # By request id, then by name. None is unknown.
Matches = Mapping[str, Mapping[int, float]]  # By request id: the key and time of each of its records.


class Attached(Frozen, frozen=True):
    """The request ids that a record has, those that none has, and how many records came out different."""

    matched: list[str]
    unmatched: list[str]
    changed: int


class Completed(NamedTuple):
    filled: int  # Records that got a "no".
    outside: int  # Records from before or after the period.
    newest: float | None  # The time of the latest record within it.


def add_outcomes(
    store: str | os.PathLike[str],
    outcomes: Mapping[str, Mapping[str, bool | None]],
    *,
    experiment: str | None = None,
    redact: Redact | None = None,
) -> Attached:
    """Attach yes-or-no results to stored records. It blocks while it reads and writes the store, and never creates one.

    Args:
        store: A SQLite file's path, or a `postgresql://` URL.
        outcomes: By the `request_id` given to `tag`, such as `{"r-17": {"refund_reversed": True}}`. A value replaces
            an earlier one, and None changes nothing.
        experiment: Optional when the store holds one.
        redact: The `Shadow`'s, in case it changes request ids. By default the config file's `[redact]`.
    """
    if not isinstance(store, str | os.PathLike):
        raise ShadowlaneError(f"add_outcomes cannot write to a {type(store).__name__}. Pass a store's path or URL.")
    given = _checked(outcomes)
    with SqlStore(store) as sql:
        name = sql.experiment(experiment)
        return attach(sql, name, given, match(sql, name, given, redact or load_config(None).redactor()))


def match(sql: SqlStore, experiment: str, ids: Iterable[str], redact: Redact | None) -> Matches:
    """Find each id's records. A store can hold an id both as it is and redacted, if redaction began meanwhile."""
    forms = {each: [_stored_forms(spelt, redact) for spelt in spellings(each.strip())] for each in ids}
    wanted = list({form for ways in forms.values() for way in ways for form in way})
    found: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for form, key, time in by_request(sql, experiment, wanted):
        found[form][key] = time
    matches = {}
    for each, ways in forms.items():
        for way in ways:
            if records := {key: time for form in way for key, time in found.get(form, {}).items()}:
                matches[each] = records
                break
    return matches


def attach(sql: SqlStore, experiment: str, given: Given, matches: Matches, period: Period = ALWAYS) -> Attached:
    """All is checked first, and then written a page at a time, so that no capture waits for long."""
    values: defaultdict[int, dict[str, bool]] = defaultdict(dict)
    for request_id, records in matches.items():
        for key in (key for key, time in records.items() if period[0] <= time < period[1]):
            for name, value in given[request_id].items():
                if value is not None and values[key].setdefault(name, value) != value:
                    raise ShadowlaneError(
                        f"{request_id[:80]!r} and another id name the same record, and differ in {name}. Keep one."
                    )
    if names := {name for each in values.values() for name in each}:
        sql.database.write(partial(admit_names, experiment=experiment, names=names))
    writes = (partial(set_outcomes, experiment=experiment, values=dict(page)) for page in pages(values.items()))
    changed = sum(map(sql.database.write, writes))
    return Attached(list(matches), [each for each in given if each not in matches], changed)


def complete(sql: SqlStore, experiment: str, given: Given, matches: Matches, period: Period, until: int) -> Completed:
    """Gives "no" wherever a record has no value, unless `given` says that it is unknown."""
    names = names_in(given)
    listed = {(key, name) for each, records in matches.items() for key in records for name in given[each]}
    filled = outside = 0
    newest = -math.inf
    for page in with_request_id(sql, experiment, until):
        within = {key: time for key, time in page if period[0] <= time < period[1]}
        values = {key: {name: False for name in names if (key, name) not in listed} for key in within}
        filled += sql.database.write(partial(set_outcomes, experiment=experiment, values=values, replace=False))
        outside += len(page) - len(within)
        newest = max([newest, *within.values()])
    return Completed(filled, outside, newest if newest > -math.inf else None)


def names_in(given: Given) -> Collection[str]:
    return sorted({name for each in given.values() for name in each})


def _stored_forms(request_id: str, redact: Redact | None) -> Collection[str]:
    if redact is None:
        return {request_id, masked_data(request_id)}
    forms = {request_id, (redacted_alone(redact, request_id=request_id).request_id or "").strip() or request_id}
    keys = keys_of(redact)
    return forms | {keys.dropped(masked_data(request_id, keys))} if keys else forms  # If it held the subject.


def _checked(outcomes: object) -> Given:
    if not isinstance(outcomes, Mapping) or not all(isinstance(each, Mapping) for each in outcomes.values()):
        raise ShadowlaneError('outcomes must map request ids to results, such as {"r-17": {"refund_reversed": True}}.')
    given: dict[str, dict[str, bool | None]] = {}
    for request_id, results in outcomes.items():
        # As `tag` does it, so that a number or a UUID matches.
        if request_id is None or not (text := as_text(str(request_id))).strip():
            raise ShadowlaneError(f"A request id must not be blank, got {request_id!r}.")
        if text in given:
            raise ShadowlaneError(f"Two request ids are both {text[:80]!r} as text. Keep one.")
        for name, value in results.items():
            if value not in (True, False, None):
                raise ShadowlaneError(f"The outcome {name} must be True, False or None, got {repr(value)[:80]}.")
        given[text] = by_stored_name({name: None if value is None else bool(value) for name, value in results.items()})
    return given
