import runpy
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore
from tests.postgres import PASSWORD
from tests.promises import assert_adds_up, eventually
from tests.proxy.conftest import start_proxy  # noqa: F401

APP = """
import os, signal, time
from pathlib import Path
import shadowlane as sl

def remote(candidate, **options):
    store = os.environ.get("SHADOWLANE_STORE", "postgresql://unknown/in-a-sandbox")
    usual = {"sample_rate": 1, "store": store, "remote": True, "allow_unverified": True}
    return sl.Shadow("test", candidate=candidate, **usual | options)
"""


@pytest.fixture
def location(postgres_url, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_STORE", postgres_url)
    return postgres_url


@pytest.fixture
def app(location):
    """Writes app.py, which has to define `shadow`, and loads it in this process as the service."""
    shadows = []

    def write(source, load=True):
        Path("app.py").write_text(APP + textwrap.dedent(source))
        if load:
            shadows.append((names := runpy.run_path("app.py"))["shadow"])
            return names["shadow"], names.get("answer")
        return None

    yield write
    for shadow in shadows:
        shadow.close()


@pytest.fixture
def start_worker(tmp_path):
    started = []

    def start(*arguments, **options):
        log = tmp_path / f"worker{len(started)}.log"
        command = [sys.executable, "-B", "-m", "shadowlane", "worker", *(arguments or ["app:shadow"])]
        with log.open("w") as stderr:
            started.append(process := subprocess.Popen(command, stderr=stderr, **options))
        process.log = log.read_text
        eventually(lambda: "Working on" in process.log() or process.poll() is not None, 90)
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
    for text in (process.log() for process in started):
        assert not any(word in text for word in ("Traceback", "bug in shadowlane", PASSWORD)), text


@pytest.fixture
def settled(location):
    """Waits until no job is pending, and gives the ledger and the records."""

    def wait(seconds=30):
        with SqlStore(location) as sql:
            name = sql.experiment(None)

            def idle():
                pending = sum(each.ledger.pending for each in sql.status(name).processes)
                time.sleep(min(pending / 1000, 1))  # Each look holds up the workers, and they need that long at least.
                return not pending

            eventually(idle, seconds)
            assert_adds_up(ledger := sl.compare(location).ledger)
            return ledger, list(sql.records(name))

    return wait
