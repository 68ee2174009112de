"""`rerun`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shadowlane import checks
from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, opened, say
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.actions.tools import Tools


def rerun(
    experiment: Experiment = None,
    *,
    target: Annotated[str, typer.Option("--candidate", metavar="PKG.MOD:FUNC", help="Called as func(**input).")],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="Its name in records and reports.")],
    version: Annotated[str | None, typer.Option(help="Runs of different versions are never pooled.")] = None,
    trials: Annotated[int, typer.Option(min=1, help="Runs for each record.")] = 1,
    timeout: Annotated[float, typer.Option(help="Seconds after which a run is stored as failed.")] = 60.0,
    concurrency: Annotated[int, typer.Option(min=1, max=1000, help="Records worked on at once.")] = 4,
    control: Annotated[bool, typer.Option("--control", help="The candidate is the primary again.")] = False,
    tools: Annotated[
        str | None, typer.Option(metavar="PKG.MOD:TOOLS", help="An agent's Tools. Recorded calls are played back.")
    ] = None,
    allow_unverified: Annotated[
        bool, typer.Option("--allow-unverified", help="Accept write tools, though the candidate is not confined.")
    ] = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Play the stored inputs through a new candidate, in this process. Records that it has run on are skipped."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from shadowlane.exchange.rerun import rerun as play
    from shadowlane.running.candidate import Candidate

    try:
        candidate = Candidate(target, name=name, version=version, trials=trials, timeout=timeout, control=control)
    except ValueError as error:
        raise ShadowlaneError(str(error)) from None
    sys.path.insert(0, str(Path.cwd()))
    known = _tools(tools, allow_unverified) if tools else None
    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True))
    task = bar.add_task("Records")

    def progress(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()  # Not before, so that a refusal comes without an empty bar.

    with opened(store, experiment, config) as (sql, experiment, settings):
        try:
            try:
                counts = play(
                    sql,
                    experiment,
                    candidate,
                    tools=known,
                    prices=settings.prices,
                    redact=settings.redactor(),
                    concurrency=concurrency,
                    progress=progress,
                )
            finally:
                if bar.live.is_started:
                    bar.stop()
        except KeyboardInterrupt:
            say("Interrupted. The runs so far are saved: run the same command to go on.")
            raise typer.Exit(130) from None
    say(f"Runs of {name!r}: {counts.stored:,} added, of which {counts.failures.total():,} failed.")
    for kind, count in counts.failures.most_common():
        say(f"  {count:,} {kind}")
    if counts.done_before:
        say(f"Records skipped: {counts.done_before:,} had these runs already. For changed code, pass a new --version.")
    if counts.without_content:
        say(f"Records skipped: {counts.without_content:,} came from traces that lack message content.")
    if counts.not_run:
        say(f"Not run, and not stored: {counts.not_run.total():,}. {counts.not_run.most_common(1)[0][0]}")
        say("Run the same command to go on.")
        raise typer.Exit(1)
    say("Next: shadowlane score, then shadowlane report")


def _tools(name: str, allow_unverified: bool) -> "Tools":
    from shadowlane.actions.tools import Tools

    try:
        if not isinstance(tools := checks.imported(name), Tools):
            raise ValueError(f"--tools {name} must name a shadowlane.Tools.")
        if not allow_unverified:
            tools._refuse_writes()
    except ValueError as error:
        raise ShadowlaneError(str(error).replace("allow_unverified=True", "--allow-unverified")) from None
    return tools
