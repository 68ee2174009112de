import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore

pytestmark = [pytest.mark.processes, pytest.mark.usefixtures("enforceable")]

EXAMPLES = Path(__file__).parents[2] / "examples"
GUNICORN = [sys.executable, "-m", "gunicorn", "service:app", "--pythonpath", EXAMPLES, "--preload"]
GUNICORN += ["--worker-class", "uvicorn_worker.UvicornWorker", "--no-control-socket"]


@contextmanager
def serving(workers, **settings):
    """Yields a function that asks one question. On leaving, the service gets SIGTERM."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/answer"
        command = [*GUNICORN, "--workers", str(workers), "--bind", f"fd://{listener.fileno()}"]
        server = subprocess.Popen(
            command, env=os.environ | settings, pass_fds=[listener.fileno()], stderr=subprocess.PIPE, text=True
        )
    # A new connection for each request, so that the workers share the traffic.
    with server, httpx2.Client(headers={"Connection": "close"}, timeout=60, trust_env=False) as client:
        try:
            started = (line for line in server.stderr if "Application startup complete" in line)
            assert all(next(started, None) for _ in range(workers))
            yield lambda question: client.post(url, json={"question": question}).raise_for_status().json()["answer"]
        finally:
            server.send_signal(signal.SIGTERM)
            log = server.communicate(timeout=60)[1]
    assert server.returncode == 0, log
    assert "Traceback" not in log, log


def references(path):
    articles = json.loads(path.read_bytes())["data"]
    asked = [qa for article in articles for paragraph in article["paragraphs"] for qa in paragraph["qas"]]
    return [(qa["question"], qa["answers"][0]["text"]) for qa in asked]


def stored(path="shadowlane.db"):
    with SqlStore(path) as sql:
        return list(sql.records("squad")), sql.status("squad").processes


def test_two_preloaded_workers_account_for_every_xquad_question_after_sigterm(shared_data):
    path = shared_data / "xquad/xquad.en.json"
    questions = [question for question, _ in references(path)]
    with serving(2, SQUAD_FILE=str(path), SAMPLE_RATE="1") as ask, ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(ask, questions))

    report = sl.compare("shadowlane.db")
    records, processes = stored()
    assert report.ledger.seen == report.ledger.enqueued == report.ledger.processed == len(records) == 1190
    assert report.ledger.unclean_stops == 0
    assert len({process.pid for process in processes if process.ledger.processed}) == 2
    assert {process.state for process in processes} == {"closed"}
    assert report.comparisons[0].failures.both == (0, 0)
    assert report.comparisons[0].evidence == {"enforced": 1190}
    served = sorted(zip(questions, answers, strict=True))
    assert sorted((record.input["question"], record.primary.output) for record in records) == served
    assert any(record.primary.contexts != record.candidates[0].contexts for record in records)


def test_an_identical_candidate_always_agrees_and_chinese_is_answered(shared_data):
    path = shared_data / "xquad/xquad.zh.json"
    asked = references(path)[::20]
    with serving(1, SQUAD_FILE=str(path), CANDIDATE="identical", SHADOWLANE_STORE="other.db") as ask:
        right = sum(reference in ask(question) for question, reference in asked)
    records, _ = stored("other.db")
    assert right > len(asked) / 2
    assert [record.candidates[0].output for record in records] == [record.primary.output for record in records]
    assert len(records) == len(asked)


def test_the_crippled_retriever_loses_most_of_the_answers_and_the_caller_none(shared_data):
    path = shared_data / "xquad/xquad.en.json"
    asked = dict(references(path)[::20])
    with serving(1, SQUAD_FILE=str(path), CANDIDATE="crippled") as ask:
        for question in asked:
            ask(question)
    found = [
        [any(asked[record.input["question"]] in context for context in run.contexts) for run in record.runs]
        for record in stored()[0]
    ]
    primary, candidate = (sum(side) / len(asked) for side in zip(*found, strict=True))
    assert primary > 0.9
    assert candidate < 0.5


def test_a_file_of_one_paragraph_is_served_and_rate_zero_stores_no_record(tmp_path):
    (tmp_path / "one.json").write_text('{"data": [{"paragraphs": [{"context": "Hello. Refunds take 30 days."}]}]}')
    with serving(1, SQUAD_FILE="one.json", SAMPLE_RATE="0") as ask:
        assert ask("How long do refunds take?") == "Refunds take 30 days."
        assert ask("Why?") == ask("") == "I don't know."
    ledger = sl.compare("shadowlane.db").ledger
    assert ledger.seen == ledger.not_sampled == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"SQUAD_FILE": ""}, "Set SQUAD_FILE"),
        ({"SQUAD_FILE": "missing.json"}, "Cannot read missing.json"),
        ({"SQUAD_FILE": "missing.json", "CANDIDATE": "best"}, "one of stemmed, identical, crippled, got 'best'"),
    ],
)
def test_a_wrong_setting_stops_the_service_with_a_message(settings, message):
    command = [*GUNICORN, "--bind", "127.0.0.1:0"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
