"""The proxy's rate, and its count of the candidate's errors."""

from prometheus_client.parser import text_string_to_metric_families

from shadowlane.proxy.run_counts import MAX_ERROR_TYPES, RunCounts
from tests.promises import eventually


def metric(proxy, name):
    families = text_string_to_metric_families(proxy.http.get("/shadowlane/metrics").text)
    samples = [each for family in families for each in family.samples if each.name == f"shadowlane_{name}"]
    return {each.labels.get("type"): each.value for each in samples}


def test_a_proxy_at_rate_zero_follows_set_and_counts_its_candidates_errors(start_proxy, provider, cli):
    def ask(text):
        body = {"model": "old", "messages": [{"role": "user", "content": text}]}
        assert proxy.http.post("/v1/chat/completions", json=body).is_success

    provider.script = lambda request: (request["messages"][0]["content"] if request["model"] == "new" else "old", [])
    proxy = start_proxy(provider.url, rate=0)
    ask("unsampled")
    assert (metric(proxy, "sample_rate"), metric(proxy, "candidate_errors_total")) == ({None: 0}, {"other": 0})
    cli("set", "proxy", "--sample-rate", 1, "--new")
    eventually(lambda: metric(proxy, "sample_rate") == {None: 1}, 120)
    for text in ("fine", " ", " "):
        ask(text)
    eventually(lambda: metric(proxy, "candidate_runs_total") == {None: 3}, 120)
    assert metric(proxy, "candidate_errors_total") == {"EmptyReply": 2, "other": 0}
    ledger, _ = proxy.stop()
    assert (ledger.not_sampled, ledger.processed) == (1, 3)


def test_the_types_of_error_are_bounded_and_none_is_lost():
    counts = RunCounts(["new"])
    for status in [*range(100), 0]:
        counts.add("new", f"HTTP{status}")
    errors = counts.errors["new"]
    assert (len(errors), errors["HTTP0"], errors.total()) == (MAX_ERROR_TYPES + 1, 2, 101)
