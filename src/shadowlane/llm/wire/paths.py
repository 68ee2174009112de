"""The paths of model calls. Those that are read here may be percent-encoded or not."""

import re
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote

from shadowlane.record import Api

Cloud = Literal["bedrock", "vertex"]

PATHS: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/messages"}

# What comes before the model, and what comes after it in a call that is not streamed and in one that is.
_CLOUD_PATHS: dict[Cloud, tuple[str, str, str]] = {
    "bedrock": ("/model/", "/invoke", "/invoke-with-response-stream"),
    "vertex": ("/publishers/anthropic/models/", ":rawPredict", ":streamRawPredict"),
}
_CLOUD_ENDS = tuple(end for _, *ends in _CLOUD_PATHS.values() for end in ends)
_DEPLOYMENT = re.compile(r"/deployments/[^/]+")


class CloudPath(NamedTuple):
    """The path of a call to Claude on Bedrock or Vertex, where the path names the model and the body does not."""

    cloud: Cloud
    base: str
    model: str
    streamed: bool = False

    def __str__(self) -> str:
        before, whole, streamed = _CLOUD_PATHS[self.cloud]
        return f"{self.base}{before}{quote(self.model, safe=':@')}{streamed if self.streamed else whole}"


def cloud_path(path: str) -> CloudPath | None:
    if not path.endswith(_CLOUD_ENDS):
        return None
    for cloud, (before, whole, streamed) in _CLOUD_PATHS.items():
        if path.endswith((whole, streamed)):
            is_streamed = path.endswith(streamed)
            base, found, model = path.removesuffix(streamed if is_streamed else whole).rpartition(before)
            if found and model not in ("", "count-tokens"):
                return CloudPath(cloud, base, unquote(model), is_streamed)
    return None


def api_at(path: str) -> Api | None:
    """Threads have messages too, so Anthropic's path counts only right after its version."""
    if path.endswith("/chat/completions"):
        return "chat"
    if path.endswith("/v1/messages") or path == "/messages" or cloud_path(path):
        return "anthropic"
    return "responses" if path.endswith("/responses") else None


def base_of(path: str) -> str:
    """The path without the part that names an API, and without a last slash."""
    if cloud := cloud_path(path):
        return cloud.base
    return path.removesuffix(PATHS[api] if (api := api_at(path)) else "/")


def has_deployment(path: str) -> bool:
    """On Azure and its like, a deployment in the path picks the model."""
    return bool(_DEPLOYMENT.search(path))


def with_deployment(path: str, name: str | None) -> str:
    """The path with another deployment in place of its own, or with none."""
    return _DEPLOYMENT.sub(f"/deployments/{quote(name, safe='')}" if name else "", path)
