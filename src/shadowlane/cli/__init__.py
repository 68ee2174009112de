"""The command line. Data goes to standard output, and messages to standard error."""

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
    worker,
)
from shadowlane.cli.options import say
from shadowlane.errors import ShadowlaneError

app = typer.Typer(
    help="Try a new RAG pipeline, prompt, model or agent on live traffic.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    control.pause,
    control.resume,
    export.export,
    score.score,
    outcomes.outcomes,
    report.report,
    gate.gate,
    report.status,
    ui.ui,
    doctor.doctor,
    proxy.proxy,
    worker.worker,
    erase.purge,
    erase.forget,
    erase.rekey,
):
    app.command()(command)
app.command("import")(imports.import_)
app.command()(rerun.rerun)


def main() -> None:
    try:
        app(prog_name="shadowlane")
    except ShadowlaneError as error:
        say(str(error))
        raise SystemExit(2) from None
