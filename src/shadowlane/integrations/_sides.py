"""What the agent integrations do alike: tell the two sides apart, and keep their own faults from the primary."""

from collections.abc import Iterator
from contextlib import contextmanager

from shadowlane.actions.live import Live
from shadowlane.actions.toolbox import Toolbox
from shadowlane.recording.log import OnceLog

messages = OnceLog()


def live_side(build: object, tools: object, agent: type) -> Live | None:
    """None in a candidate. It checks the first two arguments of `run`, given the framework's class of agents."""
    if not isinstance(tools, Toolbox):
        raise TypeError(f"tools must be the Toolbox that `wrap` supplies, got a {type(tools).__name__}.")
    if isinstance(build, agent) or not callable(build):
        raise TypeError(f"build must be a function from a list of tools to an agent, got a {type(build).__name__}.")
    return Live.of(tools)


@contextmanager
def contained() -> Iterator[None]:
    """Around a hook of ours in the primary. It is a decorator too."""
    try:
        yield
    except Exception as error:
        messages.bug(error)
