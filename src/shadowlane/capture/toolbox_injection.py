"""Gives every call of a wrapped agent its toolbox, whether or not the call is sampled."""

import asyncio
import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Any, cast

from shadowlane import checks
from shadowlane.actions.live import MISSING, LiveToolbox, Request
from shadowlane.actions.playback import Catalogue
from shadowlane.actions.toolbox import Toolbox
from shadowlane.actions.tools import Tools
from shadowlane.capture.inputs import Args, Kwargs
from shadowlane.plain import as_json_data
from shadowlane.recording.log import OnceLog
from shadowlane.recording.recorder import candidate_run, listening
from shadowlane.recording.snapshot import snapshot
from shadowlane.running.calling import CandidateRecorder

Function = Callable[..., Any]


def without_tools(function: Function) -> inspect.Signature:
    signature = checks.signature(function)
    parameter = signature.parameters.get("tools")
    if parameter is None or parameter.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
        raise TypeError("With Shadow(tools=...), the wrapped function needs a parameter: `*, tools: sl.Toolbox`.")
    return signature.replace(parameters=[each for each in signature.parameters.values() if each is not parameter])


class WithToolbox:
    """Calls an agent's function with the toolbox of the side that it runs on: the primary's or a candidate's."""

    def __init__(
        self,
        function: Function,
        tools: Tools,
        hook_arguments: Callable[[Args, Kwargs], tuple[Args, Kwargs]],
        *,
        facts: Callable[..., Mapping[str, Any]] | None,
        context: Function | None,
    ) -> None:
        self._function, self._tools, self._hook_arguments = function, tools, hook_arguments
        self._facts, self._context = facts if tools._policy else None, context
        self._log = OnceLog()
        parameters = checks.signature(function).parameters
        positional = parameters["tools"].kind is Parameter.POSITIONAL_OR_KEYWORD
        self._position = list(parameters).index("tools") if positional else None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        toolbox, at = self._toolbox(args, kwargs), self._position
        if at is not None and len(args) > at:
            return self._function(*args[:at], toolbox, *args[at:], **kwargs)
        return self._function(*args, tools=toolbox, **kwargs)

    def _toolbox(self, args: Args, kwargs: Kwargs) -> Toolbox:
        handed_on = kwargs.pop("tools") if isinstance(kwargs.get("tools"), Toolbox) else None
        if run := candidate_run():
            return cast(CandidateRecorder, run).toolbox(Catalogue.of(self._tools))
        if isinstance(handed_on, Toolbox):
            return handed_on
        args, kwargs = self._hook_arguments(args, kwargs)
        facts = self._ask("facts", self._facts, args, kwargs, _plain) if self._facts else {}
        context = self._ask("context", self._context, args, kwargs, lambda value: value) if self._context else None
        if context is not MISSING and any(each.context for each in self._tools._shadows.values()):
            for recorder in listening(0):
                recorder.journal_now().context = context
        return LiveToolbox(self._tools, Request(None if facts is MISSING else facts, context))

    def _ask(self, name: str, hook: Function, args: Args, kwargs: Kwargs, convert: Function) -> Any:
        try:
            return convert(hook(*args, **kwargs))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            self._log.once(f"{name}= raised {type(error).__name__}, so the tool calls that need it are denied.")
            return MISSING


def _plain(facts: Mapping[str, Any]) -> Any:
    """The policy sees the primary's facts as a candidate's simulation and a later replay will."""
    return as_json_data(snapshot(dict(facts))[0])
