"""The backend for a function in a sandbox."""

from functools import partial
from time import perf_counter

from msgspec.structs import replace

from shadowlane.record import Effects
from shadowlane.running.attempt import Attempt, Resources, UnavailableError
from shadowlane.running.backends.base import Backend
from shadowlane.running.calling import Outcome
from shadowlane.running.candidate import Candidate
from shadowlane.running.pauses import Pause
from shadowlane.running.sandbox import session
from shadowlane.running.sandbox.child_handle import Child
from shadowlane.running.sandbox.pool import ChildPool
from shadowlane.running.sandbox.starvation import ProcessorTime, StarvationWatch
from shadowlane.running.sandbox_options import Sandbox
from shadowlane.running.versions import source_version


class SandboxBackend(Backend):
    """Sends each input to a child process. Only the child imports the candidate's code and sees its signature."""

    def __init__(self, candidate: Candidate, sandbox: Sandbox) -> None:
        super().__init__(candidate)
        self._sandbox = sandbox
        self.versions = [self._version_on_disk()]
        if sandbox.enforce:  # No input reaches a child before it has passed the self-test.
            self.effects = Effects("enforced", external_writes=0, approvals=0, publishes=0)

    def start(self, resources: Resources) -> None:
        self._pool = ChildPool(self.candidate, self._sandbox, resources, self._load)
        self._processor_time = ProcessorTime()
        super().start(resources)

    def run(self, attempt: Attempt) -> Outcome:
        try:
            child = self._pool.take()
        except UnavailableError:
            return Outcome(lost="sandbox_unavailable")
        started, seed = perf_counter(), attempt.seed if self.takes_seed else None
        call = partial(attempt.context.run, session.run, child, attempt, seed, self._resources.proposer.catalogue)
        watch = StarvationWatch(child.load, self._processor_time)
        outcome = self._within_timeout(call, watch.look)
        result = outcome or self._late(started)
        if child.shut_down:
            result = Outcome(lost="shutdown")
        elif outcome is None and watch.starved(self.candidate.timeout):
            result = Outcome(lost="starved")
        self._pool.give_back(child, timed_out=outcome is None)
        return replace(result, version=child.version)

    def reset(self) -> None:
        self._pool.reset()

    def pause(self) -> Pause | None:
        problem = self._pool.unavailable()
        return Pause("sandbox_unavailable", problem) if problem else super().pause()

    def stop(self) -> None:
        super().stop()
        self._pool.stop()

    def close(self) -> None:
        self._pool.close()

    def _version_on_disk(self) -> str | None:
        return self.candidate.version or source_version(self.candidate.target)

    def _load(self, child: Child) -> None:
        child.version = self._version_on_disk()  # A deploy may have replaced the file since the service started.
        if child.version not in self.versions:
            self.versions.append(child.version)
        self.takes_seed = session.load(child, self.candidate, self.signature, self._resources.proposer.catalogue)
