"""The paths of model calls."""

from shadowlane.record import Api

PATHS: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "anthropic": "/messages"}


def api_at(path: str) -> Api | None:
    """Threads have messages too, so Anthropic's path counts only right after its version."""
    if path.endswith("/v1/messages") or path == "/messages":
        return "anthropic"
    return "chat" if path.endswith("/chat/completions") else "responses" if path.endswith("/responses") else None
