"""A server's own message, in whichever shape it sends an error."""

import re
from contextlib import suppress
from typing import Any

from shadowlane.plain import LENIENT

# Only these are read, since the rest of an error may echo the request.
_KEYS = ("message", "Message", "error_description", "error_message", "msg", "detail", "errors", "title")
_MAX_DEPTH = 8
_MAX_ERRORS = 20
_MAX_CHARACTERS = 4000
_EVENT = re.compile(r"(?:event:[^\n]*\n)?(?:data|error):\s*(?=[\[{])")
_TITLE = re.compile(r"<title>([^<]*)", re.IGNORECASE)
_BINARY = re.compile(r"[\x00-\x08]")


def is_temporary(status: int) -> bool:
    """Whether the providers' SDKs try a call again after this HTTP status."""
    return status in (408, 409, 429) or status >= 500


def unwrapped(body: Any) -> Any:
    """The body or event as it is, or if it is an error in another shape, with that under "error"."""
    match body:
        case [{"error": _}, *_] | {"object": "error"}:
            return {"type": "error", "error": body}
    return body


def said(error: Any, depth: int = 0) -> str:
    """The message in an error, which is JSON data, the text of such data, or plain text."""
    if depth > _MAX_DEPTH:
        return ""
    if isinstance(error, str):
        return _in_text(error, depth)
    if isinstance(error, list):
        return "; ".join(dict.fromkeys(filter(None, (said(each, depth + 1) for each in error[:_MAX_ERRORS]))))
    if not isinstance(error, dict):
        return ""
    # Beside a message, an `error` that is text is only a code.
    keys = (*_KEYS, "error") if isinstance(error.get("error"), str) else ("error", *_KEYS)
    message = next(filter(None, (said(error.get(key), depth + 1) for key in keys)), "")
    match error:
        case {"loc": [_, *_] as place} if message:  # Pydantic's errors name the field apart.
            return f"{'.'.join(str(each) for each in place if isinstance(each, str | int))}: {message}"
        case {"metadata": {"raw": raw}} if cause := said(raw, depth + 1):  # A gateway passes on its provider's error.
            return f"{message}: {cause}" if message and message not in cause else cause
    return message


def _in_text(text: str, depth: int) -> str:
    text = text.strip()
    if event := _EVENT.match(text):
        text = text[event.end() :].partition("\n")[0]
    if text.startswith(("{", "[", '"', "null")):
        with suppress(ValueError, RecursionError):
            return said(LENIENT.decode(text), depth + 1)
    if depth == 0 and (text.startswith(("{", "[{", "[[")) or _BINARY.search(text)):
        return ""  # It was cut short, or is no text.
    if text[:15].lower().startswith(("<!doctype", "<html")):
        return title[1].strip()[:_MAX_CHARACTERS] if (title := _TITLE.search(text)) else ""
    return text[:_MAX_CHARACTERS]
