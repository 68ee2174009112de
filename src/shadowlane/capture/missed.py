"""Which slices the requests that never reached the queue belong to, so that a filter cannot hide one."""

import threading
from collections import Counter

from shadowlane.actions.traits import traits
from shadowlane.plain import as_text
from shadowlane.privacy.applying import Redact, redacted_tags
from shadowlane.recording.recorder import Recorder
from shadowlane.store.process import Missed

MAX_NAMES = 20
MAX_VALUES = 50
_MAX_CHARS = 100
_REDACT_SECONDS = 0.5


class MissedSlices:
    def __init__(self) -> None:
        self._counts: dict[tuple[bool, str], Counter[str]] = {}  # By whether it is a tag, and its name.
        self._redacted: dict[tuple[str, str], dict[str, str]] = {}
        self._redacting: threading.Thread | None = None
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

    def stored(self, experiment: str, redact: Redact | None) -> Missed:
        with self._lock:
            counts = {key: dict(values) for key, values in self._counts.copy().items()}
        if redact:
            tags = [(name, value) for (is_tag, name), values in counts.items() if is_tag for value in values]
            self._redact(experiment, [tag for tag in tags if tag not in self._redacted], redact)
        missed: dict[str, Counter[str]] = {}
        for (is_tag, name), values in counts.items():
            for value, requests in values.items():
                shown = self._redacted.get((name, value), {}) if is_tag and redact else {as_text(name): as_text(value)}
                for key, text in shown.items():
                    missed.setdefault(key, Counter())[text] += requests
        return {name: dict(values) for name, values in missed.items()}

    def _redact(self, experiment: str, tags: list[tuple[str, str]], redact: Redact) -> None:
        """The ledger must still be stored while `redact` hangs, so a tag that takes long is left for a later write."""

        def work() -> None:
            for name, value in tags:
                self._redacted[name, value] = redacted_tags(experiment, {as_text(name): as_text(value)}, redact)

        if not tags or (self._redacting and self._redacting.is_alive()):
            return
        self._redacting = threading.Thread(target=work, name="shadowlane-tags", daemon=True)
        try:
            self._redacting.start()
        except RuntimeError:  # Some releases of Python start no thread once it is exiting.
            work()
        else:
            self._redacting.join(_REDACT_SECONDS)
