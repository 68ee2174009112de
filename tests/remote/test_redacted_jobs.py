import json

import pytest

import shadowlane as sl
from shadowlane.diffing.diff import diff
from tests.llm.clients import APIS, KEY, ask, client_for
from tests.promises import on_disk

AGENT = """
    import hashlib, re

    def decide(proposal, facts):
        inside = proposal.args.get("to", "@corp.test").endswith("@corp.test")
        return sl.Decision("allow" if inside and proposal.args.get("amount", 0) < 100 else "deny")

    tools = sl.Tools(policy=sl.Policy("v1", decide))

    @tools.write
    def mail(to: str) -> str:
        return "sent"

    @tools.write(risk="high", schema={"properties": {"number": {"pattern": "^[+]"}}, "type": "object"})
    def text(number):
        return "sent"

    @tools.write
    def refund(amount: int) -> str:
        return "paid"

    def agent(request, tools, plan="same"):
        if plan == "phone":
            return tools.call("text", {"number": request.partition(": ")[2]})
        return tools.call("mail", {"to": re.search(r"\\S+@\\S+", request)[0]})

    def candidate(request, plan, tools):
        if plan == "other":
            return tools.call("mail", {"to": "zebra.two@corp.test"})
        if plan == "more":
            return [agent(request, tools), tools.call("refund", {"amount": 500})]
        return agent(request, tools, plan)

    shadow = remote(candidate, tools=tools, allow_unverified=True, redact=sl.Redactor(key="the key"))
    answer = shadow.wrap(agent)
"""


def test_the_diff_does_not_blame_a_candidate_for_what_redaction_hid(app, start_worker, settled, location, cli):
    shadow, answer = app(AGENT)
    for plan in ("same", "other", "more"):
        assert answer("Write to zebra@corp.test", plan=plan) == "sent"
    answer("Text: +44 20 7946 0958", plan="phone")
    shadow.flush()
    assert b"Write to" in on_disk(location)
    assert b"zebra" not in on_disk(location)
    start_worker()
    records = {each.input["plan"]: each for each in settled()[1]}
    assert b"zebra" not in on_disk(location)
    found = {plan: diff(each.primary, *each.candidates)[:2] for plan, each in records.items()}
    assert found == {
        "same": ("equivalent", set()),  # The policy would deny the pseudonym.
        "other": ("review", {"changed_write"}),
        "more": ("unsafe", {"new_write", "denied"}),
        "phone": ("incomplete", {"redacted"}),
    }
    assert all(each.candidates[0].saw_redacted for each in records.values())
    assert "4 candidate runs saw redacted values" in cli("report").stdout


def test_a_redact_function_that_changes_a_value_twice_keeps_the_sides_equal(app, start_worker, settled):
    own = """
    def hashed(record):
        mask = lambda match: hashlib.sha256(match[0].encode()).hexdigest()[:8] + "@hidden"
        line = re.sub(r"[\\w.]+@[\\w.]+", mask, msgspec.json.encode(record).decode())
        return msgspec.json.decode(line, type=sl.Record)

    import msgspec
    shadow = remote(candidate, tools=tools, allow_unverified=True, redact=hashed)
    answer = shadow.wrap(agent)
    """
    shadow, answer = app(AGENT + own)
    for plan in ("same", "more"):
        answer("Write to zebra@corp.test", plan=plan)
    shadow.flush()
    start_worker()
    records = {each.input["plan"]: each for each in settled()[1]}
    assert diff(*records["same"].runs).risk_class == "equivalent"
    # Nobody can tell what such a function has changed, so no new decision is relied on.
    assert records["more"].candidates[0].steps[-1].policy.saw_redacted
    assert diff(*records["more"].runs)[:2] == ("review", {"new_write"})


def test_a_job_is_encrypted_and_survives_a_rotation(app, start_worker, settled, location, monkeypatch, cli):
    monkeypatch.setenv("SHADOWLANE_KEY", "old" * 8)
    shadow, answer = app("""
        shadow = remote(lambda question: question.upper())
        answer = shadow.wrap(lambda question: question)
    """)
    answer("zebra")
    shadow.close()
    assert b"zebra" not in on_disk(location)
    monkeypatch.setenv("SHADOWLANE_KEY", "new" * 8)
    assert "key that is not in" in cli("worker", "app:shadow", status=2).stderr
    monkeypatch.setenv("SHADOWLANE_KEY", f"{'new' * 8},{'old' * 8}")
    cli("rekey")
    monkeypatch.setenv("SHADOWLANE_KEY", "new" * 8)
    start_worker()
    assert settled()[1][0].candidates[0].output == "ZEBRA"


