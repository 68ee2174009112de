"""What is compared of a primary's run and a candidate's: their outputs, or their models' replies."""

from typing import Any

import msgspec

from shadowlane.llm.wire.framing import unframed
from shadowlane.record import Run


class _Call(msgspec.Struct, gc=False):
    text: str | None = None


class _Effects(msgspec.Struct, gc=False):
    evidence: str = "none"


class RunOutline(msgspec.Struct, gc=False):
    """The parts of a `Run` that `compared_outputs` reads."""

    output: Any = None
    model_calls: list[_Call] = []
    effects: _Effects | None = None


def compared_outputs(primary: Run | RunOutline, candidate: Run | RunOutline) -> tuple[Any, Any]:
    """No code runs for a `Model`, so only its last reply is its own, and that is set against the primary's last reply.

    What the application made of the primary's reply would count for or against the model without cause.
    """
    if not (candidate.effects and candidate.effects.evidence == "no_code"):
        return unframed(primary.output), unframed(candidate.output)
    before, after = (run.model_calls[-1].text if run.model_calls else None for run in (primary, candidate))
    # A reply must not show what `drop` took out of an output.
    if not before or not before.strip() or after is None or _has_dropped([before, primary.output, candidate.output]):
        return _as_far_as(primary.output, candidate.output), candidate.output
    return (before, after) if primary.output == before else (before.strip(), after.strip())


def _has_dropped(value: Any) -> bool:
    return b'"[dropped:' in msgspec.json.encode(value)  # Also within a JSON text.


def _as_far_as(output: Any, shaped: Any) -> Any:
    """The primary's output, in the places where a `Model`'s has its reply."""
    if isinstance(output, dict) and isinstance(shaped, dict):
        return {key: _as_far_as(output[key], each) for key, each in shaped.items() if key in output}
    if isinstance(output, list) and isinstance(shaped, list):
        return [None if each is None else _as_far_as(own, each) for own, each in zip(output, shaped, strict=False)]
    return output
