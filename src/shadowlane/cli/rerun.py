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
    Concurrency,
    ConfigFile,
    Experiment,
    Store,
    Timeout,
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
            "--candidate",
            metavar="MODULE:NAME",
            callback=importable,
            help="The function to try. It gets each stored input as keyword arguments.",
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The candidate's name. Default for a model: shadow."),
    ] = None,
    tools: ToolsName = None,
    candidate_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="To try a model in place of a function: its server."),
    ] = None,
    candidate_model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The model to try. Records hold no address or key, so give --candidate-url and, if the server needs "
            "a key, --candidate-key-env, even for the primary's provider. Default: the model that each request names.",
        ),
    ] = None,
    candidate_key_env: models.OwnKey = None,
    candidate_instructions: models.Instructions = None,
    candidate_api: models.ApiName = None,
    candidate_param: models.Params = None,
    budget_usd: Annotated[
        float | None, typer.Option(metavar="USD", help="Start no further run once this command has spent this much.")
    ] = None,
    daily_budget_usd: models.DailyBudget = None,
    version: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="The candidate's version. Default: a hash of its module, or the model."),
    ] = None,
    trials: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How often to run each request.")] = 1,
    control: Annotated[
        bool, typer.Option("--control", help="Store the runs as a control: the candidate is the primary again.")
    ] = False,
    timeout: Timeout = 60.0,
    concurrency: Concurrency = 4,
    output: Annotated[
        str | None,
        typer.Option(metavar="MODULE:NAME", callback=importable, help="The Shadow's output= function, if it had one."),
    ] = None,
    allow_unverified: AllowUnverified = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Run a new candidate on the requests that are already stored.

    A function runs in a sandbox, and a model is sent the stored model calls. Requests that the candidate has run on
    before are skipped. The exit status is 3 if work remains: run the same command to go on.

    Example: shadowlane rerun --candidate app.rag:answer_v2 --name v2
    """
    model = models.ModelOptions.among(locals())
    from shadowlane.analysis.input_traits import store_traits
    from shadowlane.capture.budget import check_budget
    from shadowlane.rerun import rerun as play
    from shadowlane.running.candidate import Candidate
    from shadowlane.running.sandbox_options import configured

    with checking():
        if target and (model.differs or candidate_key_env):
            raise ValueError("--candidate names code. Leave out the --candidate-* options, which describe a model.")
        if not (target or candidate_url):
            raise ValueError(
                "Say what to try. For a function, give --candidate MODULE:NAME and --name. "
                "For a model, give --candidate-url, because the records do not hold its server's address. "
                "If the server needs a key, give --candidate-key-env too."
            )
        if target and name is None:
            raise ValueError("Give the candidate a --name, such as v2. Records and reports call it by that name.")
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
    say("Next: shadowlane report")
