"""Which slices the requests that never reached the queue belong to, so that a filter cannot hide one."""

import threading
from collections import Counter
from collections.abc import Callable

from shadowlane.actions.traits import traits
from shadowlane.plain import as_text
from shadowlane.privacy.applying import redacted_tags
from shadowlane.record import Record
from shadowlane.recording.recorder import Recorder
from shadowlane.store.process import Missed

MAX_NAMES = 20
MAX_VALUES = 50
_MAX_CHARS = 100


class MissedSlices:
    def __init__(self) -> None:
        self._counts: dict[tuple[bool, str], Counter[str]] = {}  # By whether it is a tag, and its name.
        self._redacted: dict[tuple[str, str], dict[str, str]] = {}
        self._lock = threading.RLock()

    def count(self, recorder: Recorder) -> None:
        tags = {name: value for each in recorder.tags for name, value in each.items()}
        found = [(True, name, value) for name, value in tags.items() if name not in ("subject", "request_id")]
        if recorder.journal:
            # The name of a tool that does not exist is a model's text.
            known = [step for step in recorder.journal.steps() if step.schema_version]
            found += [
                (False, name, value) for name, values in traits(known).items() for value in values if name not in tags
            ]
        with self._lock:
            for is_tag, name, value in found:
                if len(value) <= _MAX_CHARS and ((is_tag, name) in self._counts or len(self._counts) < MAX_NAMES):
                    values = self._counts.setdefault((is_tag, name), Counter())
                    if value in values or len(values) < MAX_VALUES:
                        values[value] += 1

    def stored(self, experiment: str, redact: Callable[[Record], Record] | None) -> Missed:
        with self._lock:
            counts = {key: dict(values) for key, values in self._counts.copy().items()}
        missed: dict[str, Counter[str]] = {}
        for (is_tag, name), values in counts.items():
            for value, requests in values.items():
                shown = {as_text(name): as_text(value)}
                if is_tag and redact:
                    if (name, value) not in self._redacted:
                        self._redacted[name, value] = redacted_tags(experiment, shown, redact)
                    shown = self._redacted[name, value]
                for key, text in shown.items():
                    missed.setdefault(key, Counter())[text] += requests
        return {name: dict(values) for name, values in missed.items()}
