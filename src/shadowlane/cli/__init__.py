"""The command line. Data goes to standard output, and messages to standard error."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from typing import Annotated, Any

import msgspec
import typer

from shadowlane.cli import (
    control,
    demo,
    doctor,
    erase,
    export,
    gate,
    imports,
    outcomes,
    proxy,
    report,
    rerun,
    score,
    ui,
    watch,
    worker,
)
from shadowlane.cli.help import Command, Commands
from shadowlane.cli.options import DEFAULT_STORE, say
from shadowlane.demo import DEMO_STORE
from shadowlane.errors import ShadowlaneError, damaged
from shadowlane.plain import as_text

_GROUPS: dict[str, list[Any]] = {  # In the order in which people use them.
    "Get started": [demo.demo, doctor.doctor],
    "Collect runs of the primary and a candidate": [proxy.proxy, imports.import_, rerun.rerun, worker.worker],
    "Control a running experiment": [control.status, control.set_, control.pause, control.resume],
    "Compare the runs, and decide": [score.score, report.report, ui.ui, outcomes.outcomes, gate.gate, watch.watch],
    "Manage the stored data": [export.export, erase.purge, erase.forget, erase.rekey],
}

app = typer.Typer(
    cls=Commands,
    help="Try a new model, prompt, retriever or agent (the candidate) on live traffic. Your users keep getting the "
    "answers of the present one (the primary).\n\n"
    "Begin with `shadowlane demo`. Then collect runs of your own, with `proxy` or with a shadowlane.Shadow in your "
    "code, and go on to `score`, `report` and `gate`.",
    epilog="Run `shadowlane COMMAND --help` for an example and the command's options, and "
    "`shadowlane --version` for the installed version.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for title, commands in _GROUPS.items():
    for command in commands:
        app.command(command.__name__.removesuffix("_"), cls=Command, rich_help_panel=title)(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(doctor.version_line())
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False,
) -> None:
    pass


def main() -> None:
    for name in ("stdin", "stdout"):
        if getattr(sys, name) is None:  # It was closed, as with `>&-`.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: PTH123, SIM115
    if sys.argv[1:2] in (["report"], ["gate"]):
        # The cycle collector would take a fifth of their time, and find nothing.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        _check_arguments(sys.argv[1:])
        app(prog_name="shadowlane")
    except ShadowlaneError as error:
        say(str(error))
        if DEFAULT_STORE in str(error) and not os.path.lexists(DEFAULT_STORE) and os.path.lexists(DEMO_STORE):
            say(f"To use the demo's records, add: --store {DEMO_STORE}")
        raise SystemExit(2) from None
    except msgspec.DecodeError as error:  # A file or a reply is checked where it is read, so this is the store.
        say(str(damaged(error)))
        raise SystemExit(2) from None
    except OSError as error:  # Such as a full disk, or a working folder that is gone.
        say(f"Cannot go on: {error}.")
        with suppress(OSError):
            sys.stdout.close()  # Or what could not be written is tried again at exit.
        raise SystemExit(2) from None


def _check_arguments(arguments: list[str]) -> None:
    """Bytes that are not text can name a file, but nothing in a store. They may be a password, so none is quoted."""
    for position, argument in enumerate(arguments, 1):
        if as_text(argument) != argument and not os.path.lexists(argument):
            encoding = sys.getfilesystemencoding()
            raise ShadowlaneError(f"Argument {position} is not {encoding} text. Set the terminal and LANG to UTF-8.")
