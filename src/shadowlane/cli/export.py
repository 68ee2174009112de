"""`export`."""

import sys
from collections import Counter
from typing import Annotated

import msgspec
import typer

from shadowlane.cli.options import DEFAULT_STORE, ConfigFile, Experiment, Store, opened, say
from shadowlane.errors import ShadowlaneError


def export(
    experiment: Experiment = None,
    everything: Annotated[
        bool,
        typer.Option("--all", help="Add all else that a report needs: the ledger, scores, labels and outcomes."),
    ] = False,
    regression: Annotated[
        bool, typer.Option("--regression", help="Write only the labelled pairs, as test cases for rerun and pytest.")
    ] = False,
    store: Store = DEFAULT_STORE,
    config: ConfigFile = None,
) -> None:
    """Print the records as JSON Lines, oldest first.

    Example: shadowlane export --all > backup.jsonl
    """
    from shadowlane.feedback.regression import cases
    from shadowlane.importing.lines import export_lines

    if everything and regression:
        raise ShadowlaneError("--all and --regression are different files. Pass one of them.")
    written, left_out = 0, Counter[str]()
    with opened(store, experiment, config) as (sql, name, _):
        for line in cases(sql, name, left_out) if regression else export_lines(sql, name, everything=everything):
            sys.stdout.buffer.write(msgspec.json.encode(line) + b"\n")
            written += 1
    sys.stdout.buffer.flush()  # Here Typer ends quietly on a closed pipe, which the interpreter's exit does not.
    if regression:
        say(f"Cases: {written:,}." if written or left_out else "No pair has a label. Label some in: shadowlane ui")
        for reason, count in left_out.most_common():
            say(f"Labelled pairs left out ({reason}): {count:,}.")
