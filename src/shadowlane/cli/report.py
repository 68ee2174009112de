"""`report` and `status`."""

import sys
from enum import StrEnum
from typing import Annotated

import msgspec
import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, opened
from shadowlane.config import load_config


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


def report(
    experiment: Experiment = None,
    output: Annotated[Format, typer.Option("--format", help="Text for people, JSON for programs.")] = Format.TEXT,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Compare each candidate with the primary: failures, latency, spend and scores."""
    from shadowlane.comparison.compare import build_report
    from shadowlane.comparison.text import print_report

    with opened(store, experiment, config) as (sql, name, settings):
        result = build_report(sql, name, settings)
    if output is Format.JSON:
        sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(result)) + b"\n")
    else:
        print_report(result)


def status(
    experiment: Annotated[str | None, typer.Argument(help="Default: every experiment.", show_default=False)] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Show what became of every request, and the state of the processes."""
    from shadowlane.comparison.text import print_status
    from shadowlane.store.sql import SqlStore

    load_config(config)  # A broken file is an error here, as for every command.
    with SqlStore(store) as sql:
        names = sql.experiments() if experiment is None else []
        print_status({name: sql.status(name) for name in names or [sql.experiment(experiment)]})
