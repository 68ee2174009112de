"""Chooses the backend that runs a candidate on this machine."""

from shadowlane.running.backends.base import Backend
from shadowlane.running.backends.in_process import InProcessBackend
from shadowlane.running.candidate import Candidate
from shadowlane.running.model_candidate import Model
from shadowlane.running.sandbox_options import Sandbox


def local_backend(candidate: Candidate, *, allow_unverified: bool = False) -> Backend:
    """Code gets a sandbox, unless it has been given none and the user allows it to run in this process."""
    if isinstance(candidate.target, Model):
        from shadowlane.running.backends.model import ModelBackend  # Only these two pay for loading an HTTP library.

        return ModelBackend(candidate, candidate.target)
    if candidate.sandbox is None and allow_unverified:
        return InProcessBackend(candidate)
    from shadowlane.running.backends.sandbox import SandboxBackend

    return SandboxBackend(candidate, candidate.sandbox or Sandbox())
