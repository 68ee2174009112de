"""What the commands have in common."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shadowlane import checks
from shadowlane.config import Config, load_config, search_working_folder
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.actions.tools import Tools
    from shadowlane.store.sql import SqlStore

DEFAULT_STORE = "shadowlane.db"
WORK_REMAINS = 3  # The exit status of a command that has to be run again.

Experiment = Annotated[str | None, typer.Argument(help="Optional when the store holds one.", show_default=False)]
EveryExperiment = Annotated[str | None, typer.Argument(help="Default: every experiment.", show_default=False)]
Store = Annotated[
    str,
    typer.Option(
        "--store", envvar="SHADOWLANE_STORE", metavar="PATH|URL", help="A SQLite file, or a postgresql:// URL."
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The config file. Default: shadowlane.toml, if present.")
]
ToolsName = Annotated[
    str | None,
    typer.Option("--tools", metavar="PKG.MOD:TOOLS", help="An agent's Tools. Recorded calls are played back."),
]
AllowUnverified = Annotated[
    bool,
    typer.Option("--allow-unverified", help="Run the candidate in this process, where nothing keeps it from acting."),
]
Judge = Annotated[
    str | None, typer.Option("--judge", metavar="NAME", help="Whose scores to prefer, where several judges scored.")
]


@contextmanager
def opened(store: str, experiment: str | None, config: Path | None) -> Iterator[tuple["SqlStore", str, Config]]:
    """An existing store, the experiment's name and the settings."""
    from shadowlane.store.sql import SqlStore

    settings = load_config(config)
    with SqlStore(store) as sql:
        yield sql, sql.experiment(experiment), settings


def importable(value: Any) -> Any:
    """The callback of an option that takes an import string."""
    if value:
        search_working_folder()
    return value


def tools_named(name: str | None) -> "Tools | None":
    from shadowlane.actions.tools import Tools

    with checking():
        if not isinstance(tools := checks.imported(name) if name else None, Tools) and name:
            raise ValueError(f"--tools {name} must name a shadowlane.Tools.")
    return tools


@contextmanager
def checking() -> Iterator[None]:
    """The library refuses a bad option with ValueError. Here that is the user's mistake, and not a bug."""
    try:
        yield
    except ValueError as error:
        raise ShadowlaneError(str(error)) from None


def write(pieces: Iterable[bytes]) -> None:
    """To standard output, as they are. Typer ends quietly on a closed pipe, which a flush at exit would not."""
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()


def say(message: str) -> None:
    typer.echo(message, err=True)
