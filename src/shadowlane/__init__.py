"""Try a new RAG pipeline, prompt, model or agent on live traffic, without touching the answer.

The names in `__all__` are the public surface, with those of the integrations. Every other submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Candidate",
    "Decision",
    "Denied",
    "MemoryStore",
    "Model",
    "Policy",
    "Proposal",
    "Record",
    "Redactor",
    "Run",
    "Sandbox",
    "Shadow",
    "ShadowlaneError",
    "Stopped",
    "Toolbox",
    "Tools",
    "add_outcomes",
    "compare",
    "instrument",
    "record_contexts",
    "record_usage",
    "tag",
]

if TYPE_CHECKING:
    from shadowlane.actions.policy import Decision, Policy, Proposal
    from shadowlane.actions.toolbox import Denied, Stopped, Toolbox
    from shadowlane.actions.tools import Tools
    from shadowlane.capture.shadow import Shadow
    from shadowlane.errors import ShadowlaneError
    from shadowlane.feedback.outcomes import add_outcomes
    from shadowlane.llm.instrument import instrument
    from shadowlane.privacy.redactor import Redactor
    from shadowlane.record import Record, Run
    from shadowlane.recording.recorder import record_contexts, record_usage, tag
    from shadowlane.report.compare import compare
    from shadowlane.running.candidate import Candidate
    from shadowlane.running.model_candidate import Model
    from shadowlane.running.sandbox.options import Sandbox
    from shadowlane.store.memory import MemoryStore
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
        "Sandbox": "running.sandbox.options",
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

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'shadowlane' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"shadowlane.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return __all__
