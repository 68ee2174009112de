"""`rerun`."""

from typing import TYPE_CHECKING, Annotated

import typer

from shadowlane import checks
from shadowlane.cli.options import (
    DEFAULT_STORE,
    WORK_REMAINS,
    ConfigFile,
    Experiment,
    Store,
    checking,
    importable,
    opened,
    say,
)
from shadowlane.cli.progress import progress_bar

if TYPE_CHECKING:
    from shadowlane.actions.tools import Tools


def rerun(
    experiment: Experiment = None,
    *,
    target: Annotated[
        str,
        typer.Option(
            "--candidate", metavar="PKG.MOD:FUNC", callback=importable, help="The candidate, called as func(**input)."
        ),
    ],
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The candidate's name in records and reports.")],
    version: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Its version. Default: a hash of its module's source.")
    ] = None,
    trials: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Runs for each record.")] = 1,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time after which a run is stored as failed.")
    ] = 60.0,
    concurrency: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Records worked on at once.")] = 4,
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
    """Play the stored inputs through a new candidate, in this process. Records that it has run on are skipped.

    Exits 3 if work remains.
    """
    from shadowlane.rerun import rerun as play
    from shadowlane.running.candidate import Candidate

    with checking():
        candidate = Candidate(target, name=name, version=version, trials=trials, timeout=timeout, control=control)
    known = _tools(tools, allow_unverified) if tools else None
    with (
        opened(store, experiment, config) as (sql, experiment, settings),
        progress_bar("The runs so far are saved") as progress,
    ):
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
    say(f"Runs of {name!r}: {counts.stored:,} added, of which {counts.failures.total():,} failed.")
    for kind, count in counts.failures.most_common():
        say(f"  {count:,} {kind}")
    if counts.done_before:
        changed = "For changed code" if version else "After a change outside the candidate's own module"
        say(f"Records skipped: {counts.done_before:,} had these runs already. {changed}, pass a new --version.")
    if counts.without_content:
        say(f"Records skipped: {counts.without_content:,} came from traces that lack message content.")
    if counts.not_run:
        say(f"Not run, and not stored: {counts.not_run.total():,}. {counts.not_run.most_common(1)[0][0]}")
        say("Run the same command to go on.")
        raise typer.Exit(WORK_REMAINS)
    say("Next: shadowlane score, then shadowlane report")


def _tools(name: str, allow_unverified: bool) -> "Tools":
    from shadowlane.actions.tools import Tools

    with checking():
        if not isinstance(tools := checks.imported(name), Tools):
            raise ValueError(f"--tools {name} must name a shadowlane.Tools.")
        if not allow_unverified:
            tools._refuse_writes("--allow-unverified")
    return tools
