"""A webhook's receiver, real watchers, and pairs for them to watch."""

import json
import re
import subprocess
import sys
import threading
from pathlib import Path

import httpx2
import pytest
from prometheus_client.parser import text_string_to_metric_families

from shadowlane.record import Effects
from tests.analysis.seeding import BOOM, primary, record, run
from tests.promises import eventually
from tests.scoring.scripted import Reply, Server

GATE = '[gate]\nrequire = ["failure_rate <= 30%"]\n'


def pairs(count, failing=False, name="next", **fields):
    ended = {"error": BOOM} if failing else {"output": "a"}
    return [
        record(primary(output="a"), run(name, **{"effects": Effects("imported")} | ended | fields))
        for _ in range(count)
    ]


def printed(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def kinds(events):
    return [(each["event"], each["result"]) for each in events]


@pytest.fixture
def hook(monkeypatch):
    """It answers with `reply`. `accepted` has the events that got a 2xx."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    hook, lock = Server(), threading.Lock()
    hook.reply, hook.accepted, hook.address = Reply(b"ok"), [], f"{hook.url}/services/s3cret"

    def script(call):
        with lock:
            reply = hook.reply
            hook.accepted += [call.body] * (reply.status == 200)
        return reply

    hook.script = script
    yield hook
    hook.stop()


@pytest.fixture
def start():
    """Starts a command, and gives its process with its `log` once that matches `ready`."""
    started = []

    def start(*words, ready=r"http://127\.0\.0\.1:\d+", **options):
        with (log := Path(f"process{len(started)}.log").absolute()).open("w") as file:
            started.append(
                process := subprocess.Popen([sys.executable, "-B", "-m", *words], stdout=file, stderr=file, **options)
            )
        process.log = log.read_text

        def said():
            eventually(lambda: process.poll() is not None or re.search(ready, process.log()), 120)
            assert process.poll() is None, process.log()
            return re.search(ready, process.log())[0]

        process.ready = said
        return process

    yield start
    for process in started:
        process.kill()
        process.wait()
    for text in (process.log() for process in started):
        assert not any(word in text for word in ("Traceback", "bug in shadowlane", "s3cret")), text


def parsed(text):
    """A function from a metric's name and some of its labels to the values that match."""
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    assert len({(each.name, str(each.labels)) for each in samples}) == len(samples)
    return lambda name, **labels: [
        each.value for each in samples if each.name == f"shadowlane_{name}" and labels.items() <= each.labels.items()
    ]


def scraped(url):
    return parsed(httpx2.get(f"{url}/metrics", trust_env=False, timeout=60).raise_for_status().text)
