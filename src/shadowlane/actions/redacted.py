"""Policy decisions for a candidate that runs on a redacted record, where the policy cannot see the real values."""

from collections.abc import Sequence

from shadowlane.actions.arguments import identity
from shadowlane.privacy.pseudonyms import holds_pseudonym
from shadowlane.record import Record, Ruling, Run, ToolStep


def real_ruling(step: ToolStep, primary_steps: Sequence[ToolStep]) -> Ruling | None:
    """The decision that the same policy made on the real values, when the primary proposed the very same."""
    if step.policy is None:
        return None
    proposal = step.action, step.reason_code, step.confidence, step.policy.version
    for other in primary_steps:
        same = other.policy and (other.action, other.reason_code, other.confidence, other.policy.version) == proposal
        if same and identity(other.args) == identity(step.args):
            return other.policy
    return None


def shows_pseudonyms(record: Record) -> bool:
    """Whether a candidate that is run on this record, or its policy, would meet one."""
    return holds_pseudonym(given_to_candidates(record))


def given_to_candidates(record: Record) -> list[object]:
    primary = record.primary
    return [record.input, record.facts, primary.steps, [call.request for call in primary.model_calls]]


def marked(run: Run, record: Record, *, recognisable: bool = True) -> Run:
    """The run, saying what it saw. What a user's own `redact` leaves behind is not `recognisable`."""
    primary_steps = record.primary.steps or record.primary._proposals
    doubt_all = not recognisable or holds_pseudonym(record.facts)

    def ruled(step: ToolStep) -> ToolStep:
        if step.policy is None or step.policy.version is None:
            return step
        doubted = step.policy.replace(saw_redacted=doubt_all or holds_pseudonym(step.args))
        return step.replace(policy=real_ruling(step, primary_steps) or doubted)

    return run.replace(saw_redacted=True, steps=list(map(ruled, run.steps)))
