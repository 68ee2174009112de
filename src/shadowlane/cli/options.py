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

Experiment = Annotated[
    str | None,
    typer.Argument(metavar="EXPERIMENT", help="The experiment's name. Leave it out if the store has only one."),
]
EveryExperiment = Annotated[
    str | None, typer.Argument(metavar="EXPERIMENT", help="The experiment's name. Default: every experiment.")
]
Store = Annotated[
    str,
    typer.Option(
        envvar="SHADOWLANE_STORE", metavar="PATH|URL", help="Where records are kept: a SQLite file or a PostgreSQL URL."
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The config file. Default: shadowlane.toml, if present.")
]
ToolsName = Annotated[
    str | None,
    typer.Option(metavar="MODULE:NAME", help="For an agent, its shadowlane.Tools. Recorded calls are played back."),
]
AllowUnverified = Annotated[
    bool,
    typer.Option("--allow-unverified", help="Run the candidate without a sandbox, so that nothing stops its effects."),
]
Judge = Annotated[
    str | None, typer.Option(metavar="NAME", help="The judge whose scores to use, if several have scored a metric.")
]
Timeout = Annotated[float, typer.Option(metavar="SECONDS", help="A candidate's run fails if it takes longer.")]
Concurrency = Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many requests to work on at once.")]
Port = Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port to listen on. 0 picks a free one.")]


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

    if not name:
        return None
    with checking():
        if not isinstance(tools := checks.imported(name), Tools):
            raise ValueError(f"--tools {name} must name a shadowlane.Tools, and is a {type(tools).__name__}.")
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
