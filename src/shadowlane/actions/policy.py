"""Proposals, and the one pure function that decides on them for both sides."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from shadowlane import checks
from shadowlane.actions.descriptor import NOT_RUN, Call, Descriptor, propose
from shadowlane.record import Error, Permission, Ruling, ToolStep
from shadowlane.recording.snapshot import fresh


@dataclass(frozen=True)
class Proposal:
    """A tool call before anything is done about it. `args` is validated plain data, with the defaults filled in."""

    action: str
    schema_version: str | None
    args: dict[str, Any]
    reason_code: str | None = None
    confidence: float | None = None
    confidence_source: Literal["model", "calibrator"] | None = None


@dataclass(frozen=True)
class Decision:
    """What a policy says of a proposal: `"allow"`, `"deny"` or `"require_approval"`."""

    result: Permission
    reason_codes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.result not in get_args(Permission):
            raise ValueError(f"result must be one of {', '.join(get_args(Permission))}, got {self.result!r}.")
        codes = (self.reason_codes,) if isinstance(self.reason_codes, str) else tuple(self.reason_codes)
        for code in codes:
            checks.label("A reason code", code)
        object.__setattr__(self, "reason_codes", codes)


@dataclass(frozen=True)
class Policy:
    """A version and `decide(proposal, facts)`, which must be pure: it is also asked about calls never made."""

    version: str
    decide: Callable[[Proposal, Mapping[str, Any]], Decision]

    def __post_init__(self) -> None:
        checks.label("A policy's version", self.version)
        checks.plain_function("decide", self.decide)


def proposal_of(step: ToolStep) -> Proposal:
    """The proposal has a copy of the arguments, so that its reader cannot change what is run or stored."""
    hints = step.reason_code, step.confidence, step.confidence_source
    return Proposal(step.action, step.schema_version, fresh(step.args), *hints)


def rule(policy: Policy | None, step: ToolStep, facts: Mapping[str, Any] | None) -> Ruling:
    """The policy's ruling. With no policy all is allowed. One that raises, or has None as its facts, denies."""
    if policy is None:
        return Ruling("allow")
    if facts is None:
        return Ruling("deny", policy.version, ["facts_error"])
    try:
        decision = policy.decide(proposal_of(step), fresh(facts))
    except (Exception, SystemExit) as error:
        return Ruling("deny", policy.version, ["policy_error", type(error).__name__])
    if not isinstance(decision, Decision):
        return Ruling("deny", policy.version, ["policy_error", "not_a_decision"])
    return Ruling(decision.result, policy.version, list(decision.reason_codes))


def decided(
    call: Call, descriptor: Descriptor | None, policy: Policy | None, facts: Mapping[str, Any] | None
) -> tuple[ToolStep, dict[str, Any]]:
    """`propose`, with the ruling on a valid call. A policy cannot judge NaN, so with one that is invalid."""
    step, keywords = propose(call, descriptor, finite=policy is not None)
    return step if step.invalid else step.replace(policy=rule(policy, step, facts)), keywords


def refusal(action: str, ruling: Ruling) -> Error:
    why = "the policy denies it" if ruling.result == "deny" else "it needs approval, which was not given"
    codes = f" ({', '.join(ruling.reason_codes)})" if ruling.reason_codes else ""
    return Error("Denied", f"{action} {NOT_RUN}: {why}{codes}.")
