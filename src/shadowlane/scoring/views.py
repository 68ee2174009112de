"""What a judge with a rubric is shown of a request and its runs. Nothing in it says whose run is which."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from shadowlane.diffing.diff import counterpart, is_model
from shadowlane.diffing.outputs import same, without
from shadowlane.llm.compared import compared_outputs
from shadowlane.llm.wire.framing import unframed
from shadowlane.llm.wire.streams import Json
from shadowlane.plain import map_texts, normalised
from shadowlane.privacy.pseudonyms import is_dropped
from shadowlane.privacy.requests import is_request
from shadowlane.record import Record, Run, ToolStep, fingerprint
from shadowlane.scoring.sample import answer_text, calls_of, unjudgeable

# The fields of a request, in any of the three APIs, that only steer the server.
_SETTINGS = {
    *("model", "temperature", "top_p", "top_k", "seed", "n", "stream", "stream_options", "store", "user", "metadata"),
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "service_tier", "prompt_cache_key", "provider"),
    *("safety_identifier", "thinking", "reasoning", "reasoning_effort"),
}
# The fields of a provider's or a framework's reply that name its model, or differ from call to call.
_BOOKKEEPING = {
    *("id", "model", "created", "created_at", "completed_at", "system_fingerprint", "service_tier", "provider"),
    *("usage", "usage_metadata", "response_metadata", "timings"),
}
_BASE64 = re.compile(r"(?:data:[\w.+/-]{1,100};base64,)?[A-Za-z0-9+/]{1000,}+={0,2}")


class View(NamedTuple):
    """What the runs have in common, and each one's own part."""

    shared: Json
    sides: list[Json]

    @property
    def equal(self) -> bool:
        """As JSON, in which true is not 1."""
        return len(set(map(fingerprint, self.sides))) == 1

    @property
    def lengths(self) -> list[int]:
        """Of each answer, in characters."""
        answers = [side["answer"] for side in self.sides]
        texts = list(map(answer_text, answers))
        if None in texts:
            texts = [each if isinstance(each, str) else msgspec.json.encode(each).decode() for each in answers]
        return [len(text or "") for text in texts]


def run_view(record: Record, run: Run, ignore: Sequence[str]) -> View | str:
    """One run, or the reason why it cannot be judged."""
    if reason := _unjudgeable(record, run):
        return reason
    in_history = is_model(run) or (run is record.primary and not any(map(_has_result, run.steps)))
    [output] = _outputs([unframed(run.output)], ignore)
    return View(_shared(record, history=in_history), [_side(run, calls_of(run), output, results=True)])


def pair_view(record: Record, candidate: Run, ignore: Sequence[str]) -> View | str:
    """The primary and then the candidate, or the reason why they cannot be compared. Equal runs get equal sides."""
    primary = record.primary
    if reason := _unjudgeable(record, candidate) or _unjudgeable(record, primary):
        return reason
    # A model candidate runs no tool. With results on one side alone, the judge would prefer that side.
    proposes = is_model(candidate)
    calls = counterpart(primary, candidate), candidate.steps
    outputs = _outputs(compared_outputs(primary, candidate), ignore)
    first, second = map(partial(_side, results=not proposes), (primary, candidate), calls, outputs)
    shared = _shared(record, history=proposes)
    if ("contexts" in first) != ("contexts" in second):  # Contexts that were not recorded are not missing ones.
        shared["contexts"] = (first if "contexts" in first else second).pop("contexts")
    for part in ("contexts", "tool_calls"):
        if part in first and fingerprint(first[part]) == fingerprint(second.get(part)):
            shared[part] = first.pop(part)
            del second[part]
    return View(shared, [first, second])


def _outputs(given: Sequence[Any], ignore: Sequence[str]) -> list[Any]:
    """Texts stay as they were written, since their form may count. JSON is data where that hides a difference."""
    data = [without(output, ignore) for output in given]
    as_written = all(isinstance(output, str) for output in given) and data == list(map(without, given))
    return list(given) if as_written and not (len(given) == 2 and same(*given)) else data


def _unjudgeable(record: Record, run: Run) -> str | None:
    if reason := unjudgeable(record, run):
        return reason
    return "dropped" if is_dropped(run.output) or is_dropped(answer_text(run.output)) else None


def _shared(record: Record, *, history: bool) -> Json:
    """With `history`, also what the primary's model had been told by its last call, which holds the tools' results."""
    primary, shared = record.primary, {"conversation": _request(record.input)}
    if history and primary.model_calls and (last := primary.model_calls[-1].request):
        shared["history"] = _request(last)
    elif history and (answered := list(filter(_has_result, primary.steps))):
        shared["history"] = _readable([_call(step, results=True) for step in answered])
    return shared


def _request(given: Json) -> Any:
    return _readable({key: given[key] for key in given if key not in _SETTINGS} if is_request(given) else given)


def _side(run: Run, calls: Sequence[ToolStep], output: Any, *, results: bool) -> Json:
    side: Json = {} if run.contexts is None else {"contexts": run.contexts}
    if calls:
        side["tool_calls"] = [_call(step, results=results) for step in calls]
    side["answer"] = "" if output is None else _unsigned(output)
    return dict(_readable(side))


def _call(step: ToolStep, *, results: bool) -> Json:
    call = {"tool": step.action, "arguments": step.args}
    if results and step.error:
        return call | {"error": f"{step.error.type}: {step.error.message}"}
    return call | {"result": step.result} if results and _has_result(step) else call


def _has_result(step: ToolStep) -> bool:
    return step.source is not None or step.result is not None or step.error is not None


def _unsigned(value: Any) -> Any:
    """An output may be a provider's whole reply, which names its model. The application's own fields all stay."""
    if isinstance(value, list):
        return list(map(_unsigned, value))
    if not isinstance(value, dict):
        return value
    is_reply = (
        value.get("role") == "assistant"
        or "response_metadata" in value
        or value.get("object") in ("chat.completion", "chat.completion.chunk", "response")
    )
    return {key: _unsigned(each) for key, each in value.items() if not (is_reply and key in _BOOKKEEPING)}


def _readable(value: Any) -> Any:
    """An image or a file would be paid for as text that no model can read. Its hash still tells two apart."""

    def readable(text: str) -> str:
        # A long number, or a sequence of DNA, has the form of base64 and far fewer different characters.
        is_file = _BASE64.fullmatch(text) and (text.startswith("data:") or len(set(text)) > 40)
        return f"[file:{fingerprint(text)[:12]}]" if is_file else text

    return map_texts(normalised(value), readable)
