"""`proxy`."""

import logging
from typing import Annotated

import typer

from shadowlane import checks
from shadowlane.cli import model_options as options
from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Store, checking, say
from shadowlane.config import load_config
from shadowlane.errors import missing_extra


def proxy(
    *,
    upstream: Annotated[str, typer.Option(metavar="URL", help="The server that the application uses today.")],
    candidate_model: options.ModelName = None,
    candidate_instructions: options.Instructions = None,
    candidate_url: options.Url = None,
    candidate_api: options.ApiName = None,
    candidate_param: options.Params = None,
    candidate_key_env: Annotated[
        str | None,
        typer.Option(
            metavar="VAR", help="The variable with the candidate's key. Default: the caller's, at the upstream only."
        ),
    ] = None,
    control: options.Control = False,
    sample_rate: Annotated[
        float, typer.Option(metavar="RATE", help="The share of requests to shadow, from 0 to 1.")
    ] = 0.0,
    conversation_header: Annotated[
        str | None, typer.Option(metavar="NAME", help="Sample whole conversations, by the key in this header.")
    ] = None,
    daily_budget_usd: options.DailyBudget = None,
    experiment: options.Name = "proxy",
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port to listen on. 0 picks a free one.")
    ] = 8787,
    concurrency: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Records worked on at once.")] = 4,
    capacity: Annotated[int, typer.Option(min=1, metavar="N", help="The most captures that may be unfinished.")] = 1000,
    timeout: options.Timeout = 60.0,
    drain_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The grace for the queue when stopping.")
    ] = 5.0,
    remote: Annotated[bool, typer.Option("--remote", help="Only capture, and leave the candidate to workers.")] = False,
    remote_capacity: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most jobs that may wait for a worker.")
    ] = 10_000,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Forward an application's model calls untouched, and put a sample of them to another model or prompt."""
    from shadowlane.capture.settings import Settings
    from shadowlane.capture.sinks import SqlSink
    from shadowlane.llm.addresses import checked_url

    try:
        from shadowlane.proxy.mirror import ConversationHeader
        from shadowlane.proxy.server import serve
    except ModuleNotFoundError:
        raise missing_extra("The proxy", "proxy") from None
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
        spec = model.spec(experiment, daily_budget_usd, loaded, remote=remote)
        checks.share("--sample-rate", sample_rate)
        checks.seconds("--drain-timeout", drain_timeout, zero=True)
        key = None if conversation_header is None else ConversationHeader(conversation_header)
        url = checked_url("--upstream", upstream)
        sink = SqlSink(store, spec, loaded.retention_days, remote_capacity)
    sink.gather_seconds = 0.1  # Each commit takes the interpreter lock from the event loop, and nobody waits for one.
    logging.basicConfig(format="%(message)s")
    sampling = (
        f"Shadowing {100 * sample_rate:g}% into {sink.sql.database.name}, unless `shadowlane set` says otherwise."
    )
    sampling = sampling if sample_rate else "Pass --sample-rate to shadow, or use `shadowlane set`."
    settings = Settings(spec, sample_rate, capacity, concurrency, drain_timeout, daily_budget_usd, sink, key)
    serve(settings, url, host, port, lambda address: say(f"Listening on {address}\n{sampling}"))
