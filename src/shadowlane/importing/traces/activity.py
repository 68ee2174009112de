"""What one span did, whichever convention or library it was written in."""

from typing import Literal

from shadowlane.importing.history import Said
from shadowlane.llm.wire.endings import failure_of
from shadowlane.llm.wire.message import Call, Result
from shadowlane.record import Amount, Error, Frozen, Usage

Kind = Literal["agent", "model", "tool", "retrieval", "rerank", "check", "other"]


class Activity(Frozen, frozen=True, kw_only=True, omit_defaults=True):
    """A span, with no more than a record needs of it."""

    id: str
    parent: str | None
    remote: bool
    scope: str
    start: int
    end: int
    kind: Kind
    error: Error | None = None
    subject: str | None = None
    asked: list[Said] = []  # The conversation up to the user's last message, or a retrieval's query.
    prompt: list[str] = []  # The other texts that a model was given, such as its instructions.
    text: str | None = None
    calls: list[Call] = []  # Those that a model proposed or an agent reports, or the one that a tool span is.
    results: list[Result] = []  # Those that a model was just given, or a tool span's own.
    hosted: list[Result] = []  # Of tools that the provider ran, which come in the reply.
    documents: list[str] | None = None
    model: str | None = None
    usage: Usage | None = None
    cost: Amount | None = None
    partial: bool = False  # Some of what a model replied, or of what a tool was given, may be missing.
    media: bool = False  # A message of the user's has more than text.
    replied_in_media: bool = False
    ending: str | None = None  # The provider's word for why a model's reply ended.
    refused: bool = False
    limit: int | None = None  # The most tokens that the request allowed.

    @property
    def replied(self) -> bool:
        return self.text is not None or bool(self.calls)

    @property
    def has_prompt(self) -> bool:
        return bool(self.asked or self.prompt) or any(each.content is not None for each in self.results)

    @property
    def failure(self) -> Error | None:
        """Why a model's reply is no answer. It is known to be empty only where the span has content at all."""
        empty = self.has_prompt and not (self.replied or self.replied_in_media or self.partial)
        return failure_of(self.ending, empty=empty, refused=self.refused, limit=self.limit)
