import errno
import json
import os
import socket
from importlib import import_module
from pathlib import Path
from unittest.mock import Mock

import openai
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

import shadowlane as sl
from shadowlane.capture.budget import Budget
from shadowlane.capture.queue import Job
from shadowlane.capture.settings import Settings
from shadowlane.capture.sinks import UserSink
from shadowlane.proxy.builder_process import BuilderProcess
from shadowlane.recording.recorder import Recorder
from shadowlane.running.spec import RecordSpec
from shadowlane.store.process import Ran
from shadowlane.store.sql import SqlStore
from tests.docs import shop
from tests.llm.clients import APIS, KEY, ask, client_for, create
from tests.llm.provider import SECRET_THOUGHT, sse
from tests.promises import eventually
from tests.proxy.test_forwarding import CHAT, REQUEST


@pytest.mark.quick
def test_six_model_calls_and_an_embedding_give_six_records_and_one_exclusion(start_proxy, provider):
    proxy = start_proxy(provider.url)
    for api in APIS:
        client = client_for(api, proxy.url)
        assert [ask(client, api, "Hi", stream=stream) for stream in (False, True)] == ["Grüße from old"] * 2
    proxy.http.post("/v1/embeddings", json={"input": "Hi"})
    assert proxy.http.get("/shadowlane/health").json() == {"status": "ok"}
    families = text_string_to_metric_families(proxy.http.get("/shadowlane/metrics").text)
    samples = {(each.name, each.labels.get("reason")): each.value for family in families for each in family.samples}
    assert samples["shadowlane_excluded_total", "unsupported_route"] == 1
    ledger, records = proxy.stop()
    assert (ledger.seen, ledger.processed, ledger.excluded) == (7, 6, {"unsupported_route": 1})
    for record in records:
        runs = [record["primary"], *record["candidates"]]
        assert [(run["version"], run["output"]) for run in runs] == [
            (each, f"Grüße from {each}") for each in ("old", "new")
        ]
        assert [list(run["usage"].values()) for run in runs] == [[100, 7, 90]] * 2
    kept = b"".join(path.read_bytes() for path in Path().glob("shadowlane.db*")) + proxy.log.encode()
    assert KEY.encode() not in kept
    assert SECRET_THOUGHT.encode() not in kept


def test_a_request_with_effects_of_its_own_is_served_and_never_reaches_the_candidate(
    start_proxy, provider, make_provider
):
    other = make_provider()
    proxy = start_proxy(provider.url, "--candidate-url", other.url)
    create(client_for("responses", proxy.url), "responses", "Hi", conversation="conv_1")
    create(client_for("responses", proxy.url), "responses", "Hi", tools=[{"type": "mcp", "authorization": "sk-body"}])
    create(client_for("anthropic", proxy.url), "anthropic", "Hi", extra_body={"mcp_servers": [{"name": "x"}]})
    ledger, records = proxy.stop()
    assert (len(provider.seen), other.seen, records) == (3, [], [])
    assert ledger.excluded == {"provider_state": 1, "unsupported_tool": 2}


def test_tags_come_from_headers_that_are_not_forwarded_and_a_retry_is_no_new_sample(start_proxy, provider):
    provider.intercept = lambda to, _: len(provider.seen) == 1 and to.whole(500, b"{}", [("retry-after-ms", "1")])
    proxy = start_proxy(provider.url)
    headers = {"X-Shadowlane-Subject": "u1", "x-shadowlane-request-id": "r1", "x-shadowlane-cohort": "beta"}
    assert ask(client_for("chat", proxy.url, default_headers=headers), "chat", "Hi") == "Grüße from old"
    ledger, [record] = proxy.stop()
    assert (record["subject"], record["request_id"], record["tags"]) == ("u1", "r1", {"cohort": "beta"})
    assert ledger.excluded == {"retry": 1}
    assert not [name for each in provider.seen for name in each.headers if "shadowlane" in name.lower()]


