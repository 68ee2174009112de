"""Inline images and files."""

from base64 import b64decode
from typing import Any

from shadowlane.llm.wire.translation.question import Media, Part, Question, UntranslatableError, optional, typed

PDF = "application/pdf"

# How each kind of image starts in base64. OpenAI overlooks a wrong label, and Anthropic refuses it.
_IMAGES = {"iVBORw": "image/png", "/9j/": "image/jpeg", "R0lGOD": "image/gif", "UklGR": "image/webp"}
_PDF_START = "JVBER"


def image(label: Any, data: str, detail: str | None = None) -> Media:
    media_type = next((kind for start, kind in _IMAGES.items() if data.startswith(start)), label)
    if media_type not in _IMAGES.values():
        raise UntranslatableError("an image that is not PNG, JPEG, GIF or WebP")
    return Media(media_type, data, detail=None if detail == "auto" else detail)


def file(question: Question, url: Any, name: Any) -> Part:
    """A PDF stays a file. A file of text becomes text, since Chat Completions takes no other kind of file."""
    label, data = split_url(url)
    if label == PDF or data.startswith(_PDF_START):
        return Media(PDF, data, optional(name, str))
    if label.startswith("text/") or label == "application/json":
        try:
            return as_text(question, "document", b64decode(data).decode(), title=name)
        except UnicodeDecodeError:
            pass
    raise UntranslatableError("a file that is neither a PDF nor text")


def as_text(question: Question, kind: str, text: str, **about: Any) -> str:
    """A document that the target has no part for, in tags that show where it ends."""
    question.removed.add(kind)
    lines = [f"<{name}>{typed(value, str)}</{name}>" for name, value in about.items() if value]
    return "\n".join([f"<{kind}>", *lines, text, f"</{kind}>"])


def split_url(url: Any) -> tuple[str, str]:
    """The media type and the base64 of a data URL. Some clients send the base64 alone."""
    if not typed(url, str).startswith("data:"):
        return "", url
    head, _, data = url.partition(",")
    if not head.endswith(";base64"):
        raise UntranslatableError("inline data that is not in base64")
    return head[5:].partition(";")[0].lower(), data


def data_url(media: Media) -> str:
    return f"data:{media.media_type};base64,{media.data}"


def file_fields(media: Media) -> dict[str, str]:
    """OpenAI needs a name, and tells the kind of file by its ending."""
    name = media.name or "document"
    return {"filename": name if name.lower().endswith(".pdf") else f"{name}.pdf", "file_data": data_url(media)}
