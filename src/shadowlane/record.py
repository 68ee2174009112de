"""The record: one request, the primary's run and the candidates' runs. Its JSON form is the export format."""

import hashlib
import os
import random
import re
import time
from datetime import datetime
from typing import Annotated, Any, Literal, Self

import msgspec

from shadowlane.plain import as_text

FORMAT = 1
MAX_ERROR_CHARS = 2000
NO_CONTENT = "trace_content", "missing"  # The tag of a record from a trace that lacks message content.

Count = Annotated[int, msgspec.Meta(ge=0)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Api = Literal["chat", "responses", "anthropic"]
Evidence = Literal["enforced", "no_code", "imported", "none"]
Permission = Literal["allow", "deny", "require_approval"]
Risk = Literal["low", "high"]
Stop = Literal["new_write", "unrecorded_read"]


class Frozen(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    def replace(self, **changes: Any) -> Self:
        """A copy with the given fields changed."""
        return msgspec.structs.replace(self, **changes)


class Error(Frozen, frozen=True):
    type: str
    message: str = ""

    @classmethod
    def of(cls, error: BaseException) -> Self:
        try:
            message = as_text(_cut(str(error)))
        except Exception:
            message = "(unprintable)"
        return cls(type(error).__name__, message)

    def shortened(self, most: int = MAX_ERROR_CHARS) -> Self:
        return self.replace(type=self.type[:200], message=_cut(self.message, most))

    def followed_by(self, sentences: str) -> Self:
        return self.replace(message=_cut(f"{self.message.rstrip('. ')}. {sentences}".removeprefix(". ")))


def _cut(message: str, most: int = MAX_ERROR_CHARS) -> str:
    """Not inside an address or a number, where redaction would not recognise what is left."""
    if len(message) <= most:
        return message
    backwards = message[most - 1 : most - 101 : -1]
    partial = re.match(r"[\w@.+-]*[0-9A-Z ()+-]*", backwards)
    return message[: most - (partial.end() if partial else 0)]


class Usage(Frozen, frozen=True):
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    cached_input_tokens: Count | None = None  # A part of `input_tokens`.


class Effects(Frozen, frozen=True):
    """What a candidate did to the world. A count is None unless it is proven."""

    evidence: Evidence = "none"
    external_writes: Count | None = None
    approvals: Count | None = None
    publishes: Count | None = None
    blocked: list[str] = []
    lacked: list[str] = []  # What the service has and the sandbox did not give it, in this run or an earlier one.

    @property
    def seen(self) -> bool:
        return bool(self.blocked or self.external_writes or self.approvals or self.publishes)


class Ruling(Frozen, frozen=True):
    """A policy's decision as it is stored. The version is None where there was no policy."""

    result: Permission
    version: str | None = None
    reason_codes: list[str] = []
    saw_redacted: bool = False  # On the real values, it might have been another.


class ToolStep(Frozen, frozen=True, kw_only=True, tag_field="kind", tag="tool"):
    """One proposal, and what came of it. A tool that nobody classified is a write."""

    turn: Count = 0
    action: str
    args: Any = {}  # A mapping, unless the call is invalid: then whatever was given.
    invalid: bool = False
    schema_version: str | None = None  # None if no toolbox knew the tool.
    reason_code: str | None = None
    confidence: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    confidence_source: Literal["model", "calibrator"] | None = None
    side_effect: Literal["read", "write"] = "write"
    risk: Risk | None = None
    cosmetic: list[str] = []
    unordered: list[str] = []
    policy: Ruling | None = None
    approved: bool | None = None  # Only the primary ever asks.
    source: Literal["executed", "recorded", "shadow"] | None = None  # Of the result. None if the call got none.
    stale: bool = False  # A candidate's read, answered as of other writes than those that it had made.
    in_history: bool = False  # It was made in an earlier turn of a logged conversation, before the question.
    result: Any = None
    error: Error | None = None


class ModelCall(Frozen, frozen=True, kw_only=True):
    """One request to a model, and its reply. It holds no credential and no reasoning."""

    api: Api
    request: dict[str, Any] | None = None  # The primary's, unless it is the record's input or could not be screened.
    removed: list[str] = []  # What of the primary's request a model candidate is not given.
    text: str | None = None
    proposals: list[ToolStep] = []  # The primary's, by the turns that a model candidate's steps have.
    error: Error | None = None
    latency_ms: Amount | None = None
    usage: Usage | None = None


class ApprovedRun(Frozen, frozen=True):
    """The calls of a run that a label approved."""

    steps: list[ToolStep] = []
    stopped: Stop | None = None


class Run(Frozen, frozen=True, kw_only=True):
    """One side's attempt at a request. A failure is a run with an `error`; an unknown value is None."""

    name: str
    version: str | None = None
    trial: Count = 0
    seed: int | None = None
    control: bool = False
    saw_redacted: bool = False  # It ran on stored values, and not on the ones that the primary had.
    other_conversation: bool = False  # Its logged conversation went otherwise, so it answers another input.
    output: Any = None
    output_form: Literal["chunks", "mapped"] | None = None  # A stream's list of chunks, or what `output=` returned.
    error: Error | None = None
    stopped: Stop | None = None
    contexts: list[str] | None = None
    latency_ms: Amount | None = None
    models: list[str] = []
    usage: Usage | None = None
    cost_usd: Amount | None = None
    steps: list[ToolStep] = []
    model_calls: list[ModelCall] = []
    approved_runs: list[ApprovedRun] | None = None  # In a regression case's primary. Its `steps` are for playback.
    effects: Effects | None = None
    scores: dict[str, float] = {}
    judges: dict[str, str] = {}

    @property
    def _proposals(self) -> list[ToolStep]:
        """The calls that it holds outside `steps`."""
        proposed = [step for call in self.model_calls for step in call.proposals]
        return proposed + [step for run in self.approved_runs for step in run.steps] if self.approved_runs else proposed


class Record(Frozen, frozen=True, kw_only=True):
    """One request with all its runs, as plain data."""

    format: int = FORMAT
    kind: Literal["record"] = "record"
    experiment: str
    id: str
    time: datetime | None = None
    fingerprint: str | None = None
    subject: str | None = None
    request_id: str | None = None
    tags: dict[str, str] = {}
    facts: dict[str, Any] = {}
    input: dict[str, Any]
    reference: str | None = None
    primary: Run
    candidates: list[Run]

    @property
    def runs(self) -> list[Run]:
        """The primary, then the candidates. Runs are only ever appended, so a position names one for good."""
        return [self.primary, *self.candidates]


# Not os.urandom, which gives up the interpreter lock, and so costs a thread switch for every record.
_random = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_random.seed)


def new_id() -> str:
    """Unique, and ordered by time so that the store's index grows at its end."""
    return f"{time.time_ns() // 1_000_000:012x}{_random.getrandbits(80):020x}"


def fingerprint(value: Any) -> str:
    """Equal for equal plain data, whatever the order of its keys."""
    text, digest = msgspec.json.encode(value, order="sorted"), hashlib.sha256()
    for start in range(0, len(text), 2000):  # hashlib gives up the interpreter lock for a longer piece.
        digest.update(text[start : start + 2000])
    return digest.hexdigest()[:32]
