"""The quick tests stay free of PostgreSQL, browsers, models and sandboxes, even if somebody forgets a marker."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

from tests.marker_guard import PROGRAMS, MarkerGuard


def markers(request):
    return {mark.name for mark in request.node.iter_markers()}


def guard_of_a_test_with(*names):
    return MarkerGuard(SimpleNamespace(iter_markers=lambda: [SimpleNamespace(name=name) for name in names]))


def test_a_test_that_needs_nothing_is_quick(request):
    assert markers(request) == {"quick"}


def test_only_the_postgresql_variant_of_a_test_is_left_out_of_the_quick_ones(request, location):
    assert markers(request) & {"quick", "postgres"} == {"postgres" if "://" in location else "quick"}


@pytest.mark.parametrize(("ending", "marker"), PROGRAMS.items())
def test_a_program_is_refused_without_its_marker_and_a_swallowed_refusal_still_fails(tmp_path, ending, marker):
    guard = guard_of_a_test_with("quick")
    with guard.refusing_programs(), pytest.raises(pytest.fail.Exception, match=marker):
        subprocess.run([f"{tmp_path}/absent{ending}"])
    with pytest.raises(pytest.fail.Exception, match=marker):
        guard.check()


def test_loading_pytorch_needs_the_marker_of_a_model(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "torch", None)
        unmarked, marked = guard_of_a_test_with("quick"), guard_of_a_test_with("model")
        patch.setitem(sys.modules, "torch", SimpleNamespace())
        marked.check()
        with pytest.raises(pytest.fail.Exception, match="model"):
            unmarked.check()
