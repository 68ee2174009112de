"""Tells a wrong key, name, address or form of request from a bad model, and pauses the candidate for the former."""

import json
import re
import threading
from time import monotonic

from shadowlane.llm.client import FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.wire.replies import error_message
from shadowlane.llm.wire.requests import unscreened
from shadowlane.llm.wire.system_prompt import texts_in
from shadowlane.privacy.masking import masked_data
from shadowlane.recording.log import OnceLog
from shadowlane.running.pauses import Pause

IN_A_ROW = 3  # One request can have an odd form. So many refusals in a row show that the fault is general.
_LONGEST_MESSAGE = 400
_QUOTE, _KEY_QUOTE = 12, 6  # So many characters in a row are taken for a quotation of the request, or of a key.

_NO_CONNECTION = ("ConnectError", "ConnectTimeout", "ProxyError", "UnsupportedProtocol")
_NO_CREDIT = re.compile("api.?key (is )?(not valid|invalid|expired)|credit balance|insufficient.(balance|credit)", re.I)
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
        error, status = call.reply.error, call.status or 0
        if error is None:
            self.has_worked = True
            self.reset()
            return None
        if primary.reply.error and primary.reply.error.type == error.type:  # The request or the caller is at fault.
            return None
        said = error_message(bytes(call.received)) if 400 <= status < 500 else ""
        if _WANTS_REASONING.search(said):
            return "needs_reasoning"
        if not (wrong := self._what_is_wrong(call, said)):
            return None
        self._note(call, wrong, general=not self.has_worked and status not in (400, 422))
        return "wrong_set_up"

    def _what_is_wrong(self, call: HttpCall, said: str) -> str | None:
        status = call.status
        if status in (401, 402) or _NO_CREDIT.search(said):
            return "its key"
        if self.has_worked or _MODELS_OWN.search(said):
            return None
        if status is None:
            return "its address" if call.broke and call.broke.type in _NO_CONNECTION else None
        if status in (403, 407):
            return "its key"
        if status in (404, 405, 410, 415, 501) or 300 <= status < 400 or call.foreign:
            return "its name, its address and its API"
        return "its name and its parameters" if status in (400, 422) else None

    def _note(self, call: HttpCall, wrong: str, *, general: bool) -> None:
        self.cause = cause = f"{_what_happened(call)} Check {wrong}."
        with self._lock:
            self._faults += 1
            if self.pause():  # The calls in flight all fail together, and that is one refusal.
                return
            if general or self._faults >= IN_A_ROW:
                message = f"The candidate {self._candidate!r} is paused, and is tried again within a minute. {cause}"
                self._pause = Pause("wrong_set_up", message, monotonic() + self._seconds)
                self._seconds = min(2 * self._seconds, LONGEST_PAUSE_SECONDS)
            elif self._faults == 1:
                self._log.once(f"A request is excluded for the candidate {self._candidate!r}. {cause}")


def _what_happened(call: HttpCall) -> str:
    if call.status is None:
        return f"Its server cannot be reached ({call.broke and call.broke.type})."
    if call.foreign:
        return f"Its server answered HTTP {call.status}, and not in the format of the API that was called."
    said = quotable(error_message(bytes(call.received)), call)
    return f"Its server answered HTTP {call.status}" + (f": {json.dumps(said, ensure_ascii=False)}." if said else ".")


def quotable(message: str, call: HttpCall) -> str:
    """A server's message for a log: one line, without the parts of the key and of the conversation that it quotes."""
    request = unscreened(call.body)
    texts = list(
        texts_in([request.get(name) for name in ("messages", "input", "system", "instructions", "prediction")])
    )
    conversation = "\n".join([*texts, json.dumps(texts)])
    query = [pair.partition("=")[2] for pair in call.url.partition("?")[2].split("&") if "version" not in pair]
    secrets = "\n".join([*call.keys, *query])
    message = message[:_LONGEST_MESSAGE]
    hidden = {
        at
        for source, size in ((conversation, _QUOTE), (secrets, _KEY_QUOTE))
        for start in range(len(message) - size + 1)
        if message[start : start + size] in source
        for at in range(start, start + size)
    }
    message = "".join("\0" if at in hidden else each for at, each in enumerate(message))
    short = {text for text in texts if len(text) < _QUOTE} - _FORMAT_WORDS
    message = re.sub(r"""(?<=['"])[^'"]+(?=['"])""", lambda quoted: "\0" if quoted[0] in short else quoted[0], message)
    message = re.sub(r"[\w*-]*(\0|\*{3})[\w\0*-]*", "[...]", message)
    return str(masked_data("".join(each if each.isprintable() else " " for each in message)))


_FORMAT_WORDS = {"system", "developer", "user", "assistant", "tool", "function", "text", "image", "image_url", "file"}
