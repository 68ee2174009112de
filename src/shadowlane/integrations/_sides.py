"""What the agent integrations do alike: tell the two sides apart, and keep their own faults from the primary."""

from collections.abc import Iterator
from contextlib import contextmanager

from shadowlane.actions.live import Live
from shadowlane.actions.toolbox import Toolbox
from shadowlane.recording.log import OnceLog

log = OnceLog()


def live_side(build: object, tools: object, agent_class: type) -> Live | None:
    """Check the first two arguments of `run`, and return the real tools, or None in a candidate."""
    if not isinstance(tools, Toolbox):
        raise TypeError(f"tools must be the Toolbox that `wrap` supplies, got a {type(tools).__name__}.")
    if isinstance(build, agent_class) or not callable(build):
        raise TypeError(f"build must be a function from a list of tools to an agent, got a {type(build).__name__}.")
    return Live.of(tools)


@contextmanager
def contained(*, is_primary: bool = True) -> Iterator[None]:
    """Log a fault in one of our hooks, so that it never reaches the primary. A candidate's is raised."""
    try:
        yield
    except Exception as error:
        if not is_primary:
            raise
        log.bug(error)
