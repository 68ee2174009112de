"""In the child: why a candidate could not be loaded, and the way out."""

import sys
import traceback
from collections.abc import Sequence

from shadowlane.running.sandbox.refusals import Refusal, without_programs

_MOST_CHARS = 500
_DATABASE_ERRORS = {"OperationalError", "InterfaceError", "ConnectionError"}  # As drivers and clients name them.


def explain(error: BaseException, target: str, refusals: Sequence[Refusal]) -> str:
    """The service adds what was refused."""
    module, cause = target.partition(":")[0], error.__cause__ or error
    lines = [frame for frame in traceback.extract_tb(cause.__traceback__) if frame.name == "<module>"]
    lines = lines or [frame for frame in traceback.extract_tb(error.__traceback__)[1:] if frame.name == "<module>"]
    no_such_module = isinstance(cause, ModuleNotFoundError) and f"{module}.".startswith(f"{cause.name}.")
    if no_such_module or (module in sys.modules and not lines):  # The string or the signature is wrong, as it says.
        return str(error)
    # The repr of these leaves out the file, or buries it.
    raised = f"{type(cause).__name__}: {cause}" if isinstance(cause, OSError | SyntaxError) else repr(cause)
    place = f" at {lines[-1].filename}:{lines[-1].lineno}" if lines else ""
    return f"Importing {target!r} raised {' '.join(raised.split())[:_MOST_CHARS]}{place}. {_way_out(cause, refusals)}"


def _way_out(cause: BaseException, refusals: Sequence[Refusal]) -> str:
    if isinstance(cause, SyntaxError):
        return "Correct that file."
    if isinstance(cause, ModuleNotFoundError):
        return "Install it where the service runs, or put its folder on the service's import path."
    if any("multiprocessing" in frame.filename for frame in traceback.extract_tb(cause.__traceback__)):
        return (
            "A sandbox allows no multiprocessing lock or queue, such as loguru makes for enqueue=True. Move the "
            "candidate into a module that does not make one."
        )
    kinds = {kind.__name__ for kind in type(cause).__mro__}
    if kinds & _DATABASE_ERRORS or any(each.kind in ("host", "request") for each in refusals):
        return (
            "The module connects to a database or a server while it is imported. Connect on first use instead, or "
            "move the candidate into a module that does not connect. If the candidate itself needs the database, give "
            "it a read-only replica with Sandbox(hosts=..., env=...), or a SQLite file with read=..."
        )
    if isinstance(cause, FileNotFoundError) and ".env" in str(cause.filename):
        return (
            "A .env looks absent in a sandbox, because it holds the service's secrets. Skip it when it is missing, "
            "and pass the candidate's own variables with Sandbox(env=...)."
        )
    if without_programs(refusals):
        return ""
    return (
        "A sandbox has only the variables in Sandbox(env=...), the files in read=... and the hosts in hosts=..., and "
        "writes only to its temporary folder. List what the module needs, or move the candidate into one that needs "
        "less."
    )
