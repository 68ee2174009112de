"""What Bedrock and Vertex put around Anthropic's requests, and Bedrock around its streams."""

import json
import struct
from base64 import b64decode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from zlib import crc32

from shadowlane.llm.wire.paths import Cloud, CloudPath

FIRST_VERSION = "2023-06-01"  # Of Anthropic's API. Each cloud has a name of its own for it.
EVENT_STREAM = "application/vnd.amazon.eventstream"

_FIRST_VERSIONS: dict[Cloud, str] = {"bedrock": "bedrock-2023-05-31", "vertex": "vertex-2023-10-16"}
_PRELUDE = struct.Struct(">III")  # The lengths of a frame and of its headers, and the checksum of those two.
_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # By a header's type. The others give their length.


def unwrapped(path: CloudPath, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The request and the headers that Anthropic's own server would have been sent."""
    request = {"model": path.model, **given} | {"model": path.model} | ({"stream": True} if path.streamed else {})
    version, betas, headers = request.pop("anthropic_version", None), request.pop("anthropic_beta", None), {}
    if isinstance(version, str) and version[:1].isdigit():
        headers["anthropic-version"] = version
    if betas:
        headers["anthropic-beta"] = ",".join(map(str, betas if isinstance(betas, list) else [betas]))
    return request, headers


def wrapped(cloud: Cloud, request: Mapping[str, Any], headers: Mapping[str, str]) -> dict[str, Any]:
    """The body that a cloud takes for a request with these headers, if it is not to be streamed."""
    version = headers.get("anthropic-version", FIRST_VERSION)
    envelope: dict[str, Any] = {"anthropic_version": _FIRST_VERSIONS[cloud] if version == FIRST_VERSION else version}
    if cloud == "bedrock" and (betas := headers.get("anthropic-beta")):  # Vertex reads the header.
        envelope["anthropic_beta"] = [each.strip() for each in betas.split(",")]
    return envelope | {name: value for name, value in request.items() if name not in ("model", "stream")}


def as_server_sent(stream: bytes) -> bytes:
    """AWS's binary event stream as server-sent events. They end before the first frame that is cut or damaged."""
    events = []
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        for headers, payload in _frames(stream):
            if headers.get(":message-type", "event") != "event":
                events.append(_error(headers, payload))
            elif headers.get(":event-type") == "chunk":
                events.append(b64decode(json.loads(payload)["bytes"]))
    return b"".join(b"data: %s\n\n" % b" ".join(each.splitlines()) for each in events)


def _error(headers: Mapping[str, str], payload: bytes) -> bytes:
    said = json.loads(payload or b"{}")
    message = said.get("message") or said.get("Message") or headers.get(":error-message", "")
    kind = headers.get(":exception-type") or headers.get(":error-code", "error")
    return json.dumps({"type": "error", "error": {"type": kind, "message": message}}).encode()


def _frames(stream: bytes) -> Iterator[tuple[dict[str, str], bytes]]:
    start = 0
    while start + _PRELUDE.size <= len(stream):
        size, headers_size, _ = _PRELUDE.unpack_from(stream, start)
        frame, payload_at = stream[start : start + size], _PRELUDE.size + headers_size
        if not payload_at + 4 <= size == len(frame) or crc32(frame[:-4]) != int.from_bytes(frame[-4:]):
            return
        yield dict(_headers(frame[_PRELUDE.size : payload_at])), frame[payload_at:-4]
        start += size


def _headers(data: bytes) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(data):
        kind_at = at + 1 + data[at]
        name, size, at = data[at + 1 : kind_at], _VALUE_BYTES.get(data[kind_at]), kind_at + 1
        if size is None:
            size, at = int.from_bytes(data[at : at + 2]), at + 2
            yield name.decode(), data[at : at + size].decode(errors="replace")
        at += size
