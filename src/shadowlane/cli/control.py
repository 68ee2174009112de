"""`status`, `pause` and `resume`."""

from typing import Annotated

import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, EveryExperiment, Experiment, Store, opened, say
from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError


def status(
    experiment: EveryExperiment = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Show what became of every request, and the state of the processes."""
    from shadowlane.report.ledger_blocks import status_blocks
    from shadowlane.report.terminal import print_text
    from shadowlane.store.sql import SqlStore

    load_config(config)  # A broken file is an error here, as for every command.
    with SqlStore(store) as sql:
        names = sql.experiments() if experiment is None else []
        print_text(status_blocks(sql, names or [sql.experiment(experiment)]))


def pause(experiment: Experiment = None, store: Store = DEFAULT_STORE, config: ConfigFile = None) -> None:
    """Stop shadowing in every process that uses this store. The primary keeps serving."""
    with opened(store, experiment, config) as (sql, name, _):
        sql.set_paused(name, True)
    say(f"Paused {name!r}. Running processes follow within a second or two; `shadowlane resume` undoes it.")


def resume(
    experiment: Experiment = None,
    candidate: Annotated[
        str | None, typer.Option(metavar="NAME", help="Resume only this candidate, which `watch` has paused.")
    ] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Shadow again after a pause, and run the candidates that `watch` has paused."""
    from shadowlane.report.format import variant
    from shadowlane.store.paused_candidates import resume_candidates

    with opened(store, experiment, config) as (sql, name, _):
        resumed = resume_candidates(sql, name, candidate)
        if candidate is None:
            sql.set_paused(name, False)
        elif not resumed:
            raise ShadowlaneError(f"No paused candidate is named {candidate!r}. `shadowlane status` lists them.")
    for each in resumed:
        say(f"{variant(*each)} runs again, and `watch` will not pause this version a second time.")
    say(f"Resumed {candidate or name!r}. Running processes follow within a second or two.")
