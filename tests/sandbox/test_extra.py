import sys

import pytest

import shadowlane as sl
from shadowlane.running.sandbox.probe import probe

INSTALL = r'pip install "\.\[sandbox\]"'


@pytest.fixture
def without_psutil(monkeypatch):
    for name in ("backends.sandbox", "sandbox.pool", "sandbox.session", "sandbox.child_handle", "sandbox.supervisor"):
        monkeypatch.delitem(sys.modules, f"shadowlane.running.{name}", raising=False)
        monkeypatch.delattr(f"shadowlane.running.{name}", raising=False)
    monkeypatch.setitem(sys.modules, "psutil", None)


@pytest.mark.parametrize("enforce", [True, False])
def test_without_the_extra_a_sandbox_gives_the_install_command(without_psutil, make_shadow, enforce):
    candidate = sl.Candidate("json:dumps", sandbox=sl.Sandbox(enforce=enforce))
    with pytest.raises(sl.ShadowlaneError, match=INSTALL):
        make_shadow(candidate)


@pytest.mark.parametrize("absent", ["psutil", "sandlock"])
def test_without_the_extra_the_probe_gives_the_install_command(enforceable, without_psutil, monkeypatch, absent):
    monkeypatch.setitem(sys.modules, absent, None)
    with pytest.raises(sl.ShadowlaneError, match=INSTALL):
        probe()


def test_without_the_extra_a_candidate_in_this_process_runs_and_doctor_explains(enforceable, script):
    done = script("""
        import sys
        sys.modules.update(psutil=None, sandlock=None)
        import shadowlane as sl
        from shadowlane.cli.doctor import doctor

        with sl.Shadow("test", candidate=lambda: 2, sample_rate=1, store=sl.MemoryStore()) as shadow:
            shadow.wrap(lambda: 1)()
        assert shadow.counts().processed == 1
        doctor()
    """)
    assert 'pip install ".[sandbox]"' in done.stdout
