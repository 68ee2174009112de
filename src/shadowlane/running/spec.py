"""What an experiment does with each request."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from shadowlane.actions.tools import Tools
from shadowlane.config import Price, Redact, ToolSettings
from shadowlane.running.backends.base import Backend
from shadowlane.running.backends.remote import RemoteBackend
from shadowlane.running.model_candidate import Model
from shadowlane.running.output import OutputFunction

# What a record keeps of the primary's model calls: only their usage; the calls; or the calls, with their tool calls as
# the primary's steps where it used no toolbox.
ModelCallDetail = Literal["usage", "calls", "steps"]


class RecordSpec(NamedTuple):
    """How a request becomes a record: the candidates, and the settings of each step of the pipeline."""

    experiment: str
    backends: Sequence[Backend]
    prices: Mapping[str, Price]
    model_calls: ModelCallDetail = "calls"
    proxied: bool = False  # The request is one model call, and no code of the application is seen.
    primary_name: str = "primary"
    primary_version: str | None = None
    tools: Tools | None = None
    rules: ToolSettings = ToolSettings()
    redact: Redact | None = None
    output: OutputFunction | None = None

    @property
    def models(self) -> list[Model]:
        return [model for each in self.backends if isinstance(model := each.candidate.target, Model)]

    @property
    def remote(self) -> bool:
        return any(isinstance(each, RemoteBackend) for each in self.backends)
