"""Log messages from the serving process. They hold no request text, and a repeated one is said once."""

import logging
import traceback
from contextlib import suppress

log = logging.getLogger("shadowlane")

_MOST = 200


class OnceLog:
    """A log that remembers its messages, and writes each only once."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix
        self._said: dict[str, object] = {}

    def once(self, message: str, level: int = logging.WARNING) -> None:
        mine = object()
        if len(self._said) < _MOST and self._said.setdefault(message, mine) is mine:
            with suppress(Exception):  # A faulty log handler must not reach the caller through us.
                log.log(level, "%s%s", self._prefix, message)

    def bug(self, error: BaseException) -> None:
        place = "".join(traceback.format_tb(error.__traceback__))
        self.once(f"A bug in shadowlane raised {type(error).__name__}. Please report it.\n{place}", logging.ERROR)
