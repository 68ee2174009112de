"""A request in one API, asked in another. Each API has a reader and a writer, and a `Question` lies between them."""

from typing import NamedTuple

from shadowlane.llm.wire.streams import Json
from shadowlane.llm.wire.translation import anthropic, chat, responses
from shadowlane.llm.wire.translation.identifiers import rename_calls, rename_tools
from shadowlane.llm.wire.translation.question import MALFORMED, UntranslatableError
from shadowlane.record import Api

__all__ = ["Translated", "UntranslatableError", "translated"]

_READERS = {"chat": chat.read, "responses": responses.read, "anthropic": anthropic.read}
_WRITERS = {"chat": chat.write, "responses": responses.write, "anthropic": anthropic.write}


class Translated(NamedTuple):
    request: Json  # It shares schemas and other values with the original, so change neither in place.
    removed: list[str]  # The sorted names of all that was lost or changed. None of them holds a user's text.
    tool_names: dict[str, str]  # The primary's name for each tool that the target had to be given another name for.


def translated(request: Json, source: Api, target: Api) -> Translated:
    """A screened request of the `source` API, as the `target` API takes it.

    Raises `UntranslatableError` if the request is malformed, or if the target cannot be asked the same question.
    """
    if source == target:
        return Translated(request, [], {})
    try:
        question = _READERS[source](request)
        question.finish()
        rename_calls(question, target)
        tool_names = rename_tools(question, target)
        return Translated(_WRITERS[target](question), sorted(question.removed), tool_names)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UntranslatableError(MALFORMED) from None
