"""What one experiment is set to do, whichever way in it has."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from shadowlane.actions.tools import Tools
from shadowlane.config import Price, ToolSettings
from shadowlane.record import Record
from shadowlane.running.model_candidate import Model
from shadowlane.running.target import AnyTarget, Elsewhere

if TYPE_CHECKING:
    from shadowlane.capture.sinks import Sink

DRAIN_TIMEOUT = 5.0
REMOTE_CAPACITY = 10_000

# What is kept of the primary's model calls: only their usage; the calls; also their tool calls as its steps, where it
# used no toolbox; or all that, with its one call as the record's input and output.
ModelCallDetail = Literal["usage", "calls", "steps", "whole"]


class RecordSpec(NamedTuple):
    """How a job becomes a record."""

    experiment: str
    targets: Sequence[AnyTarget]
    prices: Mapping[str, Price]
    model_calls: ModelCallDetail
    primary_name: str = "primary"
    primary_version: str | None = None
    tools: Tools | None = None
    rules: ToolSettings = ToolSettings()
    redact: Callable[[Record], Record] | None = None

    @property
    def models(self) -> list[Model]:
        return [model for each in self.targets if isinstance(model := each.candidate.target, Model)]

    @property
    def remote(self) -> bool:
        return any(isinstance(each, Elsewhere) for each in self.targets)


class Settings(NamedTuple):
    recipe: RecordSpec
    sample_rate: float
    capacity: int
    concurrency: int
    drain_timeout: float
    daily_budget_usd: float | None
    sink: "Sink"
