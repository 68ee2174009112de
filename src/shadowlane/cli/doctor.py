"""`doctor`."""

import platform
import sqlite3
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadowlane.cli.options import (
    DEFAULT_STORE,
    ConfigFile,
    Store,
    Timeout,
    ToolsName,
    checking,
    importable,
    tools_named,
)
from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.doctor import Trial
    from shadowlane.record import Record
    from shadowlane.running.sandbox_options import Sandbox

_RECORDS = 20  # Of each experiment, among which to look for an input that fits.


def doctor(
    target: Annotated[
        str | None, typer.Argument(metavar="MODULE:NAME", callback=importable, help="A candidate function to try.")
    ] = None,
    *,
    tools: ToolsName = None,
    experiment: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Run it on the newest request of this experiment. Default: any that fits."),
    ] = None,
    timeout: Timeout = 60.0,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Check that the sandbox works here, and try a candidate in it.

    Given a candidate, it lists everything that the sandbox refused it, and says how to allow what it needs. Nothing is
    stored. The exit status is 1 if the candidate fails or is refused something.

    Example: shadowlane doctor app.rag:answer_v2
    """
    from shadowlane.doctor import examine
    from shadowlane.running.candidate import Candidate
    from shadowlane.running.sandbox.refusals import without_programs
    from shadowlane.running.sandbox_options import configured

    if target is None:
        _show_machine(whole=True)
        return
    if target.isidentifier():
        raise ShadowlaneError(f"{target} names only a module. Add its function as MODULE:NAME, as in {target}:answer.")
    with checking():
        candidate, sandbox = Candidate(target, timeout=timeout), configured(load_config(config))
    known, (records, file) = tools_named(tools), _newest_records(store, experiment)
    if not _show_machine(whole=False):
        raise typer.Exit(1)
    with checking():
        trial = examine(candidate, sandbox, records, known, file)
    _show_refusals(trial, sandbox)
    _show_ending(target, trial)
    if without_programs(trial.refusals) or trial.problem or (trial.run and trial.run.error):
        raise typer.Exit(1)


def version_line() -> str:
    return f"shadowlane {metadata.version('shadowlane')}"


def _show_machine(*, whole: bool) -> bool:
    from shadowlane.running.sandbox.probe import probe

    typer.echo(version_line())
    typer.echo(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {platform.platform()}")
    try:
        landlock, refused = probe()
    except ShadowlaneError as error:
        typer.echo(str(error))
        return False
    typer.echo(f"Sandbox: enforced, with Landlock version {landlock} and seccomp.")
    if whole:
        from shadowlane.running.sandbox.hosts import check_hosts

        typer.echo("\n  ".join(["A child tried and failed to:", *refused]))
        try:
            check_hosts()
        except ShadowlaneError as error:
            typer.echo(str(error))
        else:
            typer.echo("Sandbox(hosts=...) is available too.")
    return True


def _newest_records(store: str, experiment: str | None) -> tuple[list["Record"], Path | None]:
    """With the store's file, which the sandbox hides. The default store need not exist yet."""
    from shadowlane.record import NO_CONTENT
    from shadowlane.store.sql import SqlStore

    if store == DEFAULT_STORE and experiment is None and not Path(store).exists():
        return [], None
    with SqlStore(store) as sql:
        names = [sql.experiment(experiment)] if experiment else sql.experiments()
        records = [record for name in names for record in sql.latest(name, _RECORDS)]
        file = sql.database.path
    usable = [record for record in records if NO_CONTENT not in record.tags.items()]
    newest_first = sorted(usable, key=lambda record: record.time.timestamp() if record.time else 0, reverse=True)
    return newest_first, file


def _show_refusals(trial: "Trial", sandbox: "Sandbox") -> None:
    from shadowlane.running.sandbox.refusals import allowing, as_code, cautions, options_of, printable, without_programs

    if not trial.refusals:
        if trial.run and not trial.run.error:  # Otherwise it would read as a success.
            typer.echo("\nThe sandbox refused it nothing.")
        return
    if refused := without_programs(trial.refusals):
        typer.echo("\nThe sandbox did not let it:")
    for each in refused:
        typer.echo(f"  {each}" + (f"\n      {printable(each.code)}" if each.code else ""))
    if (needed := allowing(sandbox, trial.refusals)) != sandbox:
        typer.echo(f"\nTo allow the reads, use:\n  {as_code(needed)}")
        typer.echo("For rerun and doctor, put the same in the config file:\n  [sandbox]")
        typer.echo("\n".join(printable(f"  {name} = {value}") for name, value in options_of(needed).items()))
    if notes := cautions(trial.refusals):
        typer.echo("\n".join(["", *notes]))


def _show_ending(target: str, trial: "Trial") -> None:
    from shadowlane.running.sandbox.refusals import printable

    given = any(each.kind in ("file", "variable") for each in trial.refusals)
    start = f"With those files and variables, and no host, {target}" if given else target
    if (trial.problem or (trial.run and trial.run.error)) and trial.made_up:
        typer.echo(f"\nThese variables are not set here, and got a placeholder: {', '.join(trial.made_up)}. Set them.")
    if trial.problem:
        typer.echo(f"\n{start} cannot run. {trial.problem}")
    elif not (trial.record and trial.run):
        typer.echo(f"\n{start} loads, but was not run: {trial.not_run}")
    elif error := trial.run.error:
        failure = printable(f"{trial.record.id} with {error.type}: {' '.join(error.message.split())}")
        typer.echo(f"\n{start} failed on the record {failure}")
    else:
        typer.echo(f"\n{start} ran on the record {printable(trial.record.id)}.")
