"""`outcomes`."""

from pathlib import Path
from typing import Annotated

import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, opened, say


def outcomes(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="CSV or JSON Lines with request_id, outcome and, optionally, value."),
    ],
    experiment: Experiment = None,
    complete: Annotated[
        bool, typer.Option("--complete", help="The file is complete: a request that it omits did not have the outcome.")
    ] = False,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --complete, leave requests before this time unknown.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --complete, leave requests from this time on unknown.")
    ] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Add what happened after a request, such as a reopened ticket.

    Each row is matched to a record by its request id.

    Example: shadowlane outcomes reopened.csv --complete
    """
    from shadowlane.feedback.outcome_file import attach_file, period

    covered = period(complete, since, until)
    with opened(store, experiment, config) as (sql, name, settings):
        for message in attach_file(sql, name, file, settings.redactor(), covered):
            say(message)
