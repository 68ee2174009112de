"""All that is known of a tool but its function, and how a call becomes a proposal."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from shadowlane.actions.arguments import MAX_ARGUMENT_DEPTH, as_recorded, parse_arguments, require_finite
from shadowlane.actions.schemas import Parameters
from shadowlane.plain import as_text, too_deep
from shadowlane.record import Error, Risk, ToolStep
from shadowlane.recording.snapshot import SnapshotError, snapshot

NOT_RUN = "was not run"  # Follows the tool's name in a refusal.
INVALID = f"{NOT_RUN}. Its arguments are invalid:"

Refusal = Literal["invalid", "denied"]

_MAX_REASON_CHARS = 64
_MAX_NAME_CHARS = 200


class Descriptor(NamedTuple):
    name: str
    description: str
    parameters: Parameters
    version: str
    side_effect: Literal["read", "write"]
    risk: Risk | None
    cosmetic: list[str]
    unordered: list[str]
    returns: Any  # A type hint.
    native: dict[str, Any] = {}  # Plain data from which an integration rebuilds its framework's tool, on either side.


class Call(NamedTuple):
    """A tool call as the model made it."""

    name: str
    args: Mapping[str, Any] | str | None = None
    reason_code: str | None = None
    confidence: float | None = None
    confidence_source: Literal["model", "calibrator"] = "model"


def propose(call: Call, descriptor: Descriptor | None, *, finite: bool = False) -> tuple[ToolStep, dict[str, Any]]:
    """The step to record, and the keyword arguments for the function. A model's mistake is a step, not an error."""
    step = ToolStep(action=as_text(str(call.name))[:_MAX_NAME_CHARS], **_annotations(call))
    if descriptor:
        step = classed_as(step, descriptor, schema_version=descriptor.version)
    given = _copied(dict(call.args) if isinstance(call.args, Mapping) else call.args)
    try:
        args = {} if given is None else parse_arguments(given, exact=True) if isinstance(given, str) else given
        if not isinstance(args, dict) or too_deep(args, MAX_ARGUMENT_DEPTH):
            given = None if isinstance(args, dict) else given
            raise ValueError("they must be one whole JSON object")
        given = args
        if descriptor is None:
            return step.replace(args=_as_data(args)), {}
        keywords = descriptor.parameters.check(args)
        if finite:
            require_finite(keywords)
        # A key need not be one that was given: a framework's check can rename a parameter or fill one in.
        valid = {name: _copied(_canonical(value), args.get(name, value)) for name, value in keywords.items()}
        recorded = {as_text(name): _as_data(value) for name, value in (descriptor.parameters.defaults | valid).items()}
        return step.replace(args=recorded), keywords
    except Exception as error:  # A validator of the user's may raise anything.
        refusal = Error("Denied", f"{step.action} {INVALID} {Error.of(error).message}")
        return step.replace(args=_as_data(given), invalid=True, error=refusal), {}


def classed_as(step: ToolStep, tool: Descriptor | ToolStep, **changes: Any) -> ToolStep:
    """The step with the class of that tool, or of that other call."""
    return step.replace(
        side_effect=tool.side_effect, risk=tool.risk, cosmetic=tool.cosmetic, unordered=tool.unordered, **changes
    )


def refusal_of(step: ToolStep) -> Refusal | None:
    """Why the primary's toolbox refused a call of one of its tools, if it did."""
    if step.source == "executed" or step.error is None or step.error.type != "Denied":
        return None
    # Where only a framework's own validation failed, the record has no other mark of it than the message.
    if step.invalid or step.error.message.startswith(f"{step.action} {INVALID}"):
        return "invalid"
    return "denied" if step.schema_version else None  # Without a version, no toolbox knew the tool.


def _copied(value: Any, otherwise: Any = ...) -> Any:
    """A snapshot, if one can be made. A value that cannot be recorded must still be usable by the primary."""
    try:
        return snapshot(value)[0]
    except SnapshotError:
        return value if otherwise is ... else otherwise


def _as_data(value: Any) -> Any:
    try:
        return as_recorded(value)
    except Exception:
        return "(not data)"


def _canonical(value: Any) -> Any:
    """Equal sets, and equal decimals, are written alike."""
    if type(value) in (dict, list):
        return {k: _canonical(v) for k, v in value.items()} if type(value) is dict else list(map(_canonical, value))
    if isinstance(value, set | frozenset):
        return sorted(map(_canonical, value), key=repr)
    if isinstance(value, Decimal) and "." in (text := str(value)) and "E" not in text:
        return text.rstrip("0").removesuffix(".")
    return value


def _annotations(call: Call) -> dict[str, Any]:
    """The reason code and the confidence. A longer text could be the model's reasoning, which is never collected."""
    code, confidence, found = call.reason_code, call.confidence, dict[str, Any]()
    if isinstance(code, str) and len(code) <= _MAX_REASON_CHARS and code.isprintable():
        found["reason_code"] = str.__str__(code)
    if (
        isinstance(confidence, int | float)
        and 0 <= confidence <= 1
        and call.confidence_source in ("model", "calibrator")
    ):
        found |= {"confidence": float(confidence), "confidence_source": call.confidence_source}
    return found
