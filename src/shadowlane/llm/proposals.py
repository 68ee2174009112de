"""A model's tool calls as steps. They are only ever data."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from shadowlane.actions.descriptor import Call
from shadowlane.actions.playback import Catalogue
from shadowlane.actions.rules import Rules
from shadowlane.llm.http_call import HttpCall
from shadowlane.record import ModelCall, ToolStep, Usage


class Proposer(NamedTuple):
    """Makes steps of a reply's tool calls, classed by the application's `Tools`, or else by the config file."""

    catalogue: Catalogue | None = None
    rules: Rules | None = None

    def steps(self, http_call: HttpCall, turn: int, facts: Mapping[str, Any]) -> list[ToolStep]:
        found = []
        for call in http_call.reply.calls:
            if self.catalogue:
                step = self.catalogue.decided(Call(call.name, call.arguments), facts)[0].replace(turn=turn)
            else:
                step = call.step(turn)
            found.append(self.rules.apply(step, facts) if self.rules else step)
        return found


def model_call(http_call: HttpCall, **more: Any) -> ModelCall:
    reply, seconds = http_call.reply, http_call.seconds
    return ModelCall(
        api=http_call.api,
        text=None if reply.error else reply.text,
        error=reply.error or reply.failure,
        latency_ms=None if seconds is None else round(seconds * 1000, 3),
        usage=Usage(*reply.tokens[:3]),
        **more,
    )
