"""A model candidate on a worker."""

import json

import pytest

import shadowlane as sl
from tests.llm.clients import APIS, ask, client_for
from tests.llm.test_same_question import SECRET_THOUGHT, tool_loop
from tests.promises import eventually, on_disk


def test_a_worker_translates_and_sets_parameters(start_proxy, start_worker, settled, provider):
    flags = ["--candidate-api", "anthropic", "--candidate-param", "top_k=5"]
    proxy = start_proxy(provider.url, "--remote", *flags)
    ask(client_for("chat", proxy.url), "chat", "Hi")
    proxy.stop()
    start_worker("--candidate-model", "new", *flags)
    assert settled()[1][0].candidates[0].output == "Grüße from new"
    [seen] = provider.asked("new")
    assert (seen.path, seen.json["top_k"]) == ("/v1/messages", 5)


@pytest.mark.parametrize("api", APIS)
def test_a_job_holds_no_reasoning_so_a_tool_loop_is_excluded(app, start_worker, settled, provider, location, api):
    shadow, _ = app('shadow = remote(sl.Model("new"))')
    client = sl.instrument(client_for(api, provider.url))
    provider.script = lambda request: ("Looking.", [("look", {})])
    shadow.wrap(lambda: tool_loop(client, api))()
    shadow.flush()
    assert SECRET_THOUGHT.encode() not in on_disk(location)
    start_worker()
    ledger, records = settled()
    assert (ledger.excluded, records, provider.asked("new")) == ({"needs_reasoning": 1}, [], [])


def test_a_workers_wrong_set_up_is_in_its_log_and_in_status_until_another_starts(
    app, start_worker, settled, provider, cli
):
    shadow, _ = app('shadow = remote(sl.Model("new"))')
    refusal = json.dumps({"error": {"message": "No key was given."}}).encode()
    provider.intercept = lambda to, seen: seen.json["model"] == "new" and to.whole(401, refusal)
    client = sl.instrument(client_for("chat", provider.url))
    list(map(shadow.wrap(lambda _: ask(client, "chat", "Hi")), range(6)))
    shadow.flush()
    worker = start_worker()
    ledger, records = settled()
    assert (ledger.excluded, records) == ({"wrong_set_up": 6}, [])

    def shown():
        return "No key was given." in " ".join(cli("status").stdout.split())

    eventually(shown)
    assert "No key was given." in worker.log()
    worker.terminate()
    worker.wait(30)
    start_worker()
    eventually(lambda: not shown())
