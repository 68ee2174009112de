"""The backend for a function in a sandbox."""

from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING

from msgspec.structs import replace

from shadowlane import forks
from shadowlane.errors import ShadowlaneError
from shadowlane.llm.cost import charge_for
from shadowlane.record import Effects, Error
from shadowlane.running.attempt import Attempt, Resources, UnavailableError
from shadowlane.running.backends.base import Backend
from shadowlane.running.calling import Outcome
from shadowlane.running.candidate import Candidate
from shadowlane.running.function import Parameters, PrimarySignature
from shadowlane.running.pauses import Pause, after_429
from shadowlane.running.relay.meter import Meter
from shadowlane.running.sandbox import session
from shadowlane.running.sandbox.code import Code
from shadowlane.running.sandbox.pool import ChildPool
from shadowlane.running.sandbox.refusals import Refusal, advice, distinct, lacked
from shadowlane.running.sandbox.starvation import ProcessorTime, StarvationWatch
from shadowlane.running.sandbox_options import Sandbox

if TYPE_CHECKING:
    from shadowlane.running.relay.server import Relay
    from shadowlane.running.sandbox.child_handle import Child

_OWN_MESSAGE_CHARS = 300  # Of an error that is followed by advice.


class SandboxBackend(Backend):
    """Sends each input to a child process, which runs the candidate's code."""

    def __init__(self, candidate: Candidate, sandbox: Sandbox) -> None:
        super().__init__(candidate)
        self._sandbox, self._code = sandbox, Code(candidate, sandbox)
        self.versions = [self._code.version()]
        # For `doctor`, which reads the refusals of the latest run or import, and explains them by itself.
        self.refusals: list[Refusal] = []
        self.explains = True
        self.placeholders: dict[str, str] = {}  # Values for variables that this process lacks.
        if sandbox.enforce:  # No input reaches a child before it has passed the self-test.
            self.effects = Effects("enforced", external_writes=0, approvals=0, publishes=0)

    def may_take(self, parameter: str) -> bool:
        return self._code.function is None or self._code.function.parameters.may_take(parameter)

    def fit(self, signature: PrimarySignature) -> None:
        super().fit(signature)
        self._code.fit(signature)

    def start(self, resources: Resources) -> None:
        self._relay: Relay | None = None  # It comes with the first child.
        self._pool = ChildPool(self.candidate.name, self._new_child, self._prepare)
        self._processor_time = ProcessorTime()
        self._unsaid = {False: True, True: True}  # By whether a run failed: the log has not heard of its refusals.
        super().start(resources)

    def parameters(self) -> Parameters:
        child = self._pool.take()
        self._pool.give_back(child, timed_out=False)
        return child.parameters

    def run(self, attempt: Attempt) -> Outcome:
        try:
            child = self._pool.take()
        except UnavailableError:
            return Outcome(lost="sandbox_unavailable")
        recorder, refusals = attempt.recorder, list[Refusal]()
        child.relay.meter = meter = Meter(self.candidate.name, self._resources, recorder.journal_now())
        catalogue, started = self._resources.proposer.catalogue, perf_counter()
        watch = StarvationWatch(child.load, self._processor_time)
        call = partial(attempt.context.run, session.run, child, attempt, catalogue, refusals)
        outcome = self._within_timeout(call, watch.look)
        result = outcome or self._late(started)
        recorder.calls[:], recorder.charged = meter.close(recorder.calls), meter.charged
        if child.shut_down or meter.lost:
            result = Outcome(lost=meter.lost or "shutdown")
        elif outcome is None and watch.starved(self.candidate.timeout):
            result = Outcome(lost="starved")
        self._pool.give_back(child, timed_out=outcome is None)
        self.refusals = refusals = distinct([*child.refusals_at_import, *refusals])
        if names := lacked(refusals, child.service_variables):  # A child keeps what it read, so later runs lack it too.
            self.effects = self.effects.replace(lacked=sorted({*self.effects.lacked, *names}))
        error = None if recorder.journal_now().stopped else result.error
        return replace(result, version=child.version, error=self._explained(error, refusals) or result.error)

    def reset(self) -> None:
        self._pool.reset()
        if self._relay:
            self._relay.client.resume()

    def pause(self) -> Pause | None:
        if problem := self._pool.unavailable():
            return Pause("sandbox_unavailable", problem)
        return (self._relay and after_429(self.candidate.name, self._relay.client)) or super().pause()

    def stop(self) -> None:
        super().stop()
        self._pool.stop()

    def close(self) -> None:
        self._pool.close()
        if self._relay:
            self._relay.client.close()

    def _explained(self, error: Error | None, refusals: list[Refusal]) -> Error | None:
        """The error with what was refused. Without an error, the candidate may still have missed a setting."""
        shown = [each for each in refusals if error or each.direct or each.kind != "variable"]
        if not (shown and self.explains):
            return error
        text = advice(self._sandbox, shown)
        if self._unsaid.pop(error is not None, False):
            ending = "failed" if error else "may not behave as it would in the service"
            self._resources.log.once(f"The candidate {self.candidate.name!r} {ending}. {text}")
        return error and error.shortened(_OWN_MESSAGE_CHARS).followed_by(text)

    def _new_child(self) -> "Child":
        """In the pool's thread, so that neither the service's start nor a request waits for these libraries."""
        with forks.hold_off():
            from shadowlane.running.relay.server import Relay
            from shadowlane.running.sandbox.child_handle import Child

        resources = self._resources
        self._relay = self._relay or Relay(self.candidate.timeout, resources.log)
        return Child(self._code.package, self._sandbox, resources.store, resources.all_cores, self.placeholders)

    def _prepare(self, child: "Child") -> None:
        assert self._relay
        if self._sandbox.enforce:
            child.prove()
        child.version = self._code.version()  # A deploy may have replaced the file since the service started.
        if child.version not in self.versions:
            self.versions.append(child.version)
        meter = Meter(self.candidate.name, self._resources, child.attempts_at_import)
        child.relay = self._relay.serve(child.channel, meter)
        try:
            session.load(child, self._code, self._resources.proposer.catalogue)
        except ShadowlaneError as error:
            if child.refusals_at_import and self.explains:
                raise ShadowlaneError(f"{error} {advice(self._sandbox, child.refusals_at_import)}") from None
            raise
        finally:
            self.refusals = child.refusals_at_import
            if calls := meter.close():  # They belong to no run, as the service's own start-up does not.
                charges = [charge_for(each, self._resources.prices) for each in calls]
                usd = None if None in charges else sum(filter(None, charges)) - meter.charged
                self._resources.charge(self.candidate.name, usd)
        self.takes_seed = "seed" in child.parameters.names
