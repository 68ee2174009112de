"""The backend for a candidate that `shadowlane worker` runs."""

from shadowlane.running.attempt import Attempt, UnavailableError
from shadowlane.running.backends.base import Backend
from shadowlane.running.backends.local import local_backend
from shadowlane.running.calling import Outcome
from shadowlane.running.function import PrimarySignature


class RemoteBackend(Backend):
    """Stands for the candidate in the service, which imports none of its code and needs none of its keys."""

    def fit(self, signature: PrimarySignature) -> None:
        super().fit(signature)
        if callable(self.candidate.target):  # Its code is loaded already, so it can be checked now.
            self.local()

    def local(self) -> Backend:
        """The backend that a worker runs the candidate with."""
        backend = local_backend(self.candidate)
        backend.fit(self.signature)
        return backend

    def run(self, attempt: Attempt) -> Outcome:
        raise UnavailableError  # A service's runner leaves remote backends out, so nothing calls this.
