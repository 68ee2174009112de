"""Which parts of a model request are protocol, so that the request stays valid when its content is redacted."""

import re
from typing import Any, Literal

# Where a value stands: in the user's data, at the top of a request, in a message, or in a schema or setting.
# A token is a word of the protocol, media is base64, and a speaker is the `name` of a user's message.
Place = Literal["data", "request", "message", "schema", "token", "media", "speaker"]

_MESSAGES = {"messages", "input", "system", "instructions", "prediction"}
_SCHEMAS = {"tools", "functions", "tool_choice", "function_call", "response_format", "output_config", "output_format"}
_SCHEMAS |= {"text", "reasoning", "thinking", "audio", "cache_control", "logit_bias"}
_SETTINGS = {"model", "modalities", "reasoning_effort", "verbosity", "truncation", "prompt_cache_retention", "speed"}
_NUMBERS = {"seed", "max_tokens", "max_completion_tokens", "max_output_tokens"}
_LISTS = {"content", "output", "tool_calls"}
_PARTS = {"function", "function_call", "source", "image_url", "file", "input_audio", "cache_control"}
_TOKENS = {"role", "type", "id", "call_id", "tool_call_id", "tool_use_id", "name", "media_type", "format", "detail"}
_TOKENS |= {"phase", "ttl"}
_SCHEMA_TOKENS = {"type", "name", "required", "format", "pattern", "$ref", "$schema", "effort", "voice", "ttl"}
_SAMPLES = {"enum", "const", "default", "examples", "input_examples"}
_TOKEN = re.compile(r"[\w./:-]{1,128}", re.ASCII)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{24,}+={0,2}")


def is_request(given: dict[str, Any]) -> bool:
    """Whether a record's input is one, as the proxy's is."""
    return isinstance(given.get("messages"), list) or ("model" in given and "input" in given)


def place_of(key: str, holder: dict[str, Any], place: Place) -> Place:
    """Only what is known to be protocol is spared. Any other key leads back to the user's data."""
    value = holder[key]
    if place == "request":
        if key in _SETTINGS or (key in _NUMBERS and isinstance(value, int)) or (key == "tool_choice" and _word(value)):
            return "token"
        if isinstance(value, dict | list):
            return "schema" if key in _SCHEMAS else "message" if key in _MESSAGES and _typed(value) else "data"
    elif place == "message":
        if key == "name" and holder.get("role") in ("user", "system", "developer"):
            return "speaker"
        if key in _TOKENS and _word(value):
            return "token"
        if key in ("data", "file_data") and isinstance(value, str) and _BASE64.fullmatch(value):
            return "data" if holder.get("type") == "text" else "media"
        if (key in _PARTS and isinstance(value, dict)) or (key in _LISTS and isinstance(value, list) and _typed(value)):
            return "message"
    elif place == "schema" and key not in _SAMPLES:
        return "token" if key in _SCHEMA_TOKENS and not isinstance(value, dict) else "schema"
    return "data"


def _word(value: Any) -> bool:
    return isinstance(value, str) and _TOKEN.fullmatch(value) is not None


def _typed(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return all(isinstance(item, dict) and item.keys() & {"role", "type", "function"} for item in items)
