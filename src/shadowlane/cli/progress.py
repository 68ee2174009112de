"""A progress bar, for work that is saved as it goes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

from shadowlane.cli.options import say


@contextmanager
def progress_bar(saved: str) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of the records done and their total. After Ctrl-C the user is told what is `saved`."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True))
    task = bar.add_task("Records")

    def progress(done: int, total: int) -> None:
        bar.update(task, completed=done, total=total)
        bar.start()  # Not before, so that a refusal comes without an empty bar.

    try:
        try:
            yield progress
        finally:
            if bar.live.is_started:
                bar.stop()
    except KeyboardInterrupt:
        say(f"Interrupted. {saved}: run the same command to go on.")
        raise typer.Exit(130) from None