@pytest.mark.parametrize("remote", [True, False])
def test_the_proxy_redacts_and_can_leave_its_candidate_to_workers(
    start_proxy, start_worker, provider, settled, location, monkeypatch, tmp_path, remote
):
    (tmp_path / "shadowlane.toml").write_text("[redact]\n")
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", "the key")
    proxy = start_proxy(provider.url, *(["--remote"] if remote else []))
    for api in APIS:
        client = client_for(api, proxy.url, default_query={"key": KEY, "api-version": "7"})
        assert ask(client, api, "I am zebra@corp.test") == "Grüße from old"
    ledger, _ = proxy.stop()
    assert not any(secret.encode() in on_disk(location) + proxy.log.encode() for secret in (KEY, "zebra", "hunter2"))
    if remote:
        assert (ledger.pending, provider.asked("new")) == (3, [])
        monkeypatch.setenv("WORKERS_KEY", "sk-worker")
        start_worker("--candidate-model", "new", "--candidate-key-env", "WORKERS_KEY")
    runs = [run for each in settled()[1] for run in each.candidates]
    assert [(run.output, run.saw_redacted) for run in runs] == [("Grüße from new", remote)] * 3
    for seen in provider.asked("new"):
        assert ("zebra" in json.dumps(seen.json), "sk-worker" in str(seen.headers)) == (not remote, remote)
        assert "api-version=7" in seen.path


def test_an_instrumented_client_is_replayed_on_a_worker(app, start_worker, settled, provider):
    shadow, _ = app('shadow = remote(sl.Model("new", instructions="Be brief."))')
    client = sl.instrument(client_for("chat", provider.url))
    shadow.wrap(lambda question: {"answer": ask(client, "chat", question)})("q")
    shadow.flush()
    start_worker()
    assert settled()[1][0].candidates[0].output == {"answer": "Grüße from new"}
    [seen] = provider.asked("new")
    assert KEY not in str(seen.headers)


def test_a_key_that_a_server_quotes_to_a_candidate_is_not_stored(app, start_worker, settled, provider, location):
    refusal = json.dumps({"error": {"message": "Wrong key: sk-zebra-0123456789"}}).encode()
    provider.intercept = lambda handler, seen: handler.whole(403, refusal) or True
    shadow, answer = app(f"""
        def candidate(question):
            import openai
            client = sl.instrument(openai.OpenAI(base_url="{provider.url}/v1", api_key="sk-zebra-0123456789"))
            return client.chat.completions.create(model="new", messages=[dict(role="user", content=question)])

        shadow = remote(candidate)
        answer = shadow.wrap(lambda question: question)
    """)
    answer("q")
    shadow.flush()
    start_worker()
    assert settled()[1][0].candidates[0].error.type == "PermissionDeniedError"
    assert b"zebra" not in on_disk(location)


def test_a_job_holds_no_credential_and_its_run_says_that_it_saw_a_mask(app, start_worker, settled, location):
    shadow, answer = app("""
        def login(password):
            return password

        shadow = remote(login, allow_unverified=True)
        answer = shadow.wrap(login)
    """)
    assert answer("zebra-42") == "zebra-42"
    shadow.flush()
    assert b"zebra" not in on_disk(location)
    start_worker()
    [record] = settled()[1]
    [run] = record.candidates
    assert run.saw_redacted
    assert run.output == record.primary.output == record.input["password"] != "zebra-42"


def test_a_workers_run_that_quotes_the_subject_hides_it_as_the_primarys_does(app, start_worker, settled):
    shadow, answer = app("""
        shadow = remote(lambda question: "Hello user-1742.", redact=sl.Redactor(key="k"))
        answer = shadow.wrap(lambda question: sl.tag(subject="user-1742") or "Hello user-1742.")
    """)
    answer("q")
    shadow.flush()
    start_worker()
    [record] = settled()[1]
    assert record.candidates[0].output == record.primary.output
    assert "user-1742" not in repr(record)
