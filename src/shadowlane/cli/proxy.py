"""`proxy`."""

import logging
from typing import Annotated

import typer

from shadowlane import checks
from shadowlane.cli import model_options as models
from shadowlane.cli.options import DEFAULT_STORE, Concurrency, ConfigFile, Port, Store, Timeout, checking, say
from shadowlane.config import load_config
from shadowlane.errors import missing_extra


def proxy(
    *,
    upstream: Annotated[str, typer.Option(metavar="URL", help="The model server that your application uses today.")],
    candidate_model: models.ModelName = None,
    sample_rate: Annotated[
        float, typer.Option(metavar="RATE", help="The share of requests to shadow, from 0 to 1.")
    ] = 0.0,
    candidate_instructions: models.Instructions = None,
    candidate_url: models.Url = None,
    candidate_key_env: Annotated[
        str | None,
        typer.Option(
            metavar="VAR",
            help="The environment variable with the candidate's API key. "
            "Default: the caller's key, which is sent to no server but the upstream.",
        ),
    ] = None,
    candidate_api: models.ApiName = None,
    candidate_param: models.Params = None,
    control: models.Control = False,
    daily_budget_usd: models.DailyBudget = None,
    experiment: models.Name = "proxy",
    port: Port = 8787,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    conversation_header: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Sample whole conversations. This request header has the conversation's id."),
    ] = None,
    timeout: Timeout = 60.0,
    concurrency: Concurrency = 4,
    capacity: Annotated[
        int, typer.Option(min=1, metavar="N", help="How many sampled requests may be unfinished. More are dropped.")
    ] = 1000,
    drain_timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long to wait for unfinished work when the proxy stops.")
    ] = 5.0,
    remote: Annotated[
        bool, typer.Option("--remote", help="Leave the candidate to `shadowlane worker`. This needs PostgreSQL.")
    ] = False,
    remote_capacity: Annotated[
        int, typer.Option(min=1, metavar="N", help="With --remote, how many jobs may wait for a worker.")
    ] = 10_000,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Try another model or prompt with no change to your code.

    Point your application's base URL at the proxy. It forwards every call untouched, sends a sample of them to the
    candidate too, and stores both replies.

    Example: shadowlane proxy --upstream https://api.openai.com --candidate-model gpt-4o-mini --sample-rate 0.05
    """
    model = models.ModelOptions.among(locals())
    from shadowlane.capture.settings import Settings
    from shadowlane.capture.sinks import SqlSink
    from shadowlane.llm.addresses import checked_url

    try:
        from shadowlane.proxy.mirror import ConversationHeader
        from shadowlane.proxy.server import serve
    except ModuleNotFoundError:
        raise missing_extra("The proxy", "proxy") from None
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
    if sample_rate:
        into = sink.sql.database.name
        sampling = f"Shadowing {100 * sample_rate:g}% into {into}, unless `shadowlane set` says otherwise."
    else:
        sampling = "Nothing is shadowed, because the sample rate is 0. Pass --sample-rate, or use `shadowlane set`."
    settings = Settings(spec, sample_rate, capacity, concurrency, drain_timeout, daily_budget_usd, sink, key)

    def ready(address: str) -> None:
        variables = f"OPENAI_BASE_URL={address}/v1 or ANTHROPIC_BASE_URL={address}"
        say(f"Listening on {address}\n{sampling}\nStart the application with {variables}")

    serve(settings, url, host, port, ready)
