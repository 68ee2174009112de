import textwrap
from pathlib import Path

import pytest

import shadowlane as sl


@pytest.fixture
def sandboxed(enforceable, monkeypatch, tmp_path):
    """Writes a module into the working folder, and gives its function `run` as a candidate in a sandbox."""
    monkeypatch.syspath_prepend(tmp_path)

    def make(source, timeout=30, **sandbox):
        Path("trying.py").write_text("import os, sys, time\nimport shadowlane as sl\n" + textwrap.dedent(source))
        return sl.Candidate("trying:run", timeout=timeout, sandbox=sl.Sandbox(**sandbox))

    return make


@pytest.fixture
def runs(make_shadow, store):
    """The candidate's run for each question, one after another in a pool of one."""

    def runs(candidate, *questions, primary=lambda question: "primary", **options):
        with make_shadow(candidate, concurrency=1, drain_timeout=100, **options) as shadow:
            answer = shadow.wrap(primary)
            for question in questions or ["q"]:
                answer(question)
        return [record.candidates[0] for record in store.records]

    return runs
