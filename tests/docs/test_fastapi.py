"""The recipe for FastAPI, under uvicorn and with the default sandbox."""

import json
import socket
import sys
import threading
from importlib import import_module
from pathlib import Path

import httpx2
import pytest
import uvicorn

import shadowlane as sl
from tests.docs import shop
from tests.docs.pages import runs
from tests.promises import eventually, on_disk

DEPENDENCIES = """
from fastapi import Header

chats = {}

class Session:
    async def history(self, user, chat_id):
        return chats.get(chat_id, [])

    async def search(self, user, question):
        return ["Refunds take five days."]

    async def save(self, user, chat_id, messages):
        chats[chat_id] = messages

def get_db():
    yield Session()

def current_user(authorization: str = Header()):
    return {"login": authorization}
"""


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/fastapi.md")
def test_a_streaming_chat_with_dependencies(page, provider, cli, request, caplog):
    request.addfinalizer(lambda: [sys.modules.pop(name, None) for name in ("answers", "dependencies", "main")])
    said = {"gpt-4o": "Refunds take five days.", "gpt-4o-mini": "Parcels arrive tomorrow."}
    provider.script = lambda asked: (said[asked["model"]], [])
    Path("dependencies.py").write_text(DEPENDENCIES)
    page.save("python"), page.save("python")
    main = import_module("main")
    server = uvicorn.Server(uvicorn.Config(main.app, log_config=None, loop="asyncio", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            eventually(lambda: server.started)
            for question in ("How long do refunds take?", "Really?"):
                url = f"http://127.0.0.1:{listener.getsockname()[1]}/chats/c1"
                sent = httpx2.post(url, json={"question": question}, headers={"authorization": "swordfish"}, timeout=60)
                *events, last = [each.removeprefix("data: ") for each in sent.text.strip().split("\n\n")]
                assert ("".join(map(json.loads, events)), last) == (said["gpt-4o"], "[DONE]")
            assert main.shadow.flush(120)
        finally:
            server.should_exit = True
            thread.join()
    assert not [each.message for each in caplog.records if each.name == "shadowlane"]
    records = shop.stored()
    assert sorted(len(each.input["messages"]) for each in records) == [1, 3]
    assert [[run.output for run in each.runs] for each in records] == [list(said.values())] * 2
    assert {each.subject for each in records} == {"c1"}
    assert len(sys.modules["dependencies"].chats["c1"]) == 4
    assert b"swordfish" not in on_disk(str(Path("shadowlane.db").absolute()))
    cli("score")
    [comparison] = sl.compare("shadowlane.db").comparisons
    assert comparison.evidence == {"enforced": 2}
    assert (comparison.metrics["faithfulness"].primary, comparison.metrics["faithfulness"].candidate) == (1, 0)
