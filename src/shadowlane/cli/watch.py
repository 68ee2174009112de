"""`watch`."""

import math
from contextlib import ExitStack
from typing import Annotated

import msgspec
import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, say, write
from shadowlane.config import load_config
from shadowlane.errors import ShadowlaneError


def watch(
    experiment: Experiment = None,
    webhook: Annotated[
        str | None,
        typer.Option(
            envvar="SHADOWLANE_WEBHOOK", metavar="URL", help="Where to post each event. Default: standard output."
        ),
    ] = None,
    once: Annotated[
        bool, typer.Option("--once", help="Do one round and exit, as for cron. The exit status is 3 if work remains.")
    ] = False,
    interval: Annotated[float, typer.Option(metavar="SECONDS", help="How often a round starts.")] = 60.0,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="Serve Prometheus metrics on this port. 0 picks a free one."),
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to serve the metrics on.")] = "127.0.0.1",
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Keep scoring and running the gate, and tell you what changes.

    Each round scores the new pairs, within a daily budget, and checks the requirements under [gate] in the config
    file. A new result, a new finding or a fault is sent as an event.

    Example: shadowlane watch --interval 300 --port 9464
    """
    from shadowlane.watch.loop import run
    from shadowlane.watch.metrics import serving
    from shadowlane.watch.watcher import Watcher
    from shadowlane.watch.webhook import Webhook

    if not 0 < interval < math.inf:
        raise ShadowlaneError(f"--interval must be a number of seconds above 0, got {interval:g}.")
    if once and port is not None:
        raise ShadowlaneError("With --once, nothing would stay to serve the metrics. Leave out --once or --port.")
    if "://" in (experiment or ""):  # It may be a secret.
        raise ShadowlaneError("A URL is not an experiment's name. Pass it as --webhook or --store.")
    send = None if webhook is None else Webhook(webhook).send
    watcher = Watcher(store, experiment, load_config(config), "webhook" if send else "output", say)
    with ExitStack() as stack:
        url = None if port is None else stack.enter_context(serving(host, port, watcher.metrics))
        started = f"Watching every {interval:g} s. {watcher.plan()}" + (f" Metrics are at {url}" if url else "")
        status = run(
            watcher,
            send or (lambda event: write([msgspec.json.encode(event), b"\n"])),
            None if once else interval,
            lambda: None if once else say(started),
        )
    raise typer.Exit(status)
