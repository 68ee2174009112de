"""Which experiments are redacted. Once one holds a redacted record, it takes no text that was not redacted."""

from collections.abc import Collection

import msgspec
import sqlalchemy as sa

from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.pseudonyms import KEY_VARIABLE, is_keyed
from shadowlane.store.dialects import insert
from shadowlane.store.ledgers import ensure_experiments
from shadowlane.store.process import MARK, mark_of
from shadowlane.store.schema import bodies, processes, records
from shadowlane.store.sql import SqlStore

_IS_MARKED = sa.select(sa.exists().where(processes.c.experiment == sa.bindparam("name"), processes.c.id == MARK))


class _Fingerprint(msgspec.Struct):
    fingerprint: str | None = None


_decode = msgspec.json.Decoder(_Fingerprint).decode


class UnredactedError(ShadowlaneError):
    """A command would write text to a redacted experiment as it is."""

    def __init__(self, experiment: str, what: str) -> None:
        super().__init__(
            f"The experiment {experiment!r} is redacted, and {what} would not be. Add [redact] to the config file, "
            f"with the service's settings and its key in {KEY_VARIABLE}. If the service has a redact= of its own, "
            'name it there: function = "pkg.mod:func".'
        )


def mark(connection: sa.Connection, experiments: Collection[str]) -> None:
    for name in sorted(experiments):
        if not is_marked(connection, name):
            ensure_experiments(connection, [name])
            row = {"experiment": name, "id": MARK, "state": msgspec.json.encode(mark_of(name))}
            connection.execute(insert(connection, processes), row)


def is_marked(connection: sa.Connection, experiment: str) -> bool:
    return bool(connection.scalar(_IS_MARKED, {"name": experiment}))


def is_redacted(connection: sa.Connection, experiment: str) -> bool:
    """Format 1 has no marks. There, the newest record shows whether a `Redactor` was in use."""
    newest = sa.select(sa.func.max(records.c.key)).where(records.c.experiment == experiment).scalar_subquery()
    body = sa.select(bodies.c.body).where(bodies.c.key == newest)
    return is_marked(connection, experiment) or any(map(from_a_redactor, connection.scalars(body).all()))


def from_a_redactor(body: bytes) -> bool:
    return is_keyed(_decode(body).fingerprint)


def refuse_if_redacted(sql: SqlStore, experiment: str, what: str) -> None:
    """For a command that has no redaction, before it writes `what`."""
    if sql.database.read(lambda connection: is_redacted(connection, experiment)):
        raise UnredactedError(experiment, what)


class Watch:
    """Tells a capturing process whether the store refuses its records for lack of redaction."""

    def __init__(self, sql: SqlStore, experiment: str, *, redacts: bool) -> None:
        self._database, self._experiment, self._redacts = sql.database, experiment, redacts
        self._looked_at_records = False

    def refusal(self) -> str | None:
        name = self._experiment
        if self._redacts:
            return None
        if not self._looked_at_records:  # Only once, since a record may be large.
            if self._database.read(lambda connection: is_redacted(connection, name)):
                self._database.write(lambda connection: mark(connection, [name]))
            self._looked_at_records = True
        if not self._database.read(lambda connection: is_marked(connection, name)):
            return None
        return (
            f"Shadowing has stopped: the experiment {name!r} is redacted, and this process does not redact. Give it "
            "redact=, or [redact] in the config file. To store requests as they are, use another experiment name."
        )
