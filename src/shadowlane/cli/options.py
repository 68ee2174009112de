"""What the commands that read a store have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadowlane.config import Config, load_config

if TYPE_CHECKING:
    from shadowlane.store.sql import SqlStore

DEFAULT_STORE = "shadowlane.db"

Experiment = Annotated[str | None, typer.Argument(help="Optional when the store holds one.", show_default=False)]
EveryExperiment = Annotated[str | None, typer.Argument(help="Default: every experiment.", show_default=False)]
Store = Annotated[
    str, typer.Option("--store", envvar="SHADOWLANE_STORE", metavar="PATH|URL", help="A SQLite file, or PostgreSQL.")
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The config file. Default: shadowlane.toml, if present.")
]


@contextmanager
def opened(store: str, experiment: str | None, config: Path | None) -> Iterator[tuple["SqlStore", str, Config]]:
    """An existing store, the experiment's name and the settings."""
    from shadowlane.store.sql import SqlStore

    settings = load_config(config)
    with SqlStore(store) as sql:
        yield sql, sql.experiment(experiment), settings


def say(message: str) -> None:
    typer.echo(message, err=True)
