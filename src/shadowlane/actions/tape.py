"""The primary's recorded calls, as one candidate run may draw on them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from shadowlane.actions.arguments import identity
from shadowlane.actions.descriptor import Call, Descriptor, classed_as, propose
from shadowlane.record import ToolStep


class Found(NamedTuple):
    step: ToolStep
    stale: bool = False


class Tape:
    """The primary's calls, and which of them one candidate run has matched so far."""

    def __init__(self, recorded: Sequence[ToolStep], descriptors: Mapping[str, Descriptor]) -> None:
        self._steps = [_as_known(step, descriptors.get(step.action)) for step in recorded]
        self._by_call: dict[tuple[str, bool, bytes], list[int]] = {}
        for position, step in enumerate(self._steps):
            if step.source or step.error or step.result is not None:  # Else it never got its answer.
                self._by_call.setdefault(_key(step), []).append(position)
        # Only a write that was let through can have had an effect.
        self._effects = {
            position for position, step in enumerate(self._steps) if step.side_effect == "write" and not _refused(step)
        }
        self._used: set[int] = set()
        self._matched_before: set[int] = set()

    def begin_turn(self) -> None:
        self._matched_before = self._used & self._effects

    @property
    def primary_has_written(self) -> bool:
        return bool(self._effects)

    def write(self, step: ToolStep) -> Found | None:
        """The primary's equal write. It is found once for each time that the primary made it."""
        for position in self._like(step):
            if position not in self._used:
                self._used.add(position)
                return Found(self._steps[position])
        return None

    def read(self, step: ToolStep) -> Found | None:
        """The primary's equal read. One from after a write is out of reach until the candidate has matched that."""
        reachable = [position for position in self._like(step) if self._earlier(position) <= self._used]
        if not reachable:
            return None

        def fit(position: int) -> tuple[bool, int, bool, int]:
            turn, unused = self._steps[position].turn, position not in self._used
            settled = {each for each in self._earlier(position) if self._steps[each].turn < turn}
            # Reads repeated with no write between them, as in polling, come in order, and the last one stays.
            return settled <= self._matched_before, len(settled), unused, -position if unused else position

        best = max(reachable, key=fit)
        self._used.add(best)
        return Found(self._steps[best], stale=not self._matched_before <= self._earlier(best))

    def _earlier(self, position: int) -> set[int]:
        return {each for each in self._effects if each < position}

    def _like(self, step: ToolStep) -> list[int]:
        """The positions of equal calls with the same decision. An outcome under another one says nothing here."""
        ruled = step.policy and step.policy.result
        from shadowlane.privacy.masking import masked_data  # Slow to import, and no service needs it to start.

        # A stored call has a mask where a candidate may give its own copy of the credential.
        found = self._by_call.get(_key(step)) or self._by_call.get(_key(step.replace(args=masked_data(step.args))), [])
        equal = [(position, self._steps[position].policy) for position in found]
        return [position for position, ruling in equal if (ruling.result == ruled if ruling else ruled != "deny")]


def _refused(step: ToolStep) -> bool:
    """Whether the call was never run. A tool that ran and raised `Denied` itself may have acted first."""
    return step.source != "executed" and (step.invalid or (step.error is not None and step.error.type == "Denied"))


def _key(step: ToolStep) -> tuple[str, bool, bytes]:
    return step.action, step.invalid, identity(step.args, step.cosmetic, step.unordered)


def _as_known(step: ToolStep, descriptor: Descriptor | None) -> ToolStep:
    """A call from a log, or from another version of the tool, gets today's class and defaults."""
    if descriptor is None:
        return step
    if step.schema_version == descriptor.version:
        return classed_as(step, descriptor)
    proposed, _ = propose(Call(step.action, step.args), descriptor)
    return classed_as(step, descriptor, args=proposed.args)
