"""What a request's URL and form say, as every page reads it."""

from collections.abc import Mapping

from shadowlane.errors import ShadowlaneError

Fields = Mapping[str, str]


class NotFoundError(ShadowlaneError):
    """The request names something that the store does not have."""


def whole(fields: Fields, name: str) -> int | None:
    if not (text := fields.get(name)):
        return None
    if not (text.isascii() and text.isdecimal() and len(text) < 18):
        raise ShadowlaneError(f"{name} must be a whole number.")
    return int(text)
