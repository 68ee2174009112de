"""What a judge sees of one run: the texts, taken out of the record's data."""

from typing import Any

from shadowlane.llm.wire.framing import is_framed, unframed
from shadowlane.privacy.pseudonyms import is_dropped
from shadowlane.record import NO_CONTENT, Frozen, Record, Run, ToolStep

QUESTION_FIELDS = ("question", "query", "q", "prompt", "message", "messages", "input", "text")
ANSWER_FIELDS = ("answer", "response", "output", "result", "summary", "reply", "content", "text", "message")


class Sample(Frozen, frozen=True, kw_only=True):
    question: str | None = None
    answer: str
    contexts: list[str] | None
    reference: str | None = None


def sample_of(record: Record, run: Run) -> Sample | str:
    """The texts of a run, or the reason why no judge can score it."""
    if reason := unjudgeable(record, run):
        return reason
    answer = answer_text(unframed(run.output))
    if answer is None:
        return "no_answer"
    if is_dropped(answer):
        return "dropped"
    question = question_text(record.input)
    return Sample(
        question=None if is_dropped(question) else question,
        answer=answer,
        contexts=run.contexts,
        reference=record.reference,
    )


def unjudgeable(record: Record, run: Run) -> str | None:
    """The reason why no judge can take a run's output for an answer to the record's question."""
    if run.error or run.stopped:
        return "failed" if run.error else "stopped"
    if lacks_content(record, run):
        return "no_content"
    return "framed" if is_framed(run) else "other_conversation" if run.other_conversation else None


def lacks_content(record: Record, run: Run) -> bool:
    """Whether the run may well have answered, and its trace left the text out."""
    return run.output is None and NO_CONTENT in record.tags.items()


def answer_of(run: Run) -> str | None:
    """The answer in its output, which may be a provider's chunks. None if there is no text to be had."""
    return None if is_framed(run) else answer_text(unframed(run.output))


def calls_of(run: Run) -> list[ToolStep]:
    """Without a toolbox they are its model's proposals. A regression case's `steps` may hold the rejected write."""
    if run.approved_runs is None:
        return run.steps or run._proposals
    return min(run.approved_runs, key=lambda each: bool(each.stopped)).steps if run.approved_runs else []


def question_text(value: Any) -> str | None:
    """Text; a mapping's question field, or its only field; a chat's last user message."""
    if isinstance(value, dict):
        return question_text(next(iter(_fields(value, QUESTION_FIELDS)), None))
    if isinstance(value, list):
        asked = [message for message in value if isinstance(message, dict) and message.get("role") == "user"]
        return answer_text(asked[-1]) if asked else None
    return value if isinstance(value, str) else None


def answer_text(value: Any) -> str | None:
    """Text or a number; a mapping's answer field, or its only field; a chat's last message; a list's items as lines."""
    if value is None:
        return ""
    if isinstance(value, dict):
        fields = _fields(value, ANSWER_FIELDS)
        return answer_text(fields[0]) if fields else None
    if isinstance(value, list):
        if value and isinstance(value[-1], dict) and "role" in value[-1]:
            return answer_text(value[-1]) if value[-1]["role"] == "assistant" else None
        lines = [line for item in value if (line := answer_text(item)) is not None]
        return "\n".join(lines) if len(lines) == len(value) else None
    return None if isinstance(value, bool) else str(value)


def _fields(mapping: dict[str, Any], names: tuple[str, ...]) -> list[Any]:
    by_name = {key.lower(): value for key, value in mapping.items()}
    named = [by_name[name] for name in names if name in by_name]
    # A lone `error` is a failure in disguise, and must not be read as an answer.
    return named or (list(mapping.values()) if len(mapping) == 1 and "error" not in by_name else [])
