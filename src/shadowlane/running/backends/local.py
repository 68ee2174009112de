"""Chooses the backend that runs a candidate on this machine."""

from shadowlane.running.backends.base import Backend
from shadowlane.running.backends.in_process import InProcessBackend
from shadowlane.running.candidate import Candidate
from shadowlane.running.model_candidate import Model


def local_backend(candidate: Candidate) -> Backend:
    if isinstance(candidate.target, Model):
        from shadowlane.running.backends.model import ModelBackend  # Only a Model pays for loading an HTTP library.

        return ModelBackend(candidate, candidate.target)
    if candidate.sandbox:
        from shadowlane.running.backends.sandbox import SandboxBackend  # It needs the extra.

        return SandboxBackend(candidate, candidate.sandbox)
    return InProcessBackend(candidate)
