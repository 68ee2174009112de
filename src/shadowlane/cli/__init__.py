"""The command line. Data goes to standard output, and messages to standard error."""

import atexit
import gc
import os
import sys
from contextlib import suppress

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
from shadowlane.cli.options import say
from shadowlane.errors import ShadowlaneError, damaged
from shadowlane.plain import as_text

app = typer.Typer(
    help="Try a new RAG pipeline, prompt, model or agent on live traffic.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (  # In the order that a user meets them.
    demo.demo,
    doctor.doctor,
    proxy.proxy,
    imports.import_,
    control.status,
    control.set_,
    control.pause,
    control.resume,
    worker.worker,
    rerun.rerun,
    score.score,
    report.report,
    ui.ui,
    outcomes.outcomes,
    gate.gate,
    watch.watch,
    export.export,
    erase.purge,
    erase.forget,
    erase.rekey,
):
    app.command(command.__name__.removesuffix("_"))(command)


def main() -> None:
    for name in ("stdin", "stdout"):
        if getattr(sys, name) is None:  # It was closed, as with `>&-`.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: PTH123, SIM115
    if sys.argv[1:2] in (
        ["report"],
        ["gate"],
    ):  # The cycle collector would take a fifth of their time, and find nothing.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        _check_arguments(sys.argv[1:])
        app(prog_name="shadowlane")
    except ShadowlaneError as error:
        say(str(error))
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
