"""Trying a candidate in a real sandbox, to find all that it needs at once.

A candidate usually stops at its first refusal. So it is tried again with the files and variables that it was refused,
until it asks for nothing new. A refused host is never opened, since a request to it might write.
"""

import tempfile
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from shadowlane.actions.tools import Tools
from shadowlane.llm.providers import KEY_VARIABLES
from shadowlane.record import Record, Run
from shadowlane.rerun.requests import request_for, supplied_to
from shadowlane.running.attempt import UnavailableError
from shadowlane.running.backends.sandbox import SandboxBackend
from shadowlane.running.candidate import Candidate
from shadowlane.running.function import Parameters
from shadowlane.running.relay.environment import WORTHLESS_KEY
from shadowlane.running.runner import Runner
from shadowlane.running.sandbox import variables
from shadowlane.running.sandbox.refusals import Refusal, allowing, distinct
from shadowlane.running.sandbox_options import Sandbox
from shadowlane.running.spec import RecordSpec

MOST_TRIES = 20


class Trial(NamedTuple):
    """One start of the candidate. It has a `problem`, a `run`, or a reason why it was `not_run`."""

    refusals: list[Refusal]
    problem: str | None = None
    record: Record | None = None
    run: Run | None = None
    made_up: Sequence[str] = ()  # The variables that got a placeholder.
    not_run: str | None = None  # Why a candidate that loads was not run.


def examine(
    candidate: Candidate, sandbox: Sandbox, records: Sequence[Record], tools: Tools | None, store: Path | None
) -> Trial:
    """The last trial, with the refusals of them all. It runs on the first of `records` that fits."""
    found: list[Refusal] = []
    tried = sandbox
    for _ in range(MOST_TRIES):
        # A variable that this shell lacks may be set where the service runs, and any value shows what comes after it.
        placeholders = {each.name: "placeholder" for each in found if each.kind == "variable"}
        placeholders |= dict.fromkeys(placeholders.keys() & KEY_VARIABLES, WORTHLESS_KEY)
        trial = _try(candidate, tried, placeholders, records, tools, store)
        new = [each for each in trial.refusals if not _is_listed(each, sandbox)]
        before, found = len(_grantable(found)), distinct([*found, *new])
        if len(_grantable(found)) == before:
            break
        # Without its hosts, because the variables and files that it is now given may hold keys that can write there.
        tried = replace(allowing(sandbox, _grantable(found)), hosts=())
    return trial._replace(refusals=found, made_up=sorted(placeholders.keys() - variables.of_service()))


def _try(
    candidate: Candidate,
    sandbox: Sandbox,
    placeholders: dict[str, str],
    records: Sequence[Record],
    tools: Tools | None,
    store: Path | None,
) -> Trial:
    spec = RecordSpec("doctor", [SandboxBackend(candidate, sandbox)], {}, tools=tools)
    with closing(Runner(spec, 1, store=store, all_cores=True)) as runner:
        [backend] = runner.backends
        assert isinstance(backend, SandboxBackend)
        backend.placeholders, backend.explains = placeholders, False
        try:
            parameters = backend.parameters()
        except UnavailableError as error:
            return Trial(backend.refusals, error.cause)
        if not (record := next((it for it in records if not parameters.misfit(it.input, supplied_to(tools))), None)):
            return Trial(backend.refusals, not_run=_why_not_run(parameters, records, tools))
        runs, lost = runner.runs(request_for(record, tools))
        problem = f"Its run was lost as {lost[0]}." if lost else None
        return Trial(backend.refusals, problem, record, runs[0] if runs else None)


def _why_not_run(parameters: Parameters, records: Sequence[Record], tools: Tools | None) -> str:
    if not records:
        return "no input is stored."
    if "tools" in parameters.required and not tools:
        return "it takes a toolbox. Add --tools MODULE:NAME."
    return f"no stored input fits it. For the newest, {parameters.misfit(records[0].input, supplied_to(tools))}."


def _is_listed(refusal: Refusal, sandbox: Sandbox) -> bool:
    return refusal.kind in ("host", "request") and refusal.name in sandbox.hosts


def _grantable(refusals: list[Refusal]) -> list[Refusal]:
    """Not a hidden file such as ~/.ssh/id_rsa, which the user has to decide on, nor a folder that `read` refuses."""

    def may_read(path: Path) -> bool:
        parts = (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).parts
        too_wide = Path(tempfile.gettempdir()).resolve().is_relative_to(path) or Path.home().is_relative_to(path)
        return path.exists() and not too_wide and not any(part.startswith(".") for part in parts)

    return [it for it in refusals if it.kind == "variable" or (it.kind == "file" and may_read(Path(it.name)))]
