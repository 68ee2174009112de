"""`worker`."""

import logging
import os
from typing import TYPE_CHECKING, Annotated

import typer

from shadowlane import checks
from shadowlane.cli import model_options as options
from shadowlane.cli.options import AllowUnverified, ConfigFile, checking, importable, say
from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError

if TYPE_CHECKING:
    from shadowlane.capture.settings import Settings


def worker(
    shadow: Annotated[
        str | None,
        typer.Argument(
            metavar="[PKG.MOD:SHADOW]", callback=importable, help="A Shadow with remote=True.", show_default=False
        ),
    ] = None,
    *,
    concurrency: Annotated[
        int | None,
        typer.Option(min=1, max=1000, metavar="N", help="Jobs worked on at once. Default: the Shadow's, or 4."),
    ] = None,
    store: Annotated[
        str | None,
        typer.Option(metavar="URL", help="PostgreSQL. Default: the Shadow's or, for a proxy, SHADOWLANE_STORE."),
    ] = None,
    candidate_model: options.ModelName = None,
    candidate_instructions: options.Instructions = None,
    candidate_url: options.Url = None,
    candidate_api: options.ApiName = None,
    candidate_param: options.Params = None,
    candidate_key_env: options.OwnKey = None,
    control: options.Control = False,
    daily_budget_usd: options.DailyBudget = None,
    experiment: options.Name = "proxy",
    timeout: options.Timeout = 60.0,
    allow_unverified: AllowUnverified = False,
    config: ConfigFile = None,
) -> None:
    """Run candidates on what a service has captured. For `proxy --remote`, give its options in place of a Shadow."""
    from shadowlane.capture.settings import DRAIN_TIMEOUT, Settings
    from shadowlane.capture.shadow import disabled
    from shadowlane.capture.sinks import sink_for

    if disabled():
        raise ShadowlaneError("SHADOWLANE_DISABLED is set, so no candidate is run here.")
    model = options.ModelOptions(
        candidate_model,
        candidate_instructions,
        candidate_url,
        candidate_api,
        candidate_param,
        candidate_key_env,
        control,
        timeout,
    )
    loaded = load_config(config)
    with checking():
        if shadow:
            if model.differs or (*model[-3:], daily_budget_usd, experiment) != (None, False, 60.0, None, "proxy"):
                raise ValueError(f"{shadow} describes its own candidates. Leave out the options of a proxy.")
            settings = _settings_of(shadow)
            if store:
                settings = settings._replace(sink=sink_for(store, settings.spec, settings.sink.retention_days))
        elif model.differs:
            spec = model.spec(experiment, daily_budget_usd, loaded, remote=True)
            sink = sink_for(store or os.environ.get("SHADOWLANE_STORE") or "none", spec, loaded.retention_days)
            settings = Settings(spec, 0.0, 0, 4, DRAIN_TIMEOUT, daily_budget_usd, sink)
        else:
            raise ValueError("Name a Shadow, as pkg.mod:shadow, or give the --candidate-* options of the proxy.")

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
