"""A sandboxed candidate's code, as the service knows it: an import string, or a callable that it can send."""

from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

from shadowlane.errors import ShadowlaneError
from shadowlane.running.candidate import Candidate
from shadowlane.running.function import CandidateFunction, PrimarySignature
from shadowlane.running.relay.environment import replacements
from shadowlane.running.sandbox.sending import is_importable, pickled
from shadowlane.running.sandbox_options import Sandbox
from shadowlane.running.versions import source_version


class Code:
    """What a child is sent in order to load one candidate. The service never imports what an import string names."""

    def __init__(self, candidate: Candidate, sandbox: Sandbox) -> None:
        """Raises ValueError for a callable that cannot be sent."""
        self.candidate, self._sandbox, self.signature = candidate, sandbox, PrimarySignature()
        target: Any = candidate.target
        self.function: CandidateFunction | None = None
        self._sent: bytes | None = None
        if isinstance(target, str) and not target.startswith("__main__:"):
            self.name, self._version = target, None
        else:
            self.function = CandidateFunction(candidate.name, target)
            inner = self.function.function
            while isinstance(inner, partial):
                inner = inner.func
            module, name = str(getattr(inner, "__module__", "")), getattr(inner, "__qualname__", type(inner).__name__)
            self.name = f"{module}:{name}"
            from_disk = is_importable(module) and "<" not in name  # Otherwise a child gets the code that is loaded.
            self._version = None if from_disk else self._version_on_disk()
            self._pickled_function()
        self.package = self.name.partition(":")[0].partition(".")[0]

    def version(self) -> str | None:
        return self.candidate.version or self._version or self._version_on_disk()

    def fit(self, signature: PrimarySignature) -> None:
        self.signature = signature
        if self.function:
            copy(self.function).fit(signature)
            self._pickled_function()  # It may use names that have been defined since.

    def sent(self) -> bytes | None:
        """A callable as it is when the first child starts, by when the names that it uses have their values."""
        if self.function and self._sent is None:
            self._sent = self._pickled_function()
        return self._sent

    def pickled_hints(self, hints: dict[str, Any]) -> dict[str, bytes]:
        """One by one, so that a type which cannot be sent costs only its own hint."""
        found = {}
        for name, hint in hints.items():
            with suppress(ShadowlaneError):
                found[name] = pickled(hint, replacements(self._sandbox))
        return found

    def _version_on_disk(self) -> str | None:
        return source_version(self.candidate.target, self.function and self.function.function, self.candidate._given_in)

    def _pickled_function(self) -> bytes:
        assert self.function
        try:
            return pickled(self.function.function, replacements(self._sandbox))
        except ShadowlaneError as error:
            raise ValueError(
                f"The candidate {self.candidate.name!r} runs in a sandbox, and cannot be sent there ({error}). Define "
                'it at the top of a module other than the main script, and pass that function or "pkg.mod:func". Or '
                "pass allow_unverified=True to run it in this process, where nothing keeps it from acting."
            ) from None
