"""`export`."""

import sys

import msgspec

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, opened


def export(experiment: Experiment = None, store: Store = DEFAULT_STORE, config: ConfigFile = None) -> None:
    """Write the records as JSON Lines, oldest first."""
    with opened(store, experiment, config) as (sql, name, _):
        for record in sql.records(name):
            sys.stdout.buffer.write(msgspec.json.encode(record) + b"\n")
