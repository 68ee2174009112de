"""What a list or a page calls a pair. A risk class is about tool calls, so a mild one also speaks of the answer."""

from collections.abc import Iterable

from shadowlane.record import Run


def badge(risk_class: str, runs: Iterable[Run], *, other_answer: bool) -> str:
    """`runs` are the primary's and the candidate's."""
    if risk_class == "benign_change" and other_answer:
        return "benign_change_other_answer"
    if risk_class != "equivalent":
        return risk_class
    answer = "other_answer" if other_answer else "same_answer"
    return f"same_calls_{answer}" if _has_calls(runs) else answer


def change(risk_class: str, runs: Iterable[Run], *, other_answer: bool | None) -> str:
    """The same in words, for a column beside the risk class. `other_answer` is None if a side has no answer."""
    answer = {False: "same answer", True: "other answer", None: "no answer to compare"}[other_answer]
    return f"same tool calls, {answer}" if risk_class == "equivalent" and _has_calls(runs) else answer


def _has_calls(runs: Iterable[Run]) -> bool:
    return any(run.steps or run._proposals for run in runs)
