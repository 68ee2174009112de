"""All that is known of a tool but its function, and how a call becomes a proposal."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from shadowlane.actions.arguments import MAX_ARGUMENT_DEPTH, parse_arguments
from shadowlane.actions.schemas import Parameters
from shadowlane.plain import as_json_data, as_text, too_deep
from shadowlane.record import Error, Risk, ToolStep
from shadowlane.recording.snapshot import snapshot

MAX_REASON_CHARS = 64
_MAX_NAME_CHARS = 200


class Descriptor(NamedTuple):
    name: str
    description: str
    parameters: Parameters
    version: str
    side_effect: Literal["read", "write"]
    risk: Risk | None
    cosmetic: list[str]
    returns: Any  # A type hint.


class Call(NamedTuple):
    name: str
    args: Mapping[str, Any] | str | None = None
    reason_code: str | None = None
    confidence: float | None = None
    confidence_source: Literal["model", "calibrator"] = "model"


def propose(call: Call, descriptor: Descriptor | None) -> tuple[ToolStep, dict[str, Any]]:
    """The step to record, and the keyword arguments for the function. A model's mistake is a step, not an error."""
    step = ToolStep(action=as_text(str(call.name))[:_MAX_NAME_CHARS], **_annotations(call))
    if descriptor:
        classes = {"side_effect": descriptor.side_effect, "risk": descriptor.risk, "cosmetic": descriptor.cosmetic}
        step = step.replace(schema_version=descriptor.version, **classes)
    given = None
    try:
        given, _ = snapshot(dict(call.args) if isinstance(call.args, Mapping) else call.args)
        args = {} if given is None else parse_arguments(given) if isinstance(given, str) else given
        if not isinstance(args, dict) or too_deep(args, MAX_ARGUMENT_DEPTH):
            given = None if isinstance(args, dict) else given
            raise ValueError("they must be one whole JSON object")
        given = as_json_data(args)
        if descriptor is None:
            return step.replace(args=given), {}
        if not _finite(args):
            raise ValueError("a number must be finite")
        keywords = descriptor.parameters.check(args)
        return step.replace(args=as_json_data(descriptor.parameters.defaults | snapshot(keywords)[0])), keywords
    except Exception as error:  # A validator of the user's may raise anything.
        refusal = Error("Denied", f"{step.action} was not run. Its arguments are invalid: {Error.of(error).message}")
        return step.replace(args=as_json_data(given), invalid=True, error=refusal), {}


def _finite(value: Any) -> bool:
    """NaN passes every `amount > limit`, and JSON cannot hold it."""
    if isinstance(value, dict | list | tuple):
        return all(map(_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def _annotations(call: Call) -> dict[str, Any]:
    """Anything longer than a code could be the model's reasoning, which is never collected."""
    code, confidence, found = call.reason_code, call.confidence, dict[str, Any]()
    if isinstance(code, str) and len(code) <= MAX_REASON_CHARS and code.isprintable():
        found["reason_code"] = str.__str__(code)
    if (
        isinstance(confidence, int | float)
        and 0 <= confidence <= 1
        and call.confidence_source in ("model", "calibrator")
    ):
        found |= {"confidence": float(confidence), "confidence_source": call.confidence_source}
    return found
