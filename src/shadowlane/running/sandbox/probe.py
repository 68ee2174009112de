"""Whether this machine can enforce a sandbox."""

from contextlib import closing

from shadowlane.errors import ShadowlaneError
from shadowlane.running.sandbox.child_handle import Child
from shadowlane.running.sandbox_options import Sandbox


def probe() -> tuple[int, list[str]]:
    """Landlock's version, and the effects that a real child was refused. Otherwise raises with the cause."""
    try:
        with closing(Child("shadowlane", Sandbox(), None)) as child:
            return child.prove()
    except OSError as error:
        raise ShadowlaneError(f"A child or its self-test could not be set up: {error}.") from error
