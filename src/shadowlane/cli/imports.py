"""`import`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from shadowlane import checks
from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Store, say
from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError


def import_(
    file: Annotated[str, typer.Argument(metavar="FILE", help="JSON Lines of records, or - for standard input.")],
    experiment: Annotated[
        str | None, typer.Option("--experiment", metavar="NAME", help="Store every line under this experiment.")
    ] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Add records to a store, all of them or none. Importing a file twice adds nothing."""
    from shadowlane.exchange.jsonl import LineError
    from shadowlane.exchange.native import read_native
    from shadowlane.exchange.staging import import_lines
    from shadowlane.store.sql import SqlStore

    load_config(config)  # A broken file is an error here, as for every command.
    if experiment is not None:
        try:
            checks.label("--experiment", experiment)
        except ValueError as error:
            raise ShadowlaneError(str(error)) from None
    source = "Standard input" if file == "-" else file
    try:
        # The store opens on first use, which is after the last line has been checked.
        with (
            nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as stream,
            SqlStore(store, create=True) as sql,
        ):
            loaded = import_lines(sql, read_native(stream), experiment)
    except OSError as error:
        raise ShadowlaneError(f"Cannot read {source}: {error.strerror}.") from None
    except LineError as error:
        raise ShadowlaneError(f"{source}, {error}\nNothing was imported.") from None
    extended = f", {loaded.extended:,} extended with runs, scores or a reference" if loaded.extended else ""
    names = ", ".join(map(repr, sorted(loaded.experiments)))
    say(f"Records of {names}: {loaded.added:,} added, {loaded.present:,} already there{extended}.")
    if loaded.ledgers:
        say(f"Ledgers: {loaded.ledgers:,} added or brought up to date.")
