"""`export`."""

import sys
from typing import Annotated

import msgspec
import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, opened


def export(
    experiment: Experiment = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Add the ledger and every judge's results, so that a report can be rebuilt.")
    ] = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Write the records as JSON Lines, oldest first."""
    from shadowlane.exchange.lines import export_lines

    with opened(store, experiment, config) as (sql, name, _):
        for line in export_lines(sql, name, everything=everything):
            sys.stdout.buffer.write(msgspec.json.encode(line) + b"\n")
    sys.stdout.buffer.flush()  # Here Typer ends quietly on a closed pipe, which the interpreter's exit does not.
