"""`doctor`."""

import platform
import sqlite3
from importlib import metadata

import typer

from shadowlane.errors import ShadowlaneError


def doctor() -> None:
    """Say what this machine can enforce, by starting a real sandbox and running its self-test."""
    from shadowlane.running.sandbox.probe import probe

    typer.echo(f"shadowlane {metadata.version('shadowlane')}")
    typer.echo(f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {platform.platform()}")
    try:
        landlock, refused = probe()
    except ShadowlaneError as error:
        typer.echo(f"Sandbox: cannot be enforced here. {error}")
        return
    typer.echo(f"Sandbox: enforced, with Landlock version {landlock} and seccomp. A child tried and failed to:")
    for name in refused:
        typer.echo(f"  {name}")
