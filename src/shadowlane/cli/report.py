"""`report`."""

import os
import sys
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Annotated, Literal

import msgspec
import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Judge, Store, opened, write
from shadowlane.errors import ShadowlaneError
from shadowlane.report.blocks import Block, shortened

Format = Literal["text", "json", "markdown"]

Since = Annotated[
    str | None,
    typer.Option(
        metavar="TIME",
        help="Use only requests from this time on: a date, a time (UTC unless it has a zone), or an age such as 24h.",
    ),
]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", help="Use only requests before this time. A date includes that whole day.")
]


def show(result: msgspec.Struct, blocks: Iterable[Block], output: Format) -> None:
    from shadowlane.report.markdown import print_markdown
    from shadowlane.report.terminal import print_text

    if output == "json":
        write([msgspec.json.format(msgspec.json.encode(result)), b"\n"])
    else:
        (print_markdown if output == "markdown" else print_text)(blocks)
        sys.stdout.flush()


def report(
    experiment: Experiment = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TAG",
            help="Also compare for each value of a tag, of a trait such as language, or of day or hour. Repeatable.",
        ),
    ] = None,
    output: Annotated[
        Literal[Format, "html"],
        typer.Option("--format", help="Use markdown for a pull request, and html for a file with plots and examples."),
    ] = "text",
    everything: Annotated[
        bool, typer.Option("--all", help="Print every table and row. JSON and HTML always have them all.")
    ] = False,
    since: Since = None,
    until: Until = None,
    worst: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many of the worst pairs to list. --all adds their tool calls.")
    ] = 5,
    judge: Judge = None,
    no_text: Annotated[
        bool, typer.Option("--no-text", help="Leave the text of requests and answers out of the HTML.")
    ] = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Show how each candidate compares with the primary.

    The report begins with the answer and the next step. Then come failures, latency, cost, scores and tool calls.

    Example: shadowlane report --by language --since 7d
    """
    from shadowlane.analysis.experiment import read_experiment
    from shadowlane.analysis.window import window_of
    from shadowlane.gate.answer import answer_blocks, answer_of, required_fields
    from shadowlane.report.compare import report_of
    from shadowlane.report.layout import report_blocks

    if no_text and output != "html":
        raise ShadowlaneError("--no-text works only with --format html. Add that, or leave it out.")
    window = window_of(since, until)
    with opened(store, experiment, config) as (sql, name, settings):
        # The JSON has no answer, and equals what `compare` returns.
        fields = () if output == "json" else required_fields(settings)
        data = read_experiment(sql, name, settings, by=by or (), judge=judge, fields=fields, window=window)
        if output == "html":
            from shadowlane.web.cache import CachedExperiment
            from shadowlane.web.overview import page

            cached = CachedExperiment(sql, name, settings, data)
            write([page(cached, by or None, worst, live=False, with_text=not no_text)])
        elif output == "json":
            show(report_of(name, data, worst), (), "json")
        else:
            found = report_of(name, data, worst)
            flags = {"--store": store, "--config": config, "--judge": judge, "--since": since, "--until": until}
            answer = answer_blocks(answer_of(found, data, settings), partial(_arguments, experiment, flags))
            blocks = [*answer, *report_blocks(found)]
            show(found, blocks if everything else shortened(blocks), output)


def _arguments(experiment: str | None, flags: Mapping[str, object], command: str) -> list[str]:
    """What points another command at this report's records. A URL is not repeated, since it can hold a password."""
    taken = {"gate": list(flags), "ui": ["--store", "--config", "--judge"]}.get(command, ["--store", "--config"])
    given = {flag: str(flags[flag]) for flag in taken if flags[flag] is not None}
    if given["--store"] == os.environ.get("SHADOWLANE_STORE", DEFAULT_STORE):
        del given["--store"]
    elif "://" in given["--store"]:
        given["--store"] = "URL"
    return [*([experiment] if experiment else []), *(word for each in given.items() for word in each)]
