"""`purge`, `forget` and `rekey`."""

import os
from collections import Counter
from typing import Annotated

import typer

from shadowlane import checks
from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, EveryExperiment, Store, say
from shadowlane.config import Redaction, load_config
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.pseudonyms import Pseudonyms, subject_key_id


def purge(
    experiment: EveryExperiment = None,
    retention_days: Annotated[
        float | None, typer.Option(metavar="N", help="Default: what the service last set, or else the config file.")
    ] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Erase the records that are older than their retention, with their scores."""
    from shadowlane.store import erasure
    from shadowlane.store.sql import SqlStore

    settings = load_config(config)
    try:
        checks.days("--retention-days", retention_days)
    except ValueError as error:
        raise ShadowlaneError(str(error)) from None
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
    subjects: Annotated[list[str], typer.Option("--subject", metavar="ID", help="As given to tag(). Repeatable.")],
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Erase a person's records, scores and queued jobs. Exits 2 if it could not search every subject."""
    from shadowlane.store import erasure
    from shadowlane.store.sql import SqlStore

    variable = (load_config(config).redact or Redaction()).key_env
    if not all(subject.strip() for subject in subjects):
        raise ShadowlaneError("--subject must not be blank.")
    key = os.environ.get(variable, "").strip()
    keys = [Pseudonyms(key)] if key else []
    stored = {*subjects, *(each.subject(subject) for each in keys for subject in subjects)}
    with SqlStore(store) as sql:
        name = experiment and sql.experiment(experiment)
        say(_listed(erasure.forget(sql, stored, name)))
        sql.database.wipe()
        by_pseudonym = all(map(subject_key_id, subjects))
        if not by_pseudonym and (rest := erasure.unsearchable(sql, [each.key_id for each in keys], name)):
            raise ShadowlaneError(
                f"Not searched: {rest:,} records or jobs, whose subjects are pseudonyms under a key that is not in "
                f"{variable}. Set it to the Redactor's key, and run this again."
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