def test_a_judge_that_has_the_applications_base_url_adds_no_records(start_proxy, provider, cli, monkeypatch):
    proxy = start_proxy(provider.url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{proxy.url}/v1")
    with SqlStore("judged.db", create=True) as sql:
        sql.save([shop.pair("judged")])
    cli("score", "--store", "judged.db", "--pairwise", "--judge", "gpt-4.1")
    assert provider.seen
    ledger, records = proxy.stop()
    assert (ledger.excluded, records) == ({"own_call": len(provider.seen)}, [])


def test_tool_calls_are_steps_with_the_config_files_classes_beside_a_control(start_proxy, provider, cli):
    Path("shadowlane.toml").write_text('[tools]\nread = ["lookup"]\n[tools.write.refund]\nrisk = "high"\n')
    provider.script = lambda request: ("", [("refund" if request["model"] == "new" else "lookup", {"order": "A"})])
    proxy = start_proxy(provider.url, "--control")
    proxy.http.post(CHAT, json=REQUEST)
    [step] = proxy.stop()[1][0]["primary"]["steps"]
    assert (step["kind"], step["action"], step["args"], step["side_effect"]) == (
        "tool",
        "lookup",
        {"order": "A"},
        "read",
    )
    unsafe = json.loads(cli("report", "--format", "json").stdout)["comparisons"][0]["disagreements"]["unsafe_rate"]
    assert (unsafe["candidate"], unsafe["control"]) == (1, 0)


def test_two_running_proxies_share_one_budget(start_proxy, provider):
    Path("shadowlane.toml").write_text("[prices.new]\ninput = 10_000\noutput = 0\n")
    first, second = (start_proxy(provider.url, "--daily-budget-usd", 0.5) for _ in range(2))
    first.http.post(CHAT, json=REQUEST)
    assert "budget of 0.5 USD is spent" in next(line for line in second.process.stderr if "budget" in line)
    second.http.post(CHAT, json=REQUEST)
    first.stop()
    assert (second.stop()[0].excluded, len(provider.asked("new"))) == ({"budget_excluded": 1}, 1)


@pytest.mark.parametrize(("usd", "runs", "lost_runs"), [(1, 1, {"over_budget": 1}), (1.5, 2, {})])
def test_the_control_is_not_asked_if_the_candidate_has_spent_the_budget(start_proxy, provider, usd, runs, lost_runs):
    Path("shadowlane.toml").write_text("".join(f"[prices.{n}]\ninput = 10_000\noutput = 0\n" for n in ("old", "new")))
    proxy = start_proxy(provider.url, "--control", "--daily-budget-usd", usd)
    proxy.http.post(CHAT, json=REQUEST)
    ledger, [record] = proxy.stop()
    assert (len(provider.seen), len(record["candidates"]), ledger.lost_runs) == (1 + runs, runs, lost_runs)


def test_a_candidate_that_never_answers_fails_at_its_timeout(start_proxy, provider):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        proxy = start_proxy(provider.url, "--candidate-url", url, "--timeout", 1)
        proxy.http.post(CHAT, json=REQUEST)
        [run] = proxy.stop()[1][0]["candidates"]
    assert (run["error"]["type"], run["model_calls"]) == ("TimeoutError", [])


def test_a_malformed_request_does_not_put_its_key_in_the_log(start_proxy, provider):
    proxy = start_proxy(provider.url)
    proxy.http.post(CHAT, json=REQUEST)
    with socket.create_connection(("127.0.0.1", proxy.port)) as connection:
        connection.sendall(f"GET / HTTP/1.1\r\nAuthorization: {KEY}\x00\r\n\r\n".encode())
        assert b" 400 " in connection.recv(99)
    proxy.stop()
    assert KEY not in proxy.log


def test_when_disabled_it_only_forwards(start_proxy, provider):
    proxy = start_proxy(provider.url, env=os.environ | {"SHADOWLANE_DISABLED": "1"})
    proxy.http.post(CHAT, json=REQUEST).raise_for_status()
    proxy.process.terminate()
    assert (proxy.process.wait(30), len(provider.seen), Path("shadowlane.db").exists()) == (0, 1, False)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "Say what to try"),
        (["--candidate-model", "new", "--sample-rate", "5"], "use 0.05"),
        (["--candidate-model", "new", "--daily-budget-usd", "1"], '[prices."new"]'),
        (["--candidate-model", "new", "--candidate-key-env", "UNSET_KEY"], "UNSET_KEY"),
        (["--candidate-instructions", "Be brief."], "takes a file"),
        (["--candidate-model", "new", "--upstream", "127.0.0.1:1"], "http://"),
        (["--candidate-model", "new"], "Cannot listen"),
    ],
)
def test_a_mistake_in_the_command_is_named(cli, provider, flags, message):
    taken = provider.url.rpartition(":")[2]
    assert message in cli("proxy", "--upstream", provider.url, "--port", taken, *flags, status=2).stderr
    assert not Path("shadowlane.db").exists()


