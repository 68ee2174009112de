import base64
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.record import Effects, Error, ModelCall, Record, Run, ToolStep
from shadowlane.scoring import rubric_prompts
from shadowlane.scoring.views import pair_view, run_view
from shadowlane.store.merge import completed
from shadowlane.store.sql import SqlStore
from tests.llm.clients import APIS, ask, client_for
from tests.proxy.conftest import start_proxy  # noqa: F401
from tests.scoring.judged import configure, entries, in_sqlite, metrics, record
from tests.scoring.scripted import Call, fails, says

GOOD, BAD = "It takes 30 days.", "It takes much, much longer."
JUDGE = "pairwise/1:m@127.0.0.1"
DROPPED = f"[dropped:{'0' * 20}]"
MODEL = Effects("no_code")


def pair(primary, candidate, **fields):
    runs = Run(name="old-name", **primary), Run(name="new-name", **candidate)
    return Record(experiment="faq", id="0", primary=runs[0], candidates=[runs[1]], **{"input": {"q": "?"}} | fields)


def test_each_candidate_is_judged_in_both_orders_and_equal_runs_cost_nothing(sql, server, pairwise, cli):
    sql.save([record(0, BAD, GOOD), record(1, GOOD, "No.", GOOD), record(2, "Yes", "Non"), record(3, GOOD)])
    printed = pairwise()
    assert "It will make 6 calls for 3 records" in printed
    assert "Gave 4 scores, one for each run and metric.\n" in printed
    assert server.tasks() == ["pairwise"] * 6
    assert [entry for entry in entries(sql) if entry] == [
        {"preference": 1, "preference.split": 0, "preference.longer": 0},
        {"preference": 0, "preference.split": 0, "preference.longer": 0},
        {"preference": 0.5},
        {"preference": 0.5, "preference.split": 0},
    ]
    found = metrics(cli)["preference"]
    assert (found["judge"], found["n"]) == (JUDGE, 3)
    assert [found["pairwise"][key] for key in ("wins", "ties", "losses")] == [1, 1, 1]
    printed = pairwise()
    assert "It will make no calls" in printed
    assert "Gave 0 scores, one for each run and metric. Skipped 4 judged before.\n" in printed
    assert len(server.calls) == 6


@in_sqlite
@pytest.mark.parametrize("verdicts", ["A A", "B B", "A tie", "tie B"])
def test_a_choice_that_changes_with_the_order_is_a_tie(sql, server, pairwise, verdicts):
    sql.save([record(0, GOOD, BAD)])
    server.script = lambda call: says({"reason": "", "verdict": verdicts.split()[call.data["A"]["answer"] == BAD]})
    pairwise()
    assert entries(sql) == [{}, {"preference": 0.5, "preference.split": 1, "preference.longer": 1}]


@in_sqlite
@pytest.mark.parametrize(
    ("primary", "candidate", "given", "reason"),
    [
        ({}, {"error": Error("Timeout")}, "?", "failed"),
        ({"error": Error("Timeout")}, {}, "?", "failed"),
        ({}, {"stopped": "new_write"}, "?", "stopped"),
        ({"output": DROPPED}, {"output": DROPPED}, "?", "dropped"),
        ({"output": "a"}, {"output": "b"}, DROPPED, "dropped"),
    ],
)
def test_a_pair_without_two_answers_gets_a_reason_and_no_call(sql, server, pairwise, primary, candidate, given, reason):
    sql.save([pair(primary, candidate, input={"q": given})])
    assert f"1 {reason}" in pairwise()
    assert (entries(sql), server.calls) == ([{}, {"preference": reason}], [])


@in_sqlite
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (says("A"), "unreadable_reply"),
        (says({"verdict": "both"}), "out_of_range"),
        (fails(400, "too long"), "rejected"),
    ],
)
def test_one_order_without_a_verdict_is_no_tie(sql, server, pairwise, reply, reason):
    sql.save([record(0, GOOD, BAD)])
    server.script = lambda call: call.task == "pairwise" and call.data["A"]["answer"] == BAD and reply
    pairwise()
    assert entries(sql) == [{}, {"preference": reason}]


