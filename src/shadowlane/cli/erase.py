"""`purge`, `forget` and `rekey`."""

from collections import Counter
from typing import Annotated

import typer

from shadowlane import checks
from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, EveryExperiment, Store, checking, say
from shadowlane.config import load_config, redact_key
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.pseudonyms import KEY_VARIABLE, NO_KEY, Pseudonyms, subject_key_id


def purge(
    experiment: EveryExperiment = None,
    retention_days: Annotated[
        float | None,
        typer.Option(
            metavar="DAYS",
            help="How long records are kept. Default: what the service last set, or else the config file.",
        ),
    ] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Erase the records that are older than their retention, with their scores."""
    from shadowlane.store import erasure
    from shadowlane.store.sql import SqlStore

    settings = load_config(config)
    with checking():
        checks.days("--retention-days", retention_days)
    with SqlStore(store) as sql:
        names = sql.experiments() if experiment is None else [sql.experiment(experiment)]
        kept = {name: retention_days or erasure.retention(sql, name) or settings.retention_days for name in names}
        if not any(kept.values()):
            raise ShadowlaneError("No retention is set, so nothing was erased. Pass --retention-days.")
        for name, days in kept.items():
            erased = _listed(sum(erasure.purge(sql, name, days), Counter()))
            say(f"{name!r} keeps {days:g} days. {erased}" if days else f"{name!r} has no retention. {erased}")
        sql.database.wipe()


def forget(
    experiment: EveryExperiment = None,
    *,
    subjects: Annotated[
        list[str], typer.Option("--subject", metavar="ID", help="The person, as given to tag(subject=). Repeatable.")
    ],
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Erase a person's records, scores and queued jobs. Exits 2 if it could not search every subject."""
    from shadowlane.store import erasure
    from shadowlane.store.sql import SqlStore

    load_config(config)
    if not all(subject.strip() for subject in subjects):
        raise ShadowlaneError("--subject must not be blank.")
    keys = [Pseudonyms(key) for key in (redact_key(), NO_KEY) if key]
    stored = {*subjects, *(each.subject(subject) for each in keys for subject in subjects)}
    with SqlStore(store) as sql:
        name = None if experiment is None else sql.experiment(experiment)
        say(_listed(erasure.forget(sql, stored, name)))
        sql.database.wipe()
        by_pseudonym = all(map(subject_key_id, subjects))
        if not by_pseudonym and (rest := erasure.unsearchable(sql, [each.key_id for each in keys], name)):
            raise ShadowlaneError(
                f"Not searched: {rest:,} records or jobs, whose subjects are pseudonyms under a key that is not in "
                f"{KEY_VARIABLE}. Set it to the Redactor's key, and run this again."
            )


def rekey(store: Store = DEFAULT_STORE, config: ConfigFile = None) -> None:
    """Encrypt the whole store with the first key in SHADOWLANE_KEY. Services can keep running."""
    from shadowlane.store.rekey import rekey as encrypt
    from shadowlane.store.sql import SqlStore

    load_config(config)
    with SqlStore(store) as sql:
        encrypt(sql)
        sql.database.wipe()
    say("The store is encrypted with the first key in SHADOWLANE_KEY, and needs no other.")


def _listed(erased: Counter[str]) -> str:
    return f"Records erased: {erased['records']:,}." + (f" Queued jobs: {erased['jobs']:,}." if erased["jobs"] else "")