def second_process(proxy):
    [child] = [each for each in psutil.Process(proxy.process.pid).children() if "spawn_main" in str(each.cmdline())]
    return child


def test_a_crash_of_the_second_process_costs_only_the_job_in_hand(start_proxy, provider, stalled):
    provider.intercept = lambda _, seen: len(provider.seen) == 2 and not stalled()
    proxy = start_proxy(provider.url)
    proxy.http.post(CHAT, json=REQUEST)
    assert stalled.started.wait(30)
    second_process(proxy).kill()
    assert next(line for line in proxy.process.stderr if "started again" in line)
    proxy.http.post(CHAT, json=REQUEST).raise_for_status()
    ledger, _ = proxy.stop()
    assert (ledger.processed, ledger.losses) == (1, {"worker_died": 1})


def test_a_capture_whose_candidate_hangs_at_the_end_is_stored_without_that_run(start_proxy, provider, stalled):
    provider.intercept = lambda _, seen: len(provider.seen) == 2 and not stalled()
    proxy = start_proxy(provider.url, "--drain-timeout", 0.1)
    proxy.http.post(CHAT, json=REQUEST)
    assert stalled.started.wait(30)
    ledger, [record] = proxy.stop()
    assert (ledger.processed, ledger.lost_runs, record["candidates"]) == (1, {"drain_timeout": 1}, [])


@pytest.mark.processes
def test_a_second_process_that_keeps_dying_is_started_ever_more_slowly(monkeypatch):
    settings = Settings(RecordSpec("test", [], {}), 1.0, 1, 1, 0, None, UserSink(sl.MemoryStore()))
    builder, waits = BuilderProcess(settings, Budget(None)), []
    monkeypatch.setattr(builder._stopped, "wait", lambda seconds: waits.append(round(seconds)))
    for _ in range(3):
        (process := builder._living().process).kill()
        process.join()
    builder._living()
    builder.stop()
    assert waits == [1, 2, 4]


@pytest.mark.processes
def test_a_start_that_fails_costs_its_jobs_and_is_tried_again(monkeypatch):
    settings = Settings(RecordSpec("test", [], {}), 1.0, 1, 1, 0, None, UserSink(sl.MemoryStore()))
    builder, job = BuilderProcess(settings, Budget(None)), Job(0.0, ((), {}, None), 0, Recorder(None))
    monkeypatch.setattr(builder._stopped, "wait", lambda seconds: False)
    (process := builder._living().process).kill()
    process.join()
    with monkeypatch.context() as patch:
        patch.setattr("socket.socketpair", Mock(side_effect=OSError(errno.EMFILE, "Too many open files")))
        [(_, lost)] = builder.exchange([job])
    assert (lost.reason, builder.in_hand, builder._living().usable()) == ("worker_died", {}, True)
    builder.stop()


LINGERING = """
import os, time

def names(text):
    if text == "Die":
        os.closerange(3, 1000)
        time.sleep(600)
    return []
"""


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_second_process_that_is_slow_to_die_gets_no_more_jobs(start_proxy, provider, monkeypatch, concurrency):
    """A process that ends has closed its pipes some time before the system says that it has ended."""
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k" * 32)
    Path("lingering.py").write_text(LINGERING)
    Path("shadowlane.toml").write_text('[redact]\ndetector = "lingering:names"\n')
    proxy = start_proxy(provider.url, "--concurrency", concurrency)
    first = second_process(proxy)
    proxy.http.post(CHAT, json=REQUEST | {"messages": [{"role": "user", "content": "Die"}]})
    assert next(line for line in proxy.process.stderr if "started again" in line)
    for _ in range(4):
        proxy.http.post(CHAT, json=REQUEST).raise_for_status()
    ledger, _ = proxy.stop()
    assert (ledger.processed, ledger.losses, first.is_running()) == (4, {"worker_died": 1}, False)


OUT_OF_MEMORY = """
from multiprocessing.connection import Connection

def fail(*_):
    raise MemoryError

def names(text):
    if text == "Die":
        Connection.send = fail
    return []
"""


def test_a_second_process_that_cannot_answer_is_replaced(start_proxy, provider, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "k" * 32)
    Path("starved.py").write_text(OUT_OF_MEMORY)
    Path("shadowlane.toml").write_text('[redact]\ndetector = "starved:names"\n')
    proxy = start_proxy(provider.url, "--concurrency", 1)
    proxy.http.post(CHAT, json=REQUEST | {"messages": [{"role": "user", "content": "Die"}]})
    proxy.http.post(CHAT, json=REQUEST).raise_for_status()
    ledger, _ = proxy.stop()
    assert (ledger.processed, ledger.losses) == (1, {"worker_died": 1})


