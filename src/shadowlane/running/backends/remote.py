"""The backend for a candidate that `shadowlane worker` runs."""

from shadowlane.running.attempt import Attempt, UnavailableError
from shadowlane.running.backends.base import Backend
from shadowlane.running.backends.local import local_backend
from shadowlane.running.calling import Outcome
from shadowlane.running.candidate import Candidate
from shadowlane.running.function import PrimarySignature


class RemoteBackend(Backend):
    """Stands for the candidate in the service, which imports none of its code and needs none of its keys."""

    def __init__(self, candidate: Candidate, *, allow_unverified: bool = False) -> None:
        super().__init__(candidate)
        self._allow_unverified = allow_unverified

    def fit(self, signature: PrimarySignature) -> None:
        super().fit(signature)
        if callable(self.candidate.target):  # Its code is loaded already, so it can be checked now.
            self.local()

    def local(self, *, allow_unverified: bool = False) -> Backend:
        """The backend that a worker runs the candidate with."""
        backend = local_backend(self.candidate, allow_unverified=allow_unverified or self._allow_unverified)
        backend.fit(self.signature)
        return backend

    def run(self, attempt: Attempt) -> Outcome:
        raise UnavailableError  # A service's runner leaves remote backends out, so nothing calls this.
