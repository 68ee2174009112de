"""Keys and reasoning also reach a record through the application: its arguments, its result and what it raises."""

import re
from collections.abc import Sequence
from typing import Any

from shadowlane.llm.http_call import HttpCall, without_keys
from shadowlane.llm.wire.embedded import without_reasoning
from shadowlane.llm.wire.reasoning import Asked
from shadowlane.plain import map_texts, too_deep
from shadowlane.record import Error, Record, Run

# A code candidate's calls may have been made in another process, so a refused key is known by the SDKs' words.
_REFUSALS = ("AuthenticationError", "PermissionDeniedError")
_REFUSAL = re.compile(r"(?<=Error code: 40[13]) - .*", re.DOTALL)


def scrubbed(record: Record, http_calls: Sequence[HttpCall]) -> Record:
    """The record without keys and reasoning. `http_calls` are the primary's.

    Both sides are treated alike, or they would differ by what was taken out.
    """
    if not http_calls and not any(each.error or each.models for each in record.runs):
        return record
    failed = [each for each in http_calls if each.reply.error]
    keys = {key for each in failed for key in each.keys}

    def run(given: Run) -> Run:
        error = given.error
        if error and (http_calls or given.models) and error.type in _REFUSALS:
            error = Error(error.type)
        elif error:
            message = without_keys(error.message, {key for each in http_calls for key in each.keys})
            error = error.replace(message=_REFUSAL.sub("", message))
            for each in failed if given is record.primary else ():
                error = each.masked(error)
        is_models = given.model_calls and given is not record.primary  # Its output is made of its reply's answer.
        output = given.output if is_models else plain(given.output, given)
        if keys and not too_deep(output):
            output = map_texts(output, lambda text: without_keys(text, keys))
        return given.replace(error=error, output=output)

    def plain(value: Any, of: Run) -> Any:
        if http_calls or any(each.models for each in record.candidates):
            given = [record.input, *(each.request for each in record.primary.model_calls)]
            return unreasoned(value, http_calls, given, " ".join(of.models))
        return value

    return record.replace(
        input=plain(record.input, record.primary),
        primary=run(record.primary),
        candidates=list(map(run, record.candidates)),
    )


def unreasoned(value: Any, http_calls: Sequence[HttpCall], given: Any = None, models: str = "") -> Any:
    """The value without reasoning, unless it is too deep to be stored. `given` is what its run was given."""
    asked = Asked([given, *(each.request for each in http_calls)])
    replies = [each.reply for each in http_calls]
    answers = {text: reply.text for reply in replies for text in (reply.glued, reply.text) if text}
    return value if too_deep(value) else without_reasoning(value, answers, asked, name=models)
