"""`outcomes`."""

from pathlib import Path
from typing import Annotated

import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, opened, say


def outcomes(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="CSV or JSON Lines with request_id, outcome and, optionally, value.")
    ],
    experiment: Experiment = None,
    complete: Annotated[
        bool, typer.Option("--complete", help='The file lists every event, so other requests get "no".')
    ] = False,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --complete: leave earlier requests unknown.")
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="With --complete: requests from then on are too young to tell.")
    ] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Attach what happened afterwards, such as a reopened ticket, to the records with those request ids."""
    from shadowlane.feedback.outcome_file import attach_file, period

    covered = period(complete, since, until)
    with opened(store, experiment, config) as (sql, name, settings):
        for message in attach_file(sql, name, file, settings.redactor(), covered):
            say(message)