def test_the_second_process_does_not_outlive_a_proxy_that_is_killed(start_proxy, provider):
    proxy = start_proxy(provider.url)
    proxy.process.kill()
    assert "Traceback" not in proxy.process.stderr.read()  # It ends only when every process has closed it.


def test_a_429_makes_the_proxy_back_off(start_proxy, provider):
    provider.intercept = lambda to, seen: seen.json["model"] == "new" and to.whole(429, b"{}", [("Retry-After", 600)])
    proxy = start_proxy(provider.url)
    proxy.http.post(CHAT, json=REQUEST)
    assert next(line for line in proxy.process.stderr if "got a 429" in line)  # A port may hold 429 too.
    proxy.http.post(CHAT, json=REQUEST).raise_for_status()
    ledger, records = proxy.stop()
    assert (ledger.excluded, ledger.losses) == ({"rate_limited": 1}, {"rate_limited": 1})
    assert (records, len(provider.asked("new"))) == ([], 1)


def test_the_control_goes_on_after_the_candidates_429(start_proxy, provider):
    provider.intercept = lambda to, seen: seen.json["model"] == "new" and to.whole(429, b"{}", [("Retry-After", 600)])
    proxy = start_proxy(provider.url, "--control")
    for _ in range(2):
        proxy.http.post(CHAT, json=REQUEST)
        eventually(lambda: 'pending{experiment="proxy"} 0' in proxy.http.get("/shadowlane/metrics").text)
    eventually(lambda: 'reason="rate_limited"} 2' in proxy.http.get("/shadowlane/metrics").text)
    ledger, records = proxy.stop()
    assert (ledger.lost_runs, ledger.excluded, ledger.losses) == ({"rate_limited": 2}, {}, {})
    assert [[run["name"] for run in record["candidates"]] for record in records] == [["control"]] * 2
    with SqlStore("shadowlane.db") as sql:
        [process] = sql.status("proxy").processes
    assert (process.primary.any_version, process.candidates[0]) == (True, Ran("shadow", "new"))


def test_the_proxy_logs_the_error_of_a_candidate_that_keeps_failing(start_proxy, provider):
    too_long = b'{"error": {"message": "The maximum context length is 9 tokens."}}'
    provider.intercept = lambda to, seen: seen.json["model"] == "new" and to.whole(400, too_long)
    proxy = start_proxy(provider.url)
    for _ in range(5):
        proxy.http.post(CHAT, json=REQUEST)
    assert next(line for line in proxy.process.stderr if "most often with HTTP400" in line)


def test_the_proxy_pauses_a_candidate_with_a_wrong_set_up_and_gives_the_servers_words(start_proxy, provider):
    unknown = b'{"error": {"message": "No such model."}}'
    provider.intercept = lambda to, seen: seen.json["model"] == "new" and to.whole(404, unknown)
    proxy = start_proxy(provider.url)
    for _ in range(5):
        assert proxy.http.post(CHAT, json=REQUEST).status_code == 200
    assert next(line for line in proxy.process.stderr if "is paused" in line and "No such model." in line)
    ledger, records = proxy.stop()
    assert (ledger.excluded, records) == ({"wrong_set_up": 5}, [])


def test_the_proxys_control_gets_none_of_the_candidates_parameters(start_proxy, provider):
    proxy = start_proxy(
        provider.url, "--control", "--candidate-param", "temperature=null", "--candidate-param", "seed=7"
    )
    proxy.http.post(CHAT, json=REQUEST | {"temperature": 0.2})
    proxy.stop()
    settings = [(each.json["model"], each.json.get("temperature"), each.json.get("seed")) for each in provider.seen]
    assert sorted(settings) == [("new", None, 7), ("old", 0.2, None), ("old", 0.2, None)]


def test_a_client_that_hangs_up_on_an_error_event_has_not_cancelled(start_proxy, provider):
    def fail(to, seen):
        if seen.json["model"] == "old":
            to.stream(sse({"type": "error", "error": {"message": "Busy"}}), end=False)
            return to.rfile.read(1) == b""
        return False

    provider.intercept = fail
    proxy = start_proxy(provider.url)
    for api in APIS:
        with pytest.raises((openai.APIError, import_module("anthropic").APIError), match="Busy"):
            ask(client_for(api, proxy.url), api, "Hi", stream=True)
    ledger, records = proxy.stop()
    assert ledger.excluded == {}
    assert [each["primary"]["error"] for each in records] == [{"type": "ProviderError", "message": "Busy"}] * 3


