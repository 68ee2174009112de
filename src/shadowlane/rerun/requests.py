"""What a candidate is given of a stored record."""

from types import UnionType
from typing import Any, Union, get_args, get_origin

from shadowlane.actions.arguments import MAX_ARGUMENT_DEPTH
from shadowlane.actions.playback import Catalogue, Recording
from shadowlane.actions.redacted import shows_pseudonyms
from shadowlane.actions.tools import Tools
from shadowlane.capture.remote_job import Address, stored_calls
from shadowlane.plain import parse_json
from shadowlane.privacy.applying import Redact, identity_of
from shadowlane.record import Record, Run, ToolStep
from shadowlane.running.attempt import PrimaryCalls
from shadowlane.running.runner import Request


def request_for(record: Record, tools: Tools | None, redact: Redact | None = None) -> Request:
    steps = _typed([step for step in record.primary.steps if not step.in_history], tools)
    redacted = shows_pseudonyms(record) or (redact is not None and not identity_of(redact))  # It may leave no sign.
    return Request(record.input, Recording(steps, record.facts, redacted=redacted))


def after_history(record: Record, run: Run) -> Run:
    """A candidate goes on from the primary's conversation, so the calls of the earlier turns are its own too."""
    earlier = [step.replace(source=step.source and "recorded") for step in record.primary.steps if step.in_history]
    start = max((step.turn + 1 for step in earlier), default=0)
    return run.replace(steps=earlier + [step.replace(turn=start + step.turn) for step in run.steps])


def model_calls_of(record: Record) -> PrimaryCalls:
    """A record holds no address, so the candidate has to have its own."""
    return stored_calls(record, [Address("", {})] * len(record.primary.model_calls))


def supplied_to(tools: Tools | None) -> list[str]:
    """The parameters that a candidate gets beside a stored input."""
    return ["seed", "tools"] if tools else ["seed"]


def _typed(steps: list[ToolStep], tools: Tools | None) -> list[ToolStep]:
    """A log or a trace has a result as JSON text, where the candidate expects what its tool is declared to return."""
    known = Catalogue.of(tools).descriptors if tools else {}
    return [
        step.replace(result=_as_declared(step.result, known[step.action].returns))
        if step.schema_version is None and isinstance(step.result, str) and step.action in known
        else step
        for step in steps
    ]


def _as_declared(text: str, returns: Any) -> Any:
    allowed = get_args(returns) if get_origin(returns) in (Union, UnionType) else (returns,)
    if any(each in (str, Any, object) for each in allowed):
        return text
    try:
        data = parse_json(text, MAX_ARGUMENT_DEPTH)
    except ValueError:
        return text
    is_number = isinstance(data, int | float) and any(each in (int, float, bool) for each in allowed)
    return data if is_number or data is None or isinstance(data, dict | list) else text
