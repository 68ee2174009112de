"""A server's message, made fit for a log and for `status`, which hold no key and no text of a request."""

import json
import re

from shadowlane.llm.http_call import HttpCall, without_keys
from shadowlane.llm.wire.requests import unscreened
from shadowlane.llm.wire.streams import texts_in
from shadowlane.privacy.masking import masked_data

_LONGEST_MESSAGE = 400
_OF_TEXT, _OF_KEY = 20, 8  # So many characters in a row are taken for a quotation, even without quotation marks.
_HISTORY = ("messages", "input", "system", "instructions", "prediction")
_FORMAT_WORDS = {"role", "content", "type", "system", "developer", "user", "assistant", "tool", "function", "text"}
_QUOTED = re.compile(r"""(?:(?<=['"`])|(?<=\.\.\.))(?:(?!\.\.\.)[^'"`]){3,}(?=['"`]|\.\.\.|$)""")
_HIDDEN = re.compile(r"[\w*-]*(\0|\*{3})[\w\0*-]*")  # Servers show a key's ends around stars.


def quotable(message: str, call: HttpCall) -> str:
    """One line, with `[...]` in place of what the message repeats of the call's conversation and of its keys."""
    request, message = unscreened(call.body), message[:_LONGEST_MESSAGE]
    said = "\0".join(texts_in([request.get(name) for name in _HISTORY]))
    said = "\0".join([said, json.dumps(said)[1:-1], json.dumps(said, ensure_ascii=False)[1:-1]])
    query = [pair.partition("=")[2] for pair in call.url.partition("?")[2].split("&") if "version" not in pair]
    keys, harmless = [*call.keys, *query], {*_FORMAT_WORDS, *request, str(request.get("model"))}
    spans = [each.span() for each in _QUOTED.finditer(message) if each[0] not in harmless and each[0] in said]
    for source, size in ((said, _OF_TEXT), ("\0".join(keys), _OF_KEY)):
        spans += [(at, at + size) for at in range(len(message) - size + 1) if message[at : at + size] in source]
    hidden = {at for span in spans for at in range(*span)}
    message = _HIDDEN.sub("[...]", "".join("\0" if at in hidden else each for at, each in enumerate(message)))
    return masked_data(without_keys("".join(each if each.isprintable() else " " for each in message), keys))
