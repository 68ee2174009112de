"""Tells a wrong key, name, address or form of request from a bad model, and pauses the candidate for the former."""

import json
import re
import threading
from time import monotonic

from shadowlane.llm.client import FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.quoting import quotable
from shadowlane.llm.wire.parameters import refuses_a_parameter
from shadowlane.llm.wire.replies import error_message
from shadowlane.llm.wire.requests import unscreened
from shadowlane.recording.log import OnceLog
from shadowlane.running.pauses import Pause

IN_A_ROW = 3  # One request can have an odd form. So many refusals in a row show that the fault is general.

_NO_CONNECTION = ("ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol")
_NO_CREDIT = re.compile(
    "api.?key (is )?(not valid|invalid|expired)|(invalid|incorrect).api.?key"
    "|credit balance|insufficient.(balance|credit)",
    re.I,
)
_NO_QUOTA = b'"insufficient_quota"'  # Only this code tells, since a limit for each minute may have the same message.
# With one of these, an error that has status 200 is a model's that began to answer, or that of a server which is down.
_WAS_ASKED = re.compile(
    rb'"(?:choices|output|content)"\s*:|"code"\s*:\s*"?(?:5\d\d|429)\b|(?:overloaded|server|api)_error'
)
# The server has understood such a request, and the model cannot or will not answer it.
_MODELS_OWN = re.compile(
    "context.(length|window|size|limit)|too (long|large|many tokens)|content.(filter|policy|management)|flagged"
    "|tool_use_failed|failed_generation",
    re.I,
)
_WANTS_REASONING = re.compile(
    r"thought.?signature|reasoning_content.{0,60}(missing|passed|required)|missing.{0,20}reasoning_content"
    r"|expected .?thinking|start with a thinking block|signature.{0,20}thinking|encrypted.content|'rs_\w+'"
    r"|required .?reasoning.? item",
    re.I,
)


class SetUp:
    """Whether one candidate's server has ever answered as a model does, and the pause for as long as it refuses."""

    def __init__(self, candidate: str, log: OnceLog) -> None:
        self._candidate, self._log, self._lock = candidate, log, threading.Lock()
        self.has_worked, self.cause = False, ""  # The latter is that of the last refusal.
        self.reset()

    def reset(self) -> None:
        self._pause: Pause | None = None
        self._faults, self._seconds = 0, FIRST_PAUSE_SECONDS

    def pause(self) -> Pause | None:
        pause = self._pause
        return pause if pause and monotonic() < (pause.until or 0) else None

    def excuse(self, call: HttpCall, primary: HttpCall) -> str | None:
        """The ledger's reason why this call says nothing about the model, or None if it does."""
        error, status = call.reply.error, _status(call)
        if error is None:
            self.has_worked = True
            self.reset()
            return None
        if primary.reply.error and primary.reply.error.type == error.type:  # The request or the caller is at fault.
            return None
        said = error_message(bytes(call.received)) if 400 <= status < 500 else ""
        if _WANTS_REASONING.search(said):
            return "needs_reasoning"
        if wrong := self._what_is_wrong(call, status, said):
            self._note(call, wrong, general=status == 429 or not (self.has_worked or status in (400, 422)))
        elif not (status in (400, 422) and refuses_a_parameter(bytes(call.received), unscreened(call.body))):
            return None
        else:
            self._note(call, "its parameters", general=False, counts=not self.has_worked)
        return "wrong_set_up"

    def _what_is_wrong(self, call: HttpCall, status: int, said: str) -> str | None:
        if status in (401, 402) or _NO_CREDIT.search(said) or (status >= 400 and _NO_QUOTA in call.received):
            return "its key"
        if self.has_worked or _MODELS_OWN.search(said):
            return None
        if not status:
            return "its address" if call.broke and call.broke.type in _NO_CONNECTION else None
        if status in (403, 407):
            return "its key"
        if status in (404, 405, 410, 415, 501) or 300 <= status < 400 or call.foreign or status != call.status:
            return f"its name, its address and its API, which was {call.api!r}"
        return "its name and its parameters" if status in (400, 422) else None

    def _note(self, call: HttpCall, wrong: str, *, general: bool, counts: bool = True) -> None:
        """A refusal `counts` towards a pause unless other requests are known to get through."""
        self.cause = cause = f"{_what_happened(call)} Check {wrong}."
        with self._lock:
            self._faults += counts
            if self.pause():  # The calls in flight all fail together, and that is one refusal.
                return
            if general or self._faults >= IN_A_ROW:
                message = f"The candidate {self._candidate!r} is paused, and is tried again within a minute. {cause}"
                self._pause = Pause("wrong_set_up", message, monotonic() + self._seconds)
                self._seconds = min(2 * self._seconds, LONGEST_PAUSE_SECONDS)
            elif self._faults <= 1:
                self._log.once(f"A request is excluded for the candidate {self._candidate!r}. {cause}")


def _status(call: HttpCall) -> int:
    """0 if there was no reply. Some servers refuse a request with status 200 and an error, which counts as 400."""
    refused = call.status == 200 and call.reply.error and call.reply.error.type == "ProviderError"
    return 400 if refused and not _WAS_ASKED.search(call.received) else call.status or 0


def _what_happened(call: HttpCall) -> str:
    if call.status is None:
        return f"Its server cannot be reached ({call.broke and call.broke.type})."
    if call.foreign:
        return f"Its server answered HTTP {call.status}, and not in the format of the API that was called."
    said = quotable(error_message(bytes(call.received)), call)
    return f"Its server answered HTTP {call.status}" + (f": {json.dumps(said, ensure_ascii=False)}." if said else ".")
