"""The page on sampling."""

from collections import Counter
from pathlib import Path

import httpx2
import pytest

from shadowlane.store.sql import SqlStore
from tests.capture.test_conversations import is_in
from tests.docs.pages import runs
from tests.promises import eventually


def subjects(experiment):
    with SqlStore("shadowlane.db") as sql:
        return Counter(record.subject for record in sql.records(experiment))


@pytest.mark.sandbox
@runs("docs/reference/sampling.md")
def test_sampling(page, provider, enforceable):
    names = page.python(reply=lambda chat_id, message: "old", new_reply=lambda chat_id, message: "new")
    with names["shadow"]:
        assert [names["reply"](7, message) for message in "ab"] == ["old"] * 2
    assert subjects("chat") == {"7": 2}
    assert "Sample rate: 0.2, set by " in page.sh("set")[1]

    page.swaps["--sample-rate 0.05"] = "--sample-rate 0.5"
    [proxy] = page.lines("proxy")
    chats = [f"chat-{n}x" for n in range(8)]
    wanted = [chat for chat in chats if is_in("proxy", chat, 0.5)]
    assert 1 < len(wanted) < len(chats)
    with page.serving(proxy, "--port", "0") as url, httpx2.Client(base_url=url, trust_env=False, timeout=60) as http:
        for chat in chats * 2:
            body = {"model": "old", "messages": [{"role": "user", "content": "Hi"}]}
            body |= {"user": "ann"} if chat == wanted[0] else {}
            assert http.post("/v1/chat/completions", json=body, headers={"X-Shadowlane-Conversation": chat}).is_success
        eventually(lambda: subjects("proxy").total() == 2 * len(wanted), 120)
    assert subjects("proxy") == dict.fromkeys(["ann", *wanted[1:]], 2)
    assert not [path for path in Path().glob("shadowlane.db*") if wanted[0].encode() in path.read_bytes()]
    assert not [seen for seen in provider.seen if "chat-" in str(seen.headers)]
