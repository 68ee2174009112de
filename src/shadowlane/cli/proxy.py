"""`proxy`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from shadowlane import checks
from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Store, say
from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError


def proxy(
    *,
    upstream: Annotated[str, typer.Option(metavar="URL", help="The server that the application uses today.")],
    candidate_model: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: each request's own model.")
    ] = None,
    candidate_instructions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Text that replaces the system prompt.")
    ] = None,
    candidate_url: Annotated[str | None, typer.Option(metavar="URL", help="Default: the upstream.")] = None,
    candidate_key_env: Annotated[
        str | None, typer.Option(metavar="VAR", help="Default: the caller's key, sent to the upstream's origin only.")
    ] = None,
    control: Annotated[bool, typer.Option("--control", help="Also ask the primary's own model again.")] = False,
    sample_rate: Annotated[float, typer.Option(help="The share of requests to shadow, from 0 to 1.")] = 0.0,
    daily_budget_usd: Annotated[float | None, typer.Option(help="The most that candidates spend in a day.")] = None,
    experiment: Annotated[str, typer.Option(metavar="NAME", help="Its name in the store.")] = "proxy",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8787,
    concurrency: Annotated[int, typer.Option(min=1, max=1000, help="Records worked on at once.")] = 4,
    capacity: Annotated[int, typer.Option(min=1, help="The most captures that may be unfinished.")] = 1000,
    timeout: Annotated[float, typer.Option(help="Seconds after which a candidate's run has failed.")] = 60.0,
    drain_timeout: Annotated[float, typer.Option(help="Seconds of grace for the queue when stopping.")] = 5.0,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Forward an application's model calls untouched, and put a sample of them to another model or prompt."""
    from shadowlane.actions.rules import Rules
    from shadowlane.capture.budget import check_budget
    from shadowlane.capture.settings import Recipe, Settings
    from shadowlane.capture.sinks import SqlSink
    from shadowlane.models.addresses import checked_url
    from shadowlane.running.candidate import Candidate
    from shadowlane.running.model import PRIMARYS_MODEL, Model
    from shadowlane.running.target import target_of

    try:
        from shadowlane.proxy.server import serve
    except ModuleNotFoundError:
        raise ShadowlaneError(
            'The proxy is an extra. In shadowlane\'s source folder, run: pip install ".[proxy]"'
        ) from None
    if candidate_model is None and candidate_instructions is None and candidate_url is None:
        raise ShadowlaneError("Say what to try: --candidate-model, --candidate-instructions or --candidate-url.")
    settings = load_config(config)
    try:
        checks.label("--experiment", experiment)
        checks.share("--sample-rate", sample_rate)
        checks.seconds("--drain-timeout", drain_timeout, zero=True)
        url = checked_url("--upstream", upstream)
        model = Model(
            PRIMARYS_MODEL if candidate_model is None else candidate_model,
            base_url=candidate_url,
            api_key_env=candidate_key_env,
            instructions=None if candidate_instructions is None else _text(candidate_instructions),
        )
        candidates = [Candidate(model, timeout=timeout)]
        if control:
            candidates.append(Candidate(Model(PRIMARYS_MODEL), name="control", control=True, timeout=timeout))
        check_budget("--daily-budget-usd", daily_budget_usd, candidates, settings.prices)
        Rules(settings.tools)  # A policy that cannot be imported is refused now, and not on every record.
        recipe = Recipe(experiment, list(map(target_of, candidates)), settings.prices, "whole", rules=settings.tools)
        lane = Settings(recipe, sample_rate, capacity, concurrency, drain_timeout, daily_budget_usd, SqlSink(store))
    except ValueError as error:
        raise ShadowlaneError(str(error)) from None
    logging.basicConfig(format="%(message)s")
    sampling = f"Shadowing {100 * sample_rate:g}% into {store}." if sample_rate else "Pass --sample-rate to shadow."
    serve(lane, url, host, port, lambda address: say(f"Listening on {address}\n{sampling}"))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise ShadowlaneError(f"--candidate-instructions takes a file. Cannot read {path}: {error.strerror}.") from None
    except UnicodeError:
        raise ShadowlaneError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
