"""A candidate's address and headers are kept between calls, and one caller's must never serve another."""

import shadowlane as sl
from tests.llm.clients import ask, client_for


def test_each_call_goes_with_its_own_key_and_with_the_candidates_present_one(make_shadow, provider, monkeypatch):
    client, keys = sl.instrument(client_for("chat", provider.url)), ["a", "b", "a"]
    monkeypatch.setenv("OWN_KEY", "first")
    models = [sl.Model("new"), sl.Model("own", api_key_env="OWN_KEY")]
    with make_shadow([sl.Candidate(each, name=each.name) for each in models]) as shadow:
        answer = shadow.wrap(lambda key: ask(client, "chat", "Hi", extra_headers={"Authorization": f"Bearer {key}"}))
        for number, key in enumerate(keys):
            monkeypatch.setenv("OWN_KEY", f"own-{number}")
            answer(key)
            shadow.flush()
    sent = [[each.headers["authorization"].split()[1] for each in provider.asked(model.name)] for model in models]
    assert sent == [keys, ["own-0", "own-1", "own-2"]]
