"""In the child: why a candidate could not be loaded, and the way out."""

import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

_MOST_CHARS = 1000


def explain(error: BaseException, target: str, blocked: Sequence[str]) -> str:
    module, cause = target.partition(":")[0], error.__cause__ or error
    no_such_module = isinstance(cause, ModuleNotFoundError) and f"{module}.".startswith(f"{cause.name}.")
    if no_such_module or module in sys.modules:  # The string or the signature is wrong, and the error says how.
        return str(error)
    # The repr of these leaves out the file, or buries it.
    raised = f"{type(cause).__name__}: {cause}" if isinstance(cause, OSError | SyntaxError) else repr(cause)
    lines = [frame for frame in traceback.extract_tb(cause.__traceback__) if frame.name == "<module>"]
    place = f" at {lines[-1].filename}:{lines[-1].lineno}" if lines else ""
    return f"Importing {target!r} raised {' '.join(raised.split())[:_MOST_CHARS]}{place}. {_way_out(cause, blocked)}"


def _way_out(cause: BaseException, blocked: Sequence[str]) -> str:
    if isinstance(cause, SyntaxError):
        return "Correct that file."
    if isinstance(cause, ModuleNotFoundError):
        return "Install it where the service runs, or put its folder on the service's import path."
    if isinstance(cause, PermissionError) and Path(str(cause.filename)).name.startswith(".env"):
        return (
            "That file is hidden because it holds the service's secrets. Skip it when it cannot be read, and pass the "
            "candidate's own keys with Sandbox(env=...)."
        )
    refused = f"The sandbox refused {blocked[-1]}. " if blocked else ""
    return (
        f"{refused}A sandbox has only the variables in Sandbox(env=...), the files in read=... and the hosts in "
        "hosts=..., and writes only to its temporary folder. List what the module needs, or move the candidate into "
        "one that needs less."
    )
