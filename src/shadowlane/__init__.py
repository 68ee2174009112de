"""Try a new RAG pipeline, prompt, model or agent on live traffic, without touching the answer.

The names in `__all__` are the public surface, with those of the integrations. Every other submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # To a type checker, `X as X` marks a name as public.
    from shadowlane.actions.policy import Decision as Decision
    from shadowlane.actions.policy import Policy as Policy
    from shadowlane.actions.policy import Proposal as Proposal
    from shadowlane.actions.toolbox import Denied as Denied
    from shadowlane.actions.toolbox import Stopped as Stopped
    from shadowlane.actions.toolbox import Toolbox as Toolbox
    from shadowlane.actions.tools import Tools as Tools
    from shadowlane.capture.shadow import Shadow as Shadow
    from shadowlane.errors import ShadowlaneError as ShadowlaneError
    from shadowlane.feedback.outcomes import add_outcomes as add_outcomes
    from shadowlane.llm.instrument import instrument as instrument
    from shadowlane.privacy.redactor import Redactor as Redactor
    from shadowlane.record import Record as Record
    from shadowlane.record import Run as Run
    from shadowlane.recording.recorder import record_contexts as record_contexts
    from shadowlane.recording.recorder import record_usage as record_usage
    from shadowlane.recording.recorder import tag as tag
    from shadowlane.report.compare import compare as compare
    from shadowlane.running.candidate import Candidate as Candidate
    from shadowlane.running.model_candidate import Model as Model
    from shadowlane.running.sandbox_options import Sandbox as Sandbox
    from shadowlane.store.memory import MemoryStore as MemoryStore
else:
    # Names load on first use, so that a service does not pay for NumPy, nor a report for asyncio.
    _HOMES = {
        "Candidate": "running.candidate",
        "Decision": "actions.policy",
        "Denied": "actions.toolbox",
        "MemoryStore": "store.memory",
        "Model": "running.model_candidate",
        "Policy": "actions.policy",
        "Proposal": "actions.policy",
        "Record": "record",
        "Redactor": "privacy.redactor",
        "Run": "record",
        "Sandbox": "running.sandbox_options",
        "Shadow": "capture.shadow",
        "ShadowlaneError": "errors",
        "Stopped": "actions.toolbox",
        "Toolbox": "actions.toolbox",
        "Tools": "actions.tools",
        "add_outcomes": "feedback.outcomes",
        "compare": "report.compare",
        "instrument": "llm.instrument",
        "record_contexts": "recording.recorder",
        "record_usage": "recording.recorder",
        "tag": "recording.recorder",
    }
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'shadowlane' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"shadowlane.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return __all__
