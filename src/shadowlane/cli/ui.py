"""`ui`."""

import os
from contextlib import suppress
from typing import Annotated

import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, EveryExperiment, Judge, Port, Store, say
from shadowlane.config import load_config


def ui(
    experiment: EveryExperiment = None,
    port: Port = 8765,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where to listen. Beyond this machine, set SHADOWLANE_UI_TOKEN."),
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also answer to this host name. It needs SHADOWLANE_UI_TOKEN. Repeatable."),
    ] = None,
    judge: Judge = None,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Read the report, and browse and label pairs, in a browser.

    It starts a web server, and prints a link that signs you in.

    Example: shadowlane ui --store shadowlane-demo.db
    """
    import asyncio

    from shadowlane.store.sql import SqlStore
    from shadowlane.web.cache import follow
    from shadowlane.web.guard import TOKEN_VARIABLE, Guard
    from shadowlane.web.pages import Pages
    from shadowlane.web.server import application, serve

    def ready(port: int) -> None:
        link = f"http://{f'[{host}]' if ':' in host else host}:{port}/"
        if guard.made_token:
            say(f"Serving on {link}?token={guard.made_token} until Ctrl-C. Whoever has this link can sign in.")
        else:
            say(f"Serving on {link} until Ctrl-C.")

    settings, guard = load_config(config), Guard(host, allow_host or (), os.environ.get(TOKEN_VARIABLE))
    with SqlStore(store) as sql, suppress(KeyboardInterrupt):
        sql.experiments()  # A missing store is an error now, and not on the first page.
        follow(sql)
        pages = Pages(sql, settings, None if experiment is None else sql.experiment(experiment), judge)
        asyncio.run(serve(application(pages, guard), host, port, ready))
