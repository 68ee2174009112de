"""A file of outcomes, and what to tell the user about it."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from shadowlane.errors import ShadowlaneError
from shadowlane.feedback.outcomes import ALWAYS, Given, attach, complete, match, names_in
from shadowlane.importing.jsonl import LineError, in_file
from shadowlane.importing.table import TableRow, read_table
from shadowlane.privacy.applying import Redact
from shadowlane.store.outcome_names import outcome_name
from shadowlane.store.outcomes import Period, admit_names
from shadowlane.store.sql import SqlStore

_VALUES: dict[str, bool | None] = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), True),
    **dict.fromkeys(("no", "n", "false", "f", "0", "0.0"), False),
    **dict.fromkeys(("", "null", "nan", "na", "n/a", "\\n"), None),  # As databases and data frames write a blank.
}
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")


def period(completing: bool, since: str | None, until: str | None) -> Period | None:
    """The requests of which the file lists every event, if it does."""
    if not completing:
        if since or until:
            raise ShadowlaneError("--since and --until say which requests --complete covers. Add --complete.")
        return None
    start = ALWAYS[0] if since is None else _instant("--since", since)
    end = ALWAYS[1] if until is None else _instant("--until", until)
    if start >= end:
        raise ShadowlaneError(f"--since must be earlier than --until, got {since} and {until}.")
    return start, end


def attach_file(
    sql: SqlStore, experiment: str, path: Path, redact: Redact | None = None, covered: Period | None = None
) -> Iterator[str]:
    """Attach a file's outcomes, and yield messages for the user. The work is done as they are read."""
    rows = read_table(path, [("request_id",), ("outcome",)], optional=("value",))
    has_values = any("value" in row.cells for row in rows)
    with in_file(path, advice="\nNothing was attached."):
        given = _given(rows, "" if has_values else "yes")
    until = sql.status(experiment).last_key if covered else 0  # A record that arrives later was not looked up.
    matches = match(sql, experiment, given, redact)
    advice = "Check that these are the ids given to tag(request_id=), and that [redact] is the service's."
    if covered:
        if not matches:
            raise ShadowlaneError(f'No id in {path} is a record\'s, so --complete would give all a "no". {advice}')
        sql.database.write(partial(admit_names, experiment=experiment, names=names_in(given)))
    attached = attach(sql, experiment, given, matches, covered or ALWAYS)
    yield (
        f"Request ids: {len(attached.matched):,} have a record, and {len(attached.unmatched):,} have none, "
        "which is usual for requests that were not sampled."
    )
    if given and not matches:
        yield advice
    if rows and not has_values:
        yield 'The file has no column named value, so every row counts as "yes".'
    for name in sorted({name for each in matches for name in given[each]}):
        values = [given[each][name] for each in matches if name in given[each]]
        yield f"  {name}: {values.count(True):,} yes, {values.count(False):,} no, {values.count(None):,} blank"
    yield f"Records changed: {attached.changed:,}."
    if not covered:
        if matches and not has_values:
            yield 'Other records stay unknown. If the file lists every event, --complete gives them "no".'
        return
    filled, outside, newest = complete(sql, experiment, given, matches, covered, until)
    yield f'Records given "no" by --complete: {filled:,}.'
    if outside:
        yield f"Left as they were, listed or not, because they are outside the period: {outside:,}."
    if newest is not None and covered[1] == ALWAYS[1]:
        yield (
            f"That covers requests up to {datetime.fromtimestamp(newest, UTC):%Y-%m-%d %H:%M} UTC. If some are too "
            'young to have had the outcome, their "no" is early: a later "yes" replaces it, and --until skips them.'
        )


def _given(rows: list[TableRow], default: str) -> Given:
    given: dict[str, dict[str, bool | None]] = {}
    lines: dict[tuple[str, str], int] = {}
    for line, cells in rows:
        request_id, text = cells["request_id"], cells.get("value", default)
        if not request_id:
            raise LineError(line, "it has no request_id. Fill it in, or remove the row")
        if _ROUNDED.fullmatch(request_id):
            raise LineError(line, f"the request_id {request_id[:80]} has been rounded. Export that column as text")
        try:
            name = outcome_name(cells["outcome"])
        except ShadowlaneError as error:
            raise LineError(line, error) from None
        if text.lower() not in _VALUES:
            raise LineError(line, f"value must be yes, no, true, false, 1, 0 or blank, got {text[:80]!r}")
        value, known = _VALUES[text.lower()], given.setdefault(request_id, {})
        if known.get(name) is None:
            known[name], lines[request_id, name] = value, line
        elif value not in (None, known[name]):
            first = lines[request_id, name]
            raise LineError(line, f"line {first} gives {request_id[:80]!r} the opposite value for {name}. Keep one")
    return given


def _instant(option: str, text: str) -> float:
    try:
        time = datetime.fromisoformat(text)
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except ValueError:
        raise ShadowlaneError(f"{option} takes a time such as 2026-12-01 or 2026-12-01T09:00Z, got {text!r}.") from None
