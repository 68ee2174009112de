"""The page on the sandbox, with a real PostgreSQL server as the replica."""

from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg
import pytest
import yaml

from tests.docs import shop
from tests.docs.pages import runs
from tests.docs.shop import ANSWER


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/sandbox.md")
def test_the_sandbox(page, provider, postgres_url, monkeypatch):
    with psycopg.connect(postgres_url) as database:
        database.execute("CREATE TABLE notes AS SELECT %s::text AS body", [ANSWER])
    monkeypatch.setenv("REPLICA_URL", postgres_url)
    page.swaps["replica.internal:5432"] = f"127.0.0.1:{urlsplit(postgres_url).port}"
    Path("prompts").mkdir()
    Path("prompts/answer.txt").write_text("Be brief.")
    page.save("python", holding="# retriever.py")

    shadow = page.python("replica.internal")["shadow"]
    shadow.wrap(shop.old_answer)("Refunds")
    [run] = shop.finished(shadow).candidates
    assert (run.output, run.effects.blocked) == ("Grüße from gpt-4o-mini", [])
    assert (run.contexts, provider.seen[0].json["instructions"]) == ([ANSWER], "Be brief.")

    [printed] = page.sh("doctor", [1])
    page.shows(printed)
    assert f'hosts=["{page.swaps["replica.internal:5432"]}"]' in printed

    names = page.python("session", generate=lambda messages, model: f"{model} read {len(messages)}")
    session = SimpleNamespace(history=[])
    with names["shadow"] as shadow:
        assert [names["reply"](session, each) for each in "ab"] == ["gpt-4o read 1", "gpt-4o read 3"]
        assert shadow.flush(150)
    said = sorted(record.candidates[0].output for record in shop.stored(experiment="chat"))
    assert said == ["gpt-4o-mini read 1", "gpt-4o-mini read 3"]

    account, policy = yaml.safe_load_all(page.take("yaml"))  # Parsed only: there is no cluster to apply it to.
    assert (account["kind"], account["automountServiceAccountToken"]) == ("ServiceAccount", False)
    assert (policy["spec"]["policyTypes"], "ingress" in policy["spec"]) == (["Ingress", "Egress"], False)
    assert {port["port"] for rule in policy["spec"]["egress"] for port in rule["ports"]} == {8000, 53}