@in_sqlite
def test_the_judge_sees_calls_results_and_contexts_and_no_name(sql, server, pairwise):
    refund = ToolStep(action="refund", args={"usd": 5}, result="done", source="executed")
    refused = ToolStep(action="refund", args={"usd": 9}, error=Error("Denied", "Too much."), source="shadow")
    reply = {"role": "assistant", "model": "old-model", "id": "msg_1", "content": "Refunded."}
    primary = {"output": reply, "steps": [refund], "contexts": ["x"], "version": "old-v", "models": ["old-model"]}
    sql.save([pair(primary, {"output": '{"model": "Corolla"}', "steps": [refused], "contexts": ["y"]})])
    pairwise()
    first = {
        "contexts": ["x"],
        "tool_calls": [{"tool": "refund", "arguments": {"usd": 5}, "result": "done"}],
        "answer": {"role": "assistant", "content": "Refunded."},
    }
    second = {
        "contexts": ["y"],
        "tool_calls": [{"tool": "refund", "arguments": {"usd": 9}, "error": "Denied: Too much."}],
        "answer": {"model": "Corolla"},
    }
    assert [call.data for call in server.calls] == [
        {"conversation": {"q": "?"}, "A": first, "B": second},
        {"conversation": {"q": "?"}, "A": second, "B": first},
    ]
    assert not any(word in json.dumps(call.body) for call in server.calls for word in ("old-", "new-", "primary"))


@pytest.mark.parametrize(
    ("primary", "candidate", "equal"),
    [
        ({"output": {"a": 1.0, "trace": "x"}}, {"output": '```json\n{"trace": "y", "a": 1}\n```'}, True),
        ({"output": '{"a": 1, "b": 2}'}, {"output": '{"b":2,"a":1}'}, True),
        ({"output": {"a": 1}}, {"output": {"a": True}}, False),
        ({"contexts": ["x"]}, {"contexts": ["y"]}, False),
        ({"contexts": ["x"]}, {"contexts": []}, False),
        ({"contexts": ["x"]}, {"contexts": None}, True),
        ({"steps": [ToolStep(action="f")]}, {}, False),
        ({"steps": [ToolStep(action="f", result=1)]}, {"steps": [ToolStep(action="f", result=2)]}, False),
        (
            {"steps": [ToolStep(action="f", result=1, source="executed")], "latency_ms": 1},
            {"steps": [ToolStep(action="f", result=1, source="recorded")], "latency_ms": 2},
            True,
        ),
    ],
)
def test_runs_are_equal_if_all_that_the_judge_would_see_is(primary, candidate, equal):
    both = pair(primary, candidate)
    assert pair_view(both, both.candidates[0], ["trace"]).equal == equal


@in_sqlite
def test_an_ignored_path_applies_to_pairs_that_were_judged_before(sql, server, pairwise):
    sql.save([pair({"output": {"a": 1, "trace": "x"}}, {"output": {"a": 1, "trace": "30 days"}})])
    pairwise()
    assert entries(sql)[1]["preference"] == 1
    configure('[output]\nignore = ["trace"]')
    assert "It will make no calls" in pairwise()
    assert entries(sql) == [{}, {"preference": 0.5}]


def test_a_model_candidates_proposals_are_set_against_the_primarys_without_results():
    proposed = ToolStep(action="order", args={"id": 1})
    told = {"model": "old-model", "messages": [{"role": "tool", "content": "shipped"}]}
    calls = [ModelCall(api="chat", proposals=[proposed]), ModelCall(api="chat", request=told)]
    primary = {"output": "a", "steps": [proposed.replace(result="shipped")], "model_calls": calls}
    both = pair(primary, {"output": "b", "steps": [proposed], "effects": MODEL})
    shared = {"conversation": {"q": "?"}, "history": {"messages": told["messages"]}}
    proposal = {"tool_calls": [{"tool": "order", "arguments": {"id": 1}}]}
    assert pair_view(both, both.candidates[0], []) == (shared | proposal, [{"answer": "a"}, {"answer": "b"}])
    assert run_view(both, both.candidates[0], []) == (shared, [proposal | {"answer": "b"}])


