"""`rerun`."""

import inspect
from typing import Annotated

import typer

from shadowlane import checks
from shadowlane.cli import model_options as models
from shadowlane.cli.options import (
    DEFAULT_STORE,
    WORK_REMAINS,
    AllowUnverified,
    ConfigFile,
    Experiment,
    Store,
    ToolsName,
    checking,
    importable,
    opened,
    say,
    tools_named,
)
from shadowlane.cli.progress import progress_bar
from shadowlane.config import load_config


def rerun(
    experiment: Experiment = None,
    *,
    target: Annotated[
        str | None,
        typer.Option(
            "--candidate", metavar="PKG.MOD:FUNC", callback=importable, help="The candidate, called as func(**input)."
        ),
    ] = None,
    candidate_model: models.ModelName = None,
    candidate_instructions: models.Instructions = None,
    candidate_url: Annotated[
        str | None, typer.Option(metavar="URL", help="In place of --candidate: ask this server the stored model calls.")
    ] = None,
    candidate_api: models.ApiName = None,
    candidate_param: models.Params = None,
    candidate_key_env: models.OwnKey = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The candidate's name in reports. Default for a model: shadow."),
    ] = None,
    version: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Its version. Default: a hash of its module's source, or the model."),
    ] = None,
    trials: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Runs for each record.")] = 1,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time after which a run is stored as failed.")
    ] = 60.0,
    concurrency: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Records worked on at once.")] = 4,
    control: Annotated[bool, typer.Option("--control", help="The candidate is the primary again.")] = False,
    budget_usd: Annotated[
        float | None, typer.Option(metavar="USD", help="Start no further run once this command has spent so much.")
    ] = None,
    daily_budget_usd: models.DailyBudget = None,
    output: Annotated[
        str | None,
        typer.Option(
            metavar="PKG.MOD:FUNC", callback=importable, help="The output= that the records were captured with."
        ),
    ] = None,
    tools: ToolsName = None,
    allow_unverified: AllowUnverified = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Play the stored inputs through a new candidate, in a sandbox. Records that it has run on are skipped.

    Exits 3 if work remains.
    """
    from shadowlane.analysis.input_traits import store_traits
    from shadowlane.capture.budget import check_budget
    from shadowlane.rerun import rerun as play
    from shadowlane.running.candidate import Candidate
    from shadowlane.running.sandbox_options import configured

    with checking():
        model = models.ModelOptions(
            candidate_model,
            candidate_instructions,
            candidate_url,
            candidate_api,
            candidate_param,
            candidate_key_env,
            control,
            timeout,
        )
        if target and (model.differs or candidate_key_env):
            raise ValueError("--candidate names code. Leave out the --candidate-* options, which describe a model.")
        if not (target or candidate_url):
            raise ValueError("Give --candidate, or for a model --candidate-url, since records hold no address.")
        if target and name is None:
            raise ValueError("Give the candidate a --name, for records and reports.")
        name = ("control" if control else "shadow") if name is None else name
        sandbox = None if allow_unverified or not target else configured(load_config(config))
        candidate = Candidate(
            target or model.target(),
            name=name,
            version=version,
            trials=trials,
            timeout=timeout,
            control=control,
            sandbox=sandbox,
        )
        for option, usd in (("--budget-usd", budget_usd), ("--daily-budget-usd", daily_budget_usd)):
            check_budget(option, usd, [candidate], load_config(config).prices)
        mapping = checks.imported(output) if output else None
        if output and (not callable(mapping) or inspect.iscoroutinefunction(mapping)):
            raise ValueError(f"--output {output} must name a function that is not async.")
    known = tools_named(tools)
    with (
        opened(store, experiment, config) as (sql, experiment, settings),
        progress_bar("The runs so far are saved") as progress,
    ):
        counts = play(
            sql,
            experiment,
            candidate,
            allow_unverified=allow_unverified,
            tools=known,
            prices=settings.prices,
            rules=settings.tools,
            redact=settings.redactor(),
            output=mapping,
            concurrency=concurrency,
            budget_usd=budget_usd,
            daily_budget_usd=daily_budget_usd,
            progress=progress,
        )
        store_traits(sql, experiment)
    say(f"Runs of {name!r}: {counts.stored:,} added, of which {counts.failures.total():,} failed.")
    for kind, count in counts.failures.most_common():
        say(f"  {count:,} {kind}")
    if counts.spent_usd:
        say(f"Spent: {'at least ' * counts.some_unpriced}{counts.spent_usd:,.4f} USD.")
    for reason, count in counts.excluded.most_common():
        say(f"Records skipped: {count:,} cannot be put to this model, as {reason}.")
    if counts.done_before:
        changed = "For changed code" if version else "After a change outside the candidate's own module"
        say(f"Records skipped: {counts.done_before:,} had these runs already. {changed}, pass a new --version.")
    if counts.without_content:
        say(f"Records skipped: {counts.without_content:,} came from traces that lack message content.")
    if counts.without_calls:
        say(f"Records skipped: {counts.without_calls:,} hold no model request that can be asked again.")
    if counts.not_run:
        say(f"Not run, and not stored: {counts.not_run.total():,}. {counts.not_run.most_common(1)[0][0]}")
        say("Run the same command to go on.")
        raise typer.Exit(WORK_REMAINS)
    say("Next: shadowlane score, then shadowlane report")
