"""The config file's tool classes and policy, applied to recorded calls."""

from collections.abc import Mapping
from typing import Any

from shadowlane import checks
from shadowlane.actions.policy import Policy, rule
from shadowlane.config import ToolSettings
from shadowlane.errors import ShadowlaneError
from shadowlane.privacy.pseudonyms import holds_pseudonym
from shadowlane.record import Record, Run, ToolStep

_UNLISTED: dict[str, Any] = {"side_effect": "write", "cosmetic": [], "unordered": []}


class Rules:
    """The tool classes and the policy of one config file. It is false if there are none."""

    def __init__(self, settings: ToolSettings) -> None:
        self.policy = _imported(settings.policy) if settings.policy else None
        self._classes: dict[str, dict[str, Any]] = {
            name: _UNLISTED | {"side_effect": "read", "risk": None} for name in settings.read
        }
        for name, write in settings.write.items():
            self._classes[name] = _UNLISTED | {key: getattr(write, key) for key in ("risk", "cosmetic", "unordered")}

    def __bool__(self) -> bool:
        return bool(self.policy or self._classes)

    def apply(self, step: ToolStep, facts: Mapping[str, Any]) -> ToolStep:
        """A class that was declared in code stands, and so does a decision that this version of the policy made."""
        if step.schema_version is None and self._classes:
            step = step.replace(**self._classes.get(step.action, _UNLISTED))
        policy = self.policy
        if policy and not step.invalid and (step.policy is None or step.policy.version != policy.version):
            ruling = rule(policy, step, facts).replace(saw_redacted=holds_pseudonym([step.args, dict(facts)]))
            step = step.replace(policy=ruling)
        return step

    def ruled(self, record: Record) -> list[Run]:
        """The record's runs, with every call classed and decided on."""
        if not self:
            return record.runs

        def applied(steps: list[ToolStep]) -> list[ToolStep]:
            return [self.apply(step, record.facts) for step in steps]

        return [
            run.replace(
                steps=applied(run.steps),
                model_calls=[call.replace(proposals=applied(call.proposals)) for call in run.model_calls],
                approved_runs=run.approved_runs
                and [each.replace(steps=applied(each.steps)) for each in run.approved_runs],
            )
            for run in record.runs
        ]


def _imported(name: str) -> Policy:
    try:
        policy = checks.imported(name)
    except ValueError as error:
        raise ShadowlaneError(f"The config file's policy: {error}") from None
    if not isinstance(policy, Policy):
        raise ShadowlaneError(f"The config file's policy {name!r} must be a shadowlane.Policy(version, decide).")
    return policy
