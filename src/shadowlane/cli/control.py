"""`pause` and `resume`."""

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, opened, say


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
