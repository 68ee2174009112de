"""examples/production, with the commands of its own files, on ports that the system picks."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx2
import yaml

from shadowlane.store.sql import SqlStore
from tests.promises import eventually
from tests.watch.watching import hook, kinds, scraped, start  # noqa: F401

EXAMPLE = Path(__file__).parents[2] / "examples" / "production"


def test_a_failing_candidate_is_reported_paused_and_kept_from_merging(enforceable, postgres_url, start, hook):  # noqa: F811
    shutil.copytree(EXAMPLE, ".", dirs_exist_ok=True)
    services = yaml.safe_load(Path("compose.yaml").read_text())["services"]
    given = {"STORE": postgres_url, "REDACT_KEY": "k" * 32, "UI_TOKEN": "t" * 32, "WEBHOOK": hook.address}

    def environment(names):
        return os.environ | {name: given[name.removeprefix("SHADOWLANE_")] for name in names}

    def up(name, **options):
        command = re.sub(r"--port \d+", "--port 0", services[name]["command"]).replace("0.0.0.0", "127.0.0.1")
        words = shlex.split(command.replace("--interval 60", "--interval 0.3"))
        return start(*words, env=environment(services[name]["environment"]), **options)

    assert services.keys() == {"postgres", "service", "worker", "watch", "ui"}
    watch, service, worker = up("watch"), up("service"), up("worker", ready="Working on")
    worker.ready()
    with httpx2.Client(trust_env=False, timeout=60) as client, SqlStore(postgres_url) as sql:

        def ask(times):
            for number in range(times):
                reply = client.post(f"{service.ready()}/answer", json={"question": f"{number}?"})
                assert reply.json() == {"answer": "Refunds take 30 days."}

        def settled():
            return not any(each.ledger.pending for each in sql.status("help").processes)

        def paused():  # On a busy machine the sandbox can lose some runs, so the traffic goes on.
            ask(1 if settled() else 0)
            time.sleep(0.2)  # Each look holds up the worker.
            return any(each.get("reason") == "gate" for each in hook.accepted)

        ask(12)
        eventually(paused, 150)
        assert ("gate", "fail") in kinds(hook.accepted)
        ui = up("ui")
        eventually(lambda: ask(1) or scraped(watch.ready())("excluded_total", reason="candidate_paused"), 120)
        eventually(settled, 120)
        assert sql.status("help").redacted
        page = client.get(ui.ready(), headers={"Authorization": f"Bearer {'t' * 32}"}, follow_redirects=True)
        assert "Gate failed" in page.text

    *_, step = yaml.safe_load(Path("gate.yml").read_text())["jobs"]["gate"]["steps"]
    shell = {"GITHUB_STEP_SUMMARY": "summary.md", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert subprocess.run(["bash", "-ec", step["run"]], env=environment(step["env"]) | shell).returncode == 1
    assert re.search(r"^\|.*failure.*fail", Path("summary.md").read_text(), re.M)
    for each in (service, worker, watch, ui):
        each.terminate()
    assert [each.wait(60) for each in (worker, watch, ui)] == [0, 0, 0]
