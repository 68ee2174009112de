"""Which slices the requests that never reached the queue belong to, so that a filter cannot hide one."""

from _queue import SimpleQueue
from _thread import RLock
from collections import Counter
from typing import TYPE_CHECKING

from shadowlane import green
from shadowlane.actions.traits import traits
from shadowlane.plain import as_text
from shadowlane.recording.recorder import Recorder
from shadowlane.store.process import Missed
from shadowlane.threads import start_daemon

if TYPE_CHECKING:  # Masking is slow to import, and no request needs it. `Lifetime.load` imports it.
    from shadowlane.privacy.applying import Redact

MAX_NAMES = 20
MAX_VALUES = 50
_MAX_CHARS = 100


class UncoveredCounts:
    """Counts of excluded and dropped requests, by each of their tags and traits."""

    def __init__(self) -> None:
        self._counts: dict[tuple[bool, str], Counter[str]] = {}  # By whether it is a tag, and its name.
        self._redacted: dict[tuple[str, str], dict[str, str]] | None = None  # None without `redact`.
        self._new_tags: SimpleQueue[tuple[str, str, str | None] | None] = SimpleQueue()
        self._tags, self._stopped = 0, False
        self._lock = RLock()

    def count(self, recorder: Recorder, conversation: str | None = None) -> None:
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
                        if is_tag and values[value] == 1:
                            self._new_tags.put((name, value, tags.get("subject") or conversation))
                            self._tags += 1

    def redact_with(self, experiment: str, redact: "Redact") -> None:
        """Redact each new tag on a thread of its own.

        The store writer must go on while `redact` hangs, and requests are dropped just when no worker is free.
        """
        from shadowlane.privacy.applying import redacted_tags

        def work() -> None:
            while (tag := green.receive(self._new_tags)) and not self._stopped:
                name, value, subject = tag
                given = {as_text(name): as_text(value)}
                redacted[name, value] = redacted_tags(experiment, given, redact, subject and as_text(subject))

        redacted: dict[tuple[str, str], dict[str, str]] = {}
        start_daemon("tags", work)
        self._redacted = redacted

    def unredacted(self) -> int:
        """How many tags `stored` still leaves out."""
        return 0 if self._redacted is None or self._stopped else max(0, self._tags - len(self._redacted))

    def stop(self) -> None:
        self._stopped = True
        self._new_tags.put(None)

    def stored(self) -> Missed:
        from shadowlane.privacy.applying import recounted

        with self._lock:
            counts = {key: dict(values) for key, values in self._counts.copy().items()}
        return recounted(counts, self._shown)

    def _shown(self, key: tuple[bool, str], value: str) -> dict[str, str]:
        from shadowlane.privacy.masking import masked_data

        is_tag, name = key
        if is_tag and self._redacted is not None:
            return self._redacted.get((name, value), {})
        return masked_data({as_text(name): as_text(value)})
