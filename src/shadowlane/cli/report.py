"""`report`."""

import os
import sys
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import partial
from typing import Annotated

import msgspec
import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Judge, Store, opened, write
from shadowlane.errors import ShadowlaneError
from shadowlane.report.blocks import Block, shortened


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"


Output = Annotated[Format, typer.Option("--format", help="Markdown suits a pull-request comment.")]
Since = Annotated[
    str | None,
    typer.Option(
        metavar="TIME", help="Only requests from this date or time (UTC unless it has a zone), or 24h or 7d ago."
    ),
]
Until = Annotated[
    str | None, typer.Option(metavar="TIME", help="Only requests before this time. A date includes all of that day.")
]


def show(result: msgspec.Struct, blocks: Iterable[Block], output: Format) -> None:
    from shadowlane.report.markdown import print_markdown
    from shadowlane.report.terminal import print_text

    if output is Format.JSON:
        write([msgspec.json.format(msgspec.json.encode(result)), b"\n"])
    else:
        (print_markdown if output is Format.MARKDOWN else print_text)(blocks)
        sys.stdout.flush()


def report(
    experiment: Experiment = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="TAG", help="Also slice by this tag or trait, or by day or hour. Repeatable."),
    ] = None,
    since: Since = None,
    until: Until = None,
    judge: Judge = None,
    worst: Annotated[
        int, typer.Option(min=0, metavar="N", help="List the worst N pairs, and with --all their calls.")
    ] = 5,
    everything: Annotated[
        bool, typer.Option("--all", help="Print every table and row. The JSON and the HTML always have them.")
    ] = False,
    output: Annotated[
        ReportFormat, typer.Option("--format", help="Markdown suits a pull-request comment, and HTML a ticket.")
    ] = ReportFormat.TEXT,
    no_text: Annotated[bool, typer.Option("--no-text", help="Leave all request text out of the HTML.")] = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Compare each candidate with the primary: failures, latency, spend, scores and tool calls."""
    from shadowlane.analysis.experiment import read_experiment
    from shadowlane.analysis.window import window_of
    from shadowlane.gate.answer import answer_blocks, answer_of, required_fields
    from shadowlane.report.compare import report_of
    from shadowlane.report.layout import report_blocks

    if no_text and output is not ReportFormat.HTML:
        raise ShadowlaneError("--no-text is for --format html.")
    window = window_of(since, until)
    with opened(store, experiment, config) as (sql, name, settings):
        # The JSON has no answer, and equals what `compare` returns.
        fields = () if output is ReportFormat.JSON else required_fields(settings)
        data = read_experiment(sql, name, settings, by=by or (), judge=judge, fields=fields, window=window)
        if output is ReportFormat.HTML:
            from shadowlane.web.cache import CachedExperiment
            from shadowlane.web.overview import page

            cached = CachedExperiment(sql, name, settings, data)
            write([page(cached, by or None, worst, live=False, with_text=not no_text)])
        elif output is ReportFormat.JSON:
            show(report_of(name, data, worst), (), Format.JSON)
        else:
            found = report_of(name, data, worst)
            flags = {"--store": store, "--config": config, "--judge": judge, "--since": since, "--until": until}
            answer = answer_blocks(answer_of(found, data, settings), partial(_arguments, experiment, flags))
            blocks = [*answer, *report_blocks(found)]
            show(found, blocks if everything else shortened(blocks), Format(output))


def _arguments(experiment: str | None, flags: Mapping[str, object], command: str) -> list[str]:
    """What points another command at this report's records. A URL is not repeated, since it can hold a password."""
    taken = {"gate": list(flags), "ui": ["--store", "--config", "--judge"]}.get(command, ["--store", "--config"])
    given = {flag: str(flags[flag]) for flag in taken if flags[flag] is not None}
    if given["--store"] == os.environ.get("SHADOWLANE_STORE", DEFAULT_STORE):
        del given["--store"]
    elif "://" in given["--store"]:
        given["--store"] = "URL"
    return [*([experiment] if experiment else []), *(word for each in given.items() for word in each)]
