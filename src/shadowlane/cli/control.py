"""`status`, `pause` and `resume`."""

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, EveryExperiment, Experiment, Store, opened, say
from shadowlane.config import load_config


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


def resume(experiment: Experiment = None, store: Store = DEFAULT_STORE, config: ConfigFile = None) -> None:
    """Shadow again after a pause."""
    with opened(store, experiment, config) as (sql, name, _):
        sql.set_paused(name, False)
    say(f"Resumed {name!r}. Running processes follow within a second or two.")
