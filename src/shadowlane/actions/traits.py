"""What a report can be sliced by besides tags. They are the primary's, so that no candidate moves a request."""

from collections.abc import Sequence

from shadowlane.record import ToolStep

TRAITS = ("action", "risk", "workflow_length", "recovered")


def traits(steps: Sequence[ToolStep]) -> dict[str, list[str]]:
    """The slices that a request falls into. It has one `action` for each tool that the primary called."""
    risks = {step.risk or "low" for step in steps if step.side_effect == "write"}
    turns = len({step.turn for step in steps})
    return {
        "action": sorted({step.action for step in steps}),
        "risk": ["high" if "high" in risks else "low" if risks else "none"],
        "workflow_length": [str(turns) if turns < 3 else "3-5" if turns < 6 else "6-10" if turns < 11 else "11+"],
        "recovered": ["yes" if any(step.error for step in steps) else "no"],
    }
