"""How a child can fail, apart from its candidate."""

from shadowlane.errors import ShadowlaneError

WAYS_OUT = (
    "To run the candidate all the same, with nothing to keep it from acting, use Sandbox(enforce=False) for a separate "
    "process. For this process, give it no Sandbox, and pass allow_unverified=True (--allow-unverified for a command)."
)


class ChildEndedError(Exception):
    """The child died, or broke the protocol and was killed."""


class UnprovenError(ShadowlaneError):
    """The child is not shown to be confined, so it must get no input."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} {WAYS_OUT}")
