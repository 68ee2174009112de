"""`status`, `set`, `pause` and `resume`."""

import getpass
import socket
from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec
import typer

from shadowlane import checks
from shadowlane.cli.options import (
    DEFAULT_STORE,
    ConfigFile,
    EveryExperiment,
    Experiment,
    Store,
    checking,
    opened,
    say,
    write,
)
from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError
from shadowlane.plain import as_text

_ESTIMATES = (
    "Every pair counts the same, so a period at a higher rate weighs more in the estimates. "
    "To use only the pairs from now on, give `report` or `gate` a --since."
)


def status(
    experiment: EveryExperiment = None,
    output: Annotated[
        Literal["text", "json"], typer.Option("--format", help="With json, each experiment is one line.")
    ] = "text",
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Show how many requests were seen, stored and lost.

    It also shows the sample rate, the processes that are running, and anything that is paused or failing.

    Example: shadowlane status support
    """
    from shadowlane.report.status import status_blocks, status_of
    from shadowlane.report.terminal import print_text
    from shadowlane.store.sql import SqlStore

    load_config(config)  # A broken file is an error here, as for every command.
    with SqlStore(store) as sql:
        names = sql.experiments() if experiment is None else []
        found = [status_of(sql, name) for name in names or [sql.experiment(experiment)]]
    if output == "json":
        write(msgspec.json.encode(each) + b"\n" for each in found)
    else:
        print_text(block for each in found for block in status_blocks(each))


def set_(
    experiment: Experiment = None,
    sample_rate: Annotated[
        float | None, typer.Option(metavar="RATE", help="The share of requests to shadow, from 0 to 1.")
    ] = None,
    reset: Annotated[bool, typer.Option("--reset", help="Return to the rate that each process started with.")] = False,
    new: Annotated[
        bool, typer.Option("--new", help="Set the rate even if the experiment or the store does not exist yet.")
    ] = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Change the sample rate, without a deploy.

    Every service and proxy that runs the experiment on this store follows within seconds.

    Example: shadowlane set support --sample-rate 0.2
    """
    from shadowlane.store.rates import RateSetting, set_rate
    from shadowlane.store.sql import SqlStore

    load_config(config)
    if reset == (sample_rate is not None):
        raise ShadowlaneError("Pass either --sample-rate, as in --sample-rate 0.05 for 5% of requests, or --reset.")
    if new and (reset or experiment is None or "://" in experiment):  # A URL may hold a password.
        raise ShadowlaneError("--new needs the experiment's name and --sample-rate.")
    setting = None
    with checking():
        if new:
            checks.label("The experiment's name", experiment)
        if sample_rate is not None:
            checks.share("--sample-rate", sample_rate)
            setting = RateSetting(sample_rate, _user(), datetime.now(UTC).replace(microsecond=0))
    with SqlStore(store, create=new) as sql:
        names = sql.experiments()
        try:
            name = experiment if new and experiment else sql.experiment(experiment)
        except ShadowlaneError as error:
            advice = " If it has served no request yet, name it and pass --new."
            raise ShadowlaneError(f"{error}{advice if setting and (experiment or not names) else ''}") from None
        set_rate(sql, name, setting)
        now = sql.quick_status(name)
    rate = f"set to {setting.sample_rate:g}" if setting else "the code's again"
    running = any(each.state == "running" for each in now.processes)
    follow = "Running processes follow within seconds." if running else "No process is known to be running it."
    say(f"The sample rate of {name!r} is {rate}. {follow}")
    if now.paused:
        say("It is paused, so nothing is shadowed until `shadowlane resume`.")
    say(_ESTIMATES)


def pause(experiment: Experiment = None, store: Store = DEFAULT_STORE, config: ConfigFile = None) -> None:
    """Stop shadowing. The primary keeps serving.

    Every process that runs the experiment on this store follows within seconds.

    Example: shadowlane pause support
    """
    with opened(store, experiment, config) as (sql, name, _):
        sql.set_paused(name, True)
    say(f"Paused {name!r}. Running processes follow within a second or two; `shadowlane resume` undoes it.")


def resume(
    experiment: Experiment = None,
    candidate: Annotated[
        str | None, typer.Option(metavar="NAME", help="Resume only this candidate, which `watch` has paused.")
    ] = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Start shadowing again after a pause.

    It also resumes the candidates that `shadowlane watch` has paused.

    Example: shadowlane resume support
    """
    from shadowlane.report.format import variant
    from shadowlane.store.paused_candidates import resume_candidates

    with opened(store, experiment, config) as (sql, name, _):
        resumed = resume_candidates(sql, name, candidate)
        if candidate is None:
            sql.set_paused(name, False)
        elif not resumed:
            raise ShadowlaneError(f"No paused candidate is named {candidate!r}. `shadowlane status` lists them.")
    for each in resumed:
        say(f"{variant(*each)} runs again, and `watch` will not pause this version a second time.")
    say(f"Resumed {candidate or name!r}. Running processes follow within a second or two.")


def _user() -> str:
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        name = "unknown"
    return as_text(f"{name}@{socket.gethostname()}")
