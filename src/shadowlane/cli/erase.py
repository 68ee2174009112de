"""`purge`, `forget` and `rekey`."""

from collections import Counter
from typing import Annotated

import typer

from shadowlane import checks
from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, EveryExperiment, Store, checking, say
from shadowlane.config import load_config, redact_key
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.masking import masked_data
from shadowlane.privacy.pseudonyms import KEY_VARIABLE, NO_KEY, Pseudonyms, subject_key_id


def purge(
    experiment: EveryExperiment = None,
    retention_days: Annotated[
        float | None,
        typer.Option(
            metavar="DAYS",
            help="Erase what is older than this. Default: the retention that the service last set, or else the config "
            "file's.",
        ),
    ] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Erase old records.

    Their scores go with them, and so do the ledger's old counts by tag.

    Example: shadowlane purge --retention-days 30
    """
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
        list[str], typer.Option("--subject", metavar="ID", help="The person's id, as in tag(subject=). Repeatable.")
    ],
    untagged: Annotated[
        bool, typer.Option("--untagged", help="Also erase records without a subject in which the id appears.")
    ] = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Erase everything that is stored about one person.

    That is their records, scores and queued jobs, and the ledger's counts by tag that name them. The exit status is 2
    if something may remain.

    Example: shadowlane forget --subject customer-4711
    """
    from shadowlane.privacy.restoring import Restorer, built_in_forms
    from shadowlane.store import erasure
    from shadowlane.store.mentions import Ids, mentions
    from shadowlane.store.sql import SqlStore

    load_config(config)
    if not all(subject.strip() for subject in subjects):
        raise ShadowlaneError("--subject must not be blank.")
    own = Pseudonyms(key) if (key := redact_key()) else None
    keys = [each for each in (own, Pseudonyms(NO_KEY)) if each]
    given = {*subjects, *map(masked_data, subjects)}  # A subject may be an API key.
    stored = given | {each.subject(subject) for each in keys for subject in given}
    copies = {each.of("subject", subject.strip()) for each in keys for subject in given}
    raw = {subject.strip() for subject in subjects}
    ids = Ids(stored | copies | built_in_forms(raw, key), Restorer(raw, own)) if key and own else Ids(stored | copies)
    problems = []
    with SqlStore(store) as sql:
        name = None if experiment is None else sql.experiment(experiment)
        erased, left, of_others, unsearched = erasure.forget(sql, stored, name, ids), 0, 0, 0
        for found in (mentions(sql, ids, each, own) for each in (sql.experiments() if name is None else [name])):
            of_others += found.of_others
            unsearched += found.unsearched
            if untagged:
                erased += erasure.forget_untagged(sql, found)
            else:
                left += len(found.records) + len(found.jobs)
        say(_listed(erased))
        if of_others:
            say(f"Kept: {of_others:,} records or jobs of other subjects, in which the id appears.")
        sql.database.wipe()
        if left:
            problems.append(
                f"Not erased: {left:,} records or jobs that hold the id and have no subject. To erase them too, run "
                "this again with --untagged. To give requests a subject, call tag(subject=)."
            )
        by_pseudonym = all(map(subject_key_id, subjects))
        if not by_pseudonym and (rest := erasure.unsearchable(sql, [each.key_id for each in keys], name)):
            problems.append(
                f"Not searched: {rest:,} records or jobs, whose subjects are pseudonyms under a key that is not in "
                f"{KEY_VARIABLE}. Set it to the Redactor's key, and run this again."
            )
        if unsearched and not by_pseudonym:
            problems.append(
                f"Not searched: {unsearched:,} redacted records or jobs that have no subject, in which a pseudonym "
                f"may stand for the id. Nothing shows that their key is the one in {KEY_VARIABLE}. Set it to the "
                "Redactor's key, and run this again. If it had no key, only `shadowlane purge` erases them."
            )
    if problems:
        raise ShadowlaneError("\n".join(problems))


def rekey(store: Store = DEFAULT_STORE, config: ConfigFile = None) -> None:
    """Encrypt a store, or change its key.

    Everything is encrypted with the first key in SHADOWLANE_KEY. List any older keys after it, with commas between
    them. Services can keep running.

    Example: shadowlane rekey --store shadowlane.db
    """
    from shadowlane.store.rekey import rekey as encrypt
    from shadowlane.store.sql import SqlStore

    load_config(config)
    with SqlStore(store) as sql:
        encrypt(sql)
        sql.database.wipe()
    say("The store is encrypted with the first key in SHADOWLANE_KEY, and needs no other.")


def _listed(erased: Counter[str]) -> str:
    others = {"Queued jobs": erased["jobs"], "Tag values in the ledger": erased["tags"]}
    return f"Records erased: {erased['records']:,}." + "".join(f" {what}: {n:,}." for what, n in others.items() if n)