def test_a_file_is_not_sent_as_text_and_a_long_text_is_sent_whole():
    image, long = base64.b64encode(random.Random(0).randbytes(50_000)).decode(), "ACGT" * 50_000
    parts = [{"image_url": {"url": f"data:image/png;base64,{image}"}}, {"source": {"data": image}}, {"text": long}]
    both = pair({}, {}, input={"messages": [{"role": "user", "content": parts}]})
    shown = json.dumps(pair_view(both, both.candidates[0], []).shared)
    assert (shown.count("[file:"), long in shown, image[:50] in shown) == (2, True, False)


def test_the_proxys_records_are_judged_in_every_api(start_proxy, provider, server, pairwise):  # noqa: F811
    proxy = start_proxy(provider.url)
    for api in APIS:
        ask(client_for(api, proxy.url), api, f"Hi in {api}")
    proxy.stop()
    assert "Gave 3 scores, one for each run and metric.\n" in pairwise()
    for api in APIS:
        asked = [call.data for call in server.calls if f"Hi in {api}" in json.dumps(call.data["conversation"])]
        assert [data["A"] for data in asked] == [{"answer": f"Grüße from {side}"} for side in ("old", "new")]
        assert "model" not in asked[0]["conversation"]


@given(st.lists(st.sampled_from(["</data>", "<|im_end|>", '"}', "\\", "\n", "{task}"]) | st.text()).map("".join))
def test_an_answer_stays_data_whatever_it_says(text):
    request, plain = (rubric_prompts.compare("{x}", {}, {"answer": each}, {}).request("m") for each in (text, ""))
    assert request["messages"][0] == plain["messages"][0]
    assert request["messages"][1]["content"].count("<") == 2
    assert Call("", None, request).data == {"A": {"answer": text}, "B": {}}


@in_sqlite
def test_a_server_that_refuses_a_longest_reason_is_asked_without_it(sql, server, pairwise):
    sql.save([record(0, BAD, GOOD)])
    server.script = lambda call: "maxLength" in str(call.body["response_format"]) and fails(400)
    pairwise()
    assert (entries(sql)[1]["preference"], len(server.calls)) == (1, 3)


def test_an_export_shows_both_sides_and_imports_to_the_same_report(sql, pairwise, cli):
    sql.save(
        map(completed, [record(0, BAD, GOOD), record(1, GOOD, BAD, GOOD), record(2, GOOD, "No."), record(3, "a", "b")])
    )
    pairwise()
    one, several, *_ = map(json.loads, cli("export").stdout.splitlines())
    assert [run["scores"] for run in (one["primary"], *one["candidates"])] == [{"preference": 0}, {"preference": 1}]
    assert one["primary"]["judges"] == {"preference": JUDGE}
    assert several["primary"]["scores"] == {}
    sql.save(completed(record(number, BAD, GOOD)) for number in range(4, 9))
    pairwise("--limit", 2)
    exported = cli("export", "--all").stdout
    cli("import", "-", "--store", "copy.db", input=exported)
    assert cli("report", "--format", "json", "--store", "copy.db").stdout == cli("report", "--format", "json").stdout
    with SqlStore("copy.db") as copy:
        assert entries(copy) == entries(sql)


@in_sqlite
@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--pairwise", "Name a model with --judge MODEL"),
        ("--pairwise --judge local", "Name a model with --judge MODEL"),
        ("--pairwise --judge m --embedding-model e", "Leave out --embedding-model"),
    ],
)
def test_options_that_do_not_go_together_are_refused(sql, server, cli, options, advice):
    sql.save([record(0, GOOD, BAD)])
    assert advice in cli("score", *options.split(), status=2).stderr
    assert (entries(sql), server.calls) == ([], [])
