import json

import msgspec
import openai
import pytest

import shadowlane as sl
from shadowlane.record import MAX_ERROR_CHARS, Error
from tests.llm.clients import APIS, KEY, ask, client_for, create
from tests.llm.provider import SECRET_THOUGHT


@pytest.fixture
def client(provider):
    return sl.instrument(client_for("chat", provider.url, max_retries=0))


def refuse(provider, status, message):
    provider.intercept = lambda to, seen: to.whole(status, json.dumps({"error": {"message": message(seen)}}).encode())


def stored(store):
    assert store.records
    return msgspec.json.encode(store.records).decode()


@pytest.mark.parametrize(
    ("status", "quoted", "expected"),
    [
        (401, KEY[:14], Error("AuthenticationError")),
        (400, KEY, Error("BadRequestError", "Error code: 400 - Bad [key]")),
    ],
)
def test_a_key_in_what_either_side_raises_is_masked(make_shadow, store, provider, client, status, quoted, expected):
    refuse(provider, status, lambda _: f"Bad {quoted}")
    with make_shadow(lambda: ask(client, "chat", "Hi")) as shadow, pytest.raises(openai.APIError, match=quoted):
        shadow.wrap(lambda: ask(client, "chat", "Hi"))()
    assert [run.error for run in store.records[0].runs] == [expected] * 2
    assert KEY[:14] not in stored(store)


def test_a_key_is_masked_where_the_error_is_returned_or_cut_short(make_shadow, store, provider, client):
    refuse(provider, 400, lambda _: KEY)

    def answer(returns):
        try:
            return ask(client, "chat", "Hi")
        except openai.APIError as error:
            if returns:
                return {"problems": [error.body["message"]]}
            raise ValueError("." * (MAX_ERROR_CHARS - 14) + error.body["message"]) from None

    with make_shadow(concurrency=1) as shadow:
        wrapped = shadow.wrap(answer)
        assert wrapped(True) == {"problems": [KEY]}
        with pytest.raises(ValueError, match=KEY):
            wrapped(False)
    returned, raised = (record.primary for record in store.records)
    assert (returned.output, raised.error.message.lstrip(".")) == ({"problems": ["[key]"]}, "")


@pytest.mark.parametrize(
    "body", [{"api_key": "sk-body"}, {"messages": [{"role": "assistant", "content": "a", "reasoning": "sk-body"}]}]
)
def test_an_error_that_echoes_what_was_screened_out_loses_its_message(make_shadow, store, provider, client, body):
    refuse(provider, 400, lambda seen: seen.body.decode())
    with make_shadow(sl.Model("new")) as shadow, pytest.raises(openai.BadRequestError, match="sk-body"):
        shadow.wrap(lambda: ask(client, "chat", "Hi", extra_body=body))()
    assert store.records[0].primary.model_calls[0].error == Error("HTTP400")
    assert "sk-body" not in stored(store)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [False, True])
def test_reasoning_in_a_returned_reply_is_not_stored(make_shadow, store, provider, api, stream):
    client = sl.instrument(client_for(api, provider.url))

    def answer():
        return list(create(client, api, "Hi", stream=True)) if stream else create(client, api, "Hi")

    with make_shadow([sl.Candidate(sl.Model("new"), name="model"), sl.Candidate(answer, name="code")]) as shadow:
        assert SECRET_THOUGHT in repr(shadow.wrap(answer)())
    primary, model, code = store.records[0].runs
    assert ("from old" in str(primary.output), "from new" in str(model.output), code.output) == (1, 1, primary.output)
    assert SECRET_THOUGHT not in stored(store)


def test_only_a_models_reasoning_is_taken_from_the_input_and_output(make_shadow, store, provider, client):
    provider.script = lambda request: (f"<think>{SECRET_THOUGHT}</think>{request['model']}", [])
    said, own = {"type": "text", "text": "a"}, {"type": "reasoning", "reasoning": "<think>A page</think>"}
    history = [{"role": "assistant", "content": [{"type": "thinking", "thinking": SECRET_THOUGHT}, said]}]
    with make_shadow(sl.Model("new")) as shadow:
        shadow.wrap(lambda history, task: {"answer": ask(client, "chat", "Hi"), "task": task})(history, own)
    [record] = store.records
    assert record.input == {"history": [{"role": "assistant", "content": [said]}], "task": own}
    assert [run.output for run in record.runs] == [{"answer": "old", "task": own}, {"answer": "new"}]


def test_commentary_is_taken_from_an_output_that_the_sdk_glued_it_to(make_shadow, store, provider):
    def reply(to, seen):
        texts = {"commentary": f"Wait for {seen.json['model']}.", "final_answer": "Yes"}
        output = [
            {"type": "message", "phase": phase, "content": [{"type": "output_text", "text": text}]}
            for phase, text in texts.items()
        ]
        return to.whole(200, json.dumps({"output": output}).encode())

    provider.intercept, client = reply, sl.instrument(client_for("responses", provider.url))
    with make_shadow(sl.Model("new")) as shadow:
        answer = shadow.wrap(lambda: {"answer": client.responses.create(model="old", input="Hi").output_text})
        assert answer() == {"answer": "Wait for old.Yes"}
    assert [run.output for run in store.records[0].runs] == [{"answer": "Yes"}] * 2


@pytest.mark.parametrize("gap", ["</think>", "\n</think>\n\n"])
@pytest.mark.parametrize(("question", "is_answer"), [("Is it fine?", False), ("Put </think> after a verdict.", True)])
def test_the_request_tells_what_an_unknown_model_means_by_a_bare_closer(
    make_shadow, store, provider, client, gap, question, is_answer
):
    said = {"old": f"Approve.{gap}Done.", "new": f"Reject.{gap}Done.", "gpt-5": f"Refer.{gap}Done."}
    provider.script = lambda request: (said[request["model"]], [])
    with make_shadow([sl.Candidate(sl.Model(name), name=name) for name in ("new", "gpt-5")]) as shadow:
        shadow.wrap(lambda: {"role": "assistant", "content": ask(client, "chat", question)})()
    answers = [text if is_answer or name == "gpt-5" else "Done." for name, text in said.items()]
    assert [run.output["content"] for run in store.records[0].runs] == answers
    assert ("Approve" in stored(store), "Reject" in stored(store)) == (is_answer, is_answer)
