import json
from contextvars import Context

from hypothesis import given
from hypothesis import strategies as st

from shadowlane.llm.cost import settle
from shadowlane.llm.http_call import HttpCall
from shadowlane.llm.reported import ReportedCall
from shadowlane.recording.recorder import Recorder, Spent, current
from tests.llm.provider import chat


def on_the_wire(model, tokens):
    http_call = HttpCall("chat", "http://127.0.0.1/v1", [], json.dumps({"model": model, "messages": []}).encode())
    http_call.answered(200, "application/json")
    body, _ = chat(model, "Hi", [])
    http_call.receive(json.dumps(body | {"usage": {"prompt_tokens": tokens, "completion_tokens": tokens}}).encode())
    return http_call


# The name that the framework knows, and whether the client is instrumented. On the wire the model is "m".
KINDS = [("m", True), ("alias", True), (None, True), ("other", False), (None, False)]


@given(st.lists(st.sampled_from(KINDS), max_size=5), st.data())
def test_overlapping_calls_are_each_counted_once_in_whatever_order_they_end(kinds, data):
    recorder = Recorder()

    def run():
        current.set(recorder)
        recorder.attached(HttpCall).append(on_the_wire("m", 1000))
        calls = [ReportedCall(name) for name, _ in kinds]
        recorder.attached(HttpCall).extend(on_the_wire("m", 2**at) for at, (_, seen) in enumerate(kinds) if seen)
        for at in data.draw(st.permutations(range(len(kinds)))):
            calls[at].finish(Spent("m", 2**at, 2**at))

    Context().run(run)
    settle(recorder, {})
    assert sorted(call.input_tokens for call in recorder.calls) == [2**at for at in range(len(kinds))] + [1000]
