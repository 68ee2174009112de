"""Calling the user's detector, which may fail, hang or answer nonsense."""

import operator
import re
from collections.abc import Callable, Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from shadowlane import checks
from shadowlane.errors import ShadowlaneError, missing_extra
from shadowlane.privacy.ner_process import model_process
from shadowlane.privacy.pseudonyms import KIND

Detector = Callable[[str], Iterable[Any]]

MOST_STUCK = 4


def loaded(detector: Detector | str | Path) -> Detector:
    if isinstance(detector, str) and ":" in detector and not Path(detector).is_dir():
        detector = checks.imported(detector)
    elif isinstance(detector, str | Path):
        if not (find_spec("torch") and find_spec("transformers")):
            raise missing_extra("A model as detector", "local")
        detector = model_process(str(Path(detector).resolve() if Path(detector).is_dir() else detector))
    checks.plain_function("detector", detector)
    assert callable(detector)
    return detector


def detected(detector: Detector, text: str) -> list[tuple[int, int, str]]:
    """The detector's spans. Its error is not chained to ours, since its message may quote the text."""
    try:
        results = list(detector(text))
    except BaseException as error:
        problem = f"The detector failed with {type(error).__name__}."
    else:
        try:
            return [_span(result, len(text)) for result in results]
        except (TypeError, ValueError, AttributeError):
            problem = "The detector must give (start, end, label) for each finding, with positions inside the text."
    raise ShadowlaneError(f"{problem} The record is not stored.")


def out_of_time(who: str, timeout: float) -> ShadowlaneError:
    advice = "To allow more time, raise the Redactor's timeout."
    return ShadowlaneError(
        f"{who} did not finish within the timeout of {timeout:g} s. The record is not stored. {advice}"
    )


def _span(result: Any, length: int) -> tuple[int, int, str]:
    start, end, label = (result.start, result.end, result.entity_type) if hasattr(result, "entity_type") else result
    start, end = operator.index(start), operator.index(end)
    if not 0 <= start <= end <= length:
        raise ValueError
    kind = re.sub("[^a-z0-9]+", "_", label.lower())[:32]
    return start, end, kind if KIND.fullmatch(kind) and kind != "dropped" else "entity"
