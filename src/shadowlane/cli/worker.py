"""`worker`."""

import logging
import os
from typing import TYPE_CHECKING, Annotated

import typer

from shadowlane import checks
from shadowlane.cli import model_options as models
from shadowlane.cli.options import AllowUnverified, ConfigFile, Timeout, checking, importable, say
from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.capture.settings import Settings


def worker(
    shadow: Annotated[
        str | None,
        typer.Argument(metavar="MODULE:NAME", callback=importable, help="Your Shadow, which has remote=True."),
    ] = None,
    *,
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=1000, metavar="N", help="How many jobs to run at once. Default: the Shadow's, or 4."),
    ] = None,
    store: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The PostgreSQL store. Default: the Shadow's. For a proxy: SHADOWLANE_STORE."),
    ] = None,
    allow_unverified: AllowUnverified = False,
    candidate_model: models.ModelName = None,
    candidate_instructions: models.Instructions = None,
    candidate_url: models.Url = None,
    candidate_key_env: models.OwnKey = None,
    candidate_api: models.ApiName = None,
    candidate_param: models.Params = None,
    control: models.Control = False,
    daily_budget_usd: models.DailyBudget = None,
    experiment: models.Name = "proxy",
    timeout: Timeout = 60.0,
    config: ConfigFile = None,
) -> None:
    """Run candidates apart from the service, on jobs that it queued.

    Name the service's Shadow. To work for `shadowlane proxy --remote`, name none, and repeat the proxy's options from
    --candidate-model to --timeout below.

    Example: shadowlane worker app.shadowing:shadow --concurrency 8
    """
    model = models.ModelOptions.among(locals())
    from shadowlane.capture.settings import DRAIN_TIMEOUT, Settings
    from shadowlane.capture.shadow import disabled
    from shadowlane.capture.sinks import sink_for

    if disabled():
        raise ShadowlaneError("SHADOWLANE_DISABLED is set, so no candidate is run here. Unset it to start a worker.")
    loaded = load_config(config)
    with checking():
        if shadow:
            others = candidate_key_env, control, timeout, daily_budget_usd, experiment
            if model.differs or others != (None, False, 60.0, None, "proxy"):
                raise ValueError(f"{shadow} describes its own candidates. Leave out the options of a proxy.")
            settings = _settings_of(shadow)
            if store:
                settings = settings._replace(sink=sink_for(store, settings.spec, settings.sink.retention_days))
        elif model.differs:
            spec = model.spec(experiment, daily_budget_usd, loaded, remote=True)
            sink = sink_for(store or os.environ.get("SHADOWLANE_STORE") or "none", spec, loaded.retention_days)
            settings = Settings(spec, 0.0, 0, 4, DRAIN_TIMEOUT, daily_budget_usd, sink)
        else:
            raise ValueError(
                "Name a Shadow, as in `shadowlane worker app.shadowing:shadow`. "
                "To work for a proxy, give that proxy's --candidate-* options instead."
            )

    from shadowlane.remote.serve import serve

    logging.basicConfig(format="%(message)s")
    serve(settings._replace(concurrency=concurrency or settings.concurrency), say, allow_unverified=allow_unverified)


def _settings_of(name: str) -> "Settings":
    from shadowlane.capture.shadow import Shadow

    if "://" in name:  # It may hold a password.
        raise ValueError("A URL does not name a Shadow. Pass it as --store.")
    if not isinstance(shadow := checks.imported(name), Shadow):
        raise ValueError(f"{name} must name a shadowlane.Shadow, and is a {type(shadow).__name__}.")
    if not shadow._settings.spec.remote:
        raise ValueError(f"{name} runs its candidates itself. Give it remote=True.")
    return shadow._settings
