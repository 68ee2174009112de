"""Bedrock's and Vertex's ways of asking Claude, added to the loopback provider, and the SDKs' clients for them."""

import base64
import json
import re
import struct
import zlib
from urllib.parse import unquote

from tests.llm.clients import KEY
from tests.llm.provider import anthropic as claude

_PATH = re.compile(r".*/models?/(.+?)[/:](invoke|invoke-with-response-stream|rawPredict|streamRawPredict)")


def frame(payload, **headers):
    named = b"\x04sent\x08" + bytes(8) + b"\x02ok\x00"  # A time and a flag, which a reader has to step over.
    for name, value in headers.items():
        name = f":{name.replace('_', '-')}".encode()
        named += bytes([len(name)]) + name + b"\x07" + struct.pack(">H", len(value)) + value.encode()
    data = struct.pack(">II", 16 + len(named) + len(payload), len(named))
    data += struct.pack(">I", zlib.crc32(data)) + named + payload
    return data + struct.pack(">I", zlib.crc32(data))


def frames(events):
    chunks = [{"bytes": base64.b64encode(each.partition(b"data: ")[2].strip()).decode(), "p": "ab"} for each in events]
    return [frame(json.dumps(each).encode(), message_type="event", event_type="chunk") for each in chunks]


def as_cloud(provider):
    """Like the clouds, it refuses a body that has the wrong envelope."""

    def answer(handler, seen):
        if "count-tokens" in seen.path or not (found := _PATH.fullmatch(seen.path.partition("?")[0])):
            return False
        unwanted = {"model", "stream"} if "invoke" in found[2] else {"model", "anthropic_beta"}
        if seen.json.keys() & unwanted or "anthropic_version" not in seen.json:
            return handler.whole(400, b'{"message": "Malformed input request."}')
        model = unquote(found[1])
        body, events = claude(model, *provider.script(seen.json | {"model": model}))
        if found[2] == "invoke-with-response-stream":
            data = b"".join(frames(events))
            handler.start(200, [("Content-Type", "application/vnd.amazon.eventstream"), ("Content-Length", len(data))])
            return handler.wfile.write(data)
        return handler.stream(events) if "stream" in found[2] else handler.whole(200, json.dumps(body).encode())

    provider.intercept = answer
    return provider


def cloud_client(name, url, *, is_async=False, **options):
    """Each has a made-up key, so that none looks for credentials."""
    import anthropic

    needs = {
        "Bedrock": {"api_key": KEY, "aws_region": "eu-west-1"},
        "BedrockMantle": {"api_key": KEY, "aws_region": "eu-west-1"},
        "AWS": {"api_key": KEY, "aws_region": "eu-west-1", "workspace_id": "w"},
        "Vertex": {"access_token": KEY, "region": "us-east5", "project_id": "p"},
        "GoogleCloud": {"token_provider": lambda: KEY, "project": "p", "location": "global", "workspace_id": "w"},
        "Foundry": {"api_key": KEY},
    }
    return getattr(anthropic, f"{'Async' * is_async}Anthropic{name}")(base_url=url, **needs[name] | options)
