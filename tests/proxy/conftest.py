import json
import os
import subprocess
import sys
from types import SimpleNamespace

import httpx2
import pytest

import shadowlane as sl
from tests.promises import assert_adds_up


@pytest.fixture
def start_proxy(cli):
    """The real command. `stop` sends SIGTERM, and gives the ledger and the exported records."""
    started = []

    def start(upstream, *more, model="new", rate=1, **options):
        command = [sys.executable, "-m", "shadowlane", "proxy", "--upstream", upstream, "--port", "0"]
        command += ["--drain-timeout", 50]  # Beside other tests, its second process gets little processor time.
        command += ["--sample-rate", rate, *(["--candidate-model", model] if model else []), *more]
        started.append(
            process := subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True, **options)
        )
        first = process.stderr.readline()
        assert first.startswith("Listening on http://127.0.0.1:"), first + process.stderr.read()
        proxy = SimpleNamespace(url=first.split()[-1], process=process)
        proxy.port = int(proxy.url.rpartition(":")[2])
        proxy.http = httpx2.Client(base_url=proxy.url, trust_env=False, timeout=60)

        def stop():
            process.terminate()
            proxy.log = process.stderr.read()
            assert process.wait(60) == 0, proxy.log
            assert "Traceback" not in proxy.log, proxy.log
            assert "bug in shadowlane" not in proxy.log, proxy.log
            assert_adds_up(ledger := sl.compare(os.environ.get("SHADOWLANE_STORE", "shadowlane.db")).ledger)
            return ledger, [json.loads(line) for line in cli("export").stdout.split("\n") if line]

        proxy.stop = stop
        return proxy

    yield start
    for process in started:
        process.kill()
        process.communicate()