def test_under_a_budget_only_the_requests_for_an_unpriced_model_are_excluded(start_proxy, provider):
    Path("prompt.txt").write_text("Be brief.")
    proxy = start_proxy(provider.url, "--candidate-instructions", "prompt.txt", "--daily-budget-usd", 5, model=None)
    for model in ("private", "gpt-4o", "private", "gpt-4o"):
        proxy.http.post(CHAT, json=REQUEST | {"model": model}).raise_for_status()
    ledger, _ = proxy.stop()
    assert (ledger.processed, ledger.excluded, len(provider.asked("private"))) == (2, {"no_price": 2}, 2)
    assert "[prices." in proxy.log


def test_a_reply_that_was_cut_off_reaches_the_client_fails_the_primary_and_is_still_mirrored(start_proxy, provider):
    provider.script = lambda request: (
        ("Refunds ta", [("refund", {})], "length") if request["model"] == "old" else ("", [])
    )
    proxy = start_proxy(provider.url)
    client = client_for("chat", proxy.url)
    assert [ask(client, "chat", "Hi", stream=stream) for stream in (False, True)] == ["Refunds ta"] * 2
    runs = [run for record in proxy.stop()[1] for run in (record["primary"], *record["candidates"])]
    found = [(run["error"]["type"], run["output"], run["steps"], run["usage"]["output_tokens"]) for run in runs]
    assert found == [("CutOffReply", "Refunds ta", [], 7), ("EmptyReply", "", [], 7)] * 2


def test_the_user_whom_a_request_names_is_its_subject_and_is_not_told_to_the_candidate(start_proxy, provider):
    proxy = start_proxy(provider.url)
    named = {
        "user-1": ("chat", {"user": "user-1", "safety_identifier": "user-0"}),
        "user-2": ("responses", {"user": " ", "safety_identifier": "user-2"}),
        "user-3": ("anthropic", {"metadata": {"user_id": "user-3"}}),
        "user-4": ("chat", {"user": "user-0", "extra_headers": {"x-shadowlane-subject": "user-4"}}),
        "5": ("chat", {"user": 5}),
        None: ("chat", {"user": {"id": "user-0"}, "metadata": "user-0"}),
    }
    for subject, (api, more) in named.items():
        create(client_for(api, proxy.url), api, str(subject).upper(), **more)
    records = proxy.stop()[1]
    assert {record["subject"] for record in records} == set(named)
    assert all(f'"{str(record["subject"]).upper()}"' in json.dumps(record["input"]) for record in records)
    assert [b"user-" in each.body for each in provider.asked("new")] == [False] * len(named)


def test_the_proxy_redacts_with_the_users_own_function_and_is_refused_without_it(start_proxy, provider):
    Path("own.py").write_text("def redact(record): return record.replace(input={})")
    Path("own.toml").write_text('[redact]\nfunction = "own:redact"')
    for options in (("--config", "own.toml"), ()):
        proxy = start_proxy(provider.url, *options)
        proxy.http.post(CHAT, json=REQUEST).raise_for_status()
        ledger, records = proxy.stop()
    assert [record["input"] for record in records] == [{}]
    assert (ledger.losses | ledger.excluded, len(provider.asked("new"))) == ({"unredacted": 1}, 1)
    assert "does not redact" in proxy.log


def test_the_user_whom_a_request_names_is_redacted_and_can_be_forgotten(start_proxy, provider, cli, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "a long key for the pseudonyms of this test")
    Path("shadowlane.toml").write_text("[redact]\n")
    proxy = start_proxy(provider.url)
    proxy.http.post(CHAT, json=REQUEST | {"user": "user-1742"})
    [record] = proxy.stop()[1]
    assert record["subject"]
    assert "user-1742" not in json.dumps(record)
    cli("forget", "--subject", "user-1742")
    assert not cli("export").stdout


def test_a_reply_that_breaks_its_schema_reaches_the_client_and_fails_its_side(start_proxy, provider):
    provider.script = lambda request: ("Soon." if request["model"] == "old" else "{}", [])
    proxy = start_proxy(provider.url)
    assert ask(client_for("chat", proxy.url), "chat", "Hi", response_format={"type": "json_object"}) == "Soon."
    [record] = proxy.stop()[1]
    assert (record["primary"]["error"]["type"], record["candidates"][0]["error"]) == ("InvalidReply", None)
