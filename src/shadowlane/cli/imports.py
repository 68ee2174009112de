"""`import`."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from shadowlane import checks
from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Store, checking, say
from shadowlane.config import Config, load_config
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.store.bulk import Loaded

_USAGE = (
    "Give a FILE of records. For message logs or traces, write:\n"
    "  shadowlane import --format openai|anthropic|otlp --experiment NAME --primary FILE [--candidate FILE]"
)


def import_(
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="FILE", help="Records, as JSON Lines or a JSON array. It may be gzipped, or - for standard input."
        ),
    ] = None,
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="The experiment to store them under. Logs and traces need one.")
    ] = None,
    log_format: Annotated[
        Literal["openai", "anthropic", "otlp"] | None,
        typer.Option("--format", help="Read message logs (openai, anthropic) or traces (otlp), in place of FILE."),
    ] = None,
    primary: Annotated[Path | None, typer.Option(metavar="FILE", help="The primary's log.")] = None,
    candidates: Annotated[
        list[Path] | None,
        typer.Option("--candidate", metavar="FILE", help="The candidate's log. Repeat it for several trials."),
    ] = None,
    control: Annotated[Path | None, typer.Option(metavar="FILE", help="The log of another run of the primary.")] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="The candidate's name. Default: its first file's name.")
    ] = None,
    primary_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The primary's name. Default: the name of its file.")
    ] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Add exported records, message logs or traces to a store.

    Give a FILE of records, or else --format, --experiment and --primary. If anything is wrong, nothing is added.
    Importing the same data again adds nothing.

    Example: shadowlane import --format openai --experiment support --primary old.jsonl --candidate new.jsonl
    """
    from shadowlane.importing.logs import READERS, LogImport, named_logs
    from shadowlane.importing.traces.importing import TraceImport
    from shadowlane.store.sql import SqlStore

    settings = load_config(config)
    if experiment is not None:
        with checking():
            checks.label("--experiment", experiment)
    if file is not None:
        if log_format or primary or candidates or control or name or primary_name:
            raise ShadowlaneError(f"{file} cannot be combined with the options for message logs. {_USAGE}")
        _summarise(_import_records(file, experiment, store, settings))
        return
    if log_format is None or experiment is None or primary is None:
        needed = {"--format": log_format, "--experiment": experiment, "--primary": primary}
        missing = [option for option, value in needed.items() if value is None]
        raise ShadowlaneError(_USAGE if missing == list(needed) else f"Missing {', '.join(missing)}. {_USAGE}")
    with checking():
        logs = named_logs(primary, candidates or [], control, primary_name=primary_name, name=name)
    importing = (
        TraceImport(logs, experiment, settings)
        if log_format == "otlp"
        else LogImport(logs, READERS[log_format], experiment, settings)
    )
    try:
        with SqlStore(store, create=True) as sql:
            loaded = importing.into(sql)
    except ShadowlaneError as error:
        raise ShadowlaneError(f"{error}\nNothing was imported.") from None
    _summarise(loaded)
    for message in importing.messages():
        say(message)


def _import_records(file: str, experiment: str | None, store: str, config: Config) -> "Loaded":
    from shadowlane.importing.jsonl import in_file
    from shadowlane.importing.native import read_native
    from shadowlane.importing.packing import unpacked
    from shadowlane.importing.staging import import_lines
    from shadowlane.store.sql import SqlStore

    with (
        in_file("Standard input" if file == "-" else file, advice="\nNothing was imported."),
        nullcontext(sys.stdin.buffer) if file == "-" else Path(file).open("rb") as given,
        unpacked(given) as stream,
        SqlStore(store, create=True) as sql,  # It opens on first use, which is after the last line has been checked.
    ):
        return import_lines(sql, read_native(stream), experiment, config)


def _summarise(loaded: "Loaded") -> None:
    extended = f", {loaded.extended:,} extended with runs, scores or a reference" if loaded.extended else ""
    names = ", ".join(map(repr, sorted(loaded.experiments)))
    say(f"Records of {names}: {loaded.added:,} added, {loaded.present:,} already there{extended}.")
    if loaded.annotations:
        say(f"Labels, clearances, outcomes and judges' reasons: {loaded.annotations:,} added or brought up to date.")
    if loaded.ledgers:
        say(f"Ledgers: {loaded.ledgers:,} added or brought up to date.")
