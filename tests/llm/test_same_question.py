"""What a model candidate is asked, through the real SDKs."""

import json

import msgspec
import pytest

import shadowlane as sl
from shadowlane.cli.model_options import _param
from tests.llm.clients import APIS, ask, client_for, create
from tests.llm.provider import PATHS, SECRET_THOUGHT

USER = {"role": "user", "content": "Hi"}
ZERO_RETENTION = {"zdr": True, "data_collection": "deny"}
SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}


@pytest.fixture
def mirror(make_shadow, provider):
    """Makes one call with these fields, and gives the ledger."""

    def mirror(candidate, api="chat", headers=None, **fields):
        client = sl.instrument(client_for(api, provider.url, default_headers=headers))
        with make_shadow(candidate) as shadow:
            shadow.wrap(lambda: ask(client, api, "Hi", extra_body=fields))()
        return shadow.counts()

    return mirror


def removed(store):
    return store.records[0].candidates[0].model_calls[0].removed


def control(name="old", **options):
    return sl.Candidate(sl.Model(name, **options), name="control", control=True)


@pytest.mark.parametrize(("source", "target"), [(one, other) for one in APIS for other in APIS if one != other])
def test_a_tool_call_comes_back_from_another_api_under_the_primarys_name(make_shadow, store, provider, source, target):
    name = "orders.look-up"
    tool = {
        "chat": {"type": "function", "function": {"name": name, "parameters": SCHEMA}},
        "responses": {"type": "function", "name": name, "parameters": SCHEMA, "strict": False},
        "anthropic": {"name": name, "input_schema": SCHEMA},
    }[source]
    provider.script = lambda sent: ("Looking.", [((own := sent["tools"][0]).get("function", own)["name"], {"id": "7"})])
    client = sl.instrument(client_for(source, provider.url))
    with make_shadow(sl.Model("new", api=target)) as shadow:
        shadow.wrap(lambda: ask(client, source, "Hi", tools=[tool]))()
    [asked], [run] = provider.asked("new"), store.records[0].candidates
    assert (asked.path, name.encode() in asked.body, run.model_calls[0].api) == (PATHS[target], False, target)
    assert [(step.action, step.args) for step in run.steps] == [(name, {"id": "7"})]
    assert sl.compare(store).comparisons[0].decisions.equivalent == 1


def test_what_a_translation_loses_is_named_in_the_run_and_in_the_report(mirror, store):
    mirror(sl.Model("new", api="anthropic"), seed=1, frequency_penalty=0.5)
    report = sl.compare(store)
    assert removed(store) == ["frequency_penalty", "seed"]
    assert report.comparisons[0].removed == {"frequency_penalty": 1, "seed": 1}
    assert "frequency_penalty in 1 run, seed in 1 run" in next(
        each.text for each in report.warnings if each.code == "altered_runs"
    )


def test_a_request_whose_meaning_cannot_be_kept_is_excluded_until_the_field_is_removed(mirror, store, provider, caplog):
    counts = mirror(sl.Model("new", api="anthropic"), guided_regex="a+")
    assert (counts.excluded, counts.enqueued, provider.asked("new")) == ({"untranslatable: guided_regex": 1}, 0, [])
    assert "guided_regex" in caplog.text
    assert mirror(sl.Model("new", api="anthropic", params={"guided_regex": None}), guided_regex="a+").processed == 1
    assert removed(store) == ["guided_regex"]


def test_an_answer_is_cut_at_a_stop_sequence_that_its_api_cannot_take(mirror, store, provider):
    provider.script = lambda request: (
        "Yes.\nObservation: END",
        [],
        "max_output_tokens" if "input" in request else None,
    )
    mirror(sl.Model("new", api="responses"), stop=["END", "\nObservation:"])
    [run] = store.records[0].candidates
    assert (run.output, run.error, removed(store)) == ("Yes.", None, ["stop"])


SETTINGS = {"provider": ZERO_RETENTION, "reasoning": {"effort": "low"}, "top_a": 0.1, "service_tier": "flex"}


def test_its_own_server_gets_the_settings_and_another_does_not(mirror, store, provider, make_provider):
    other = make_provider()
    elsewhere = sl.Candidate(sl.Model("far", base_url=other.url), name="far")
    mirror([elsewhere, sl.Model("new")], **SETTINGS)
    plain = {"messages": [USER], "store": False}
    assert provider.asked("new")[0].json == plain | SETTINGS | {"model": "new"}
    assert other.seen[0].json == plain | {"model": "far"}
    assert [run.model_calls[0].removed for run in store.records[0].candidates] == [sorted(SETTINGS), []]


@pytest.mark.parametrize("api", ["responses", "anthropic"])
def test_a_data_policy_goes_along_into_another_api_of_the_same_gateway(mirror, store, provider, api):
    mirror(sl.Model("new", api=api), provider=ZERO_RETENTION, top_a=0.1)
    assert (provider.asked("new")[0].json["provider"], removed(store)) == (ZERO_RETENTION, ["top_a"])


@pytest.mark.parametrize("fields", [{"novel": 0}, {"messages": [USER | {"novel": 0}]}])
def test_an_unknown_field_excludes_the_request_at_its_own_server_by_name(mirror, store, provider, caplog, fields):
    counts = mirror(sl.Model("new"), **fields)
    assert (counts.excluded, counts.enqueued, provider.asked("new")) == ({"unknown_field: novel": 1}, 0, [])
    assert "novel" in caplog.text
    mirror(sl.Model("new", params={"novel": None}), **fields)
    assert (b"novel" in provider.asked("new")[0].body, removed(store)) == (False, ["novel"])


@pytest.mark.parametrize(("value", "sent"), [(5, 5), (..., "the primary's")])
def test_an_unknown_field_can_be_set_or_passed_on_and_is_never_stored(mirror, store, provider, value, sent):
    mirror(sl.Model("new", params={"novel": value}), novel="the primary's")
    assert (provider.asked("new")[0].json["novel"], removed(store)) == (sent, [])
    assert b"the primary's" not in msgspec.json.encode(store.records)


def test_a_field_that_is_named_like_a_sentence_stays_out_of_the_ledger(mirror):
    assert mirror(sl.Model("new"), **{"ann@example.com": 1}).excluded == {"unknown_field": 1}


def test_one_candidates_exclusion_costs_the_others_nothing(mirror, store, make_provider):
    counts = mirror([sl.Model("new"), sl.Candidate(sl.Model("far", base_url=make_provider().url), name="far")], novel=1)
    assert (counts.processed, counts.lost_runs, removed(store)) == (1, {"unknown_field: novel": 1}, ["novel"])


def tool_loop(client, api):
    """Two calls. The second holds the model's reply to the first as the SDK gave it, with its reasoning."""
    said = create(client, api, "Hi")
    if api == "chat":
        history = [said.choices[0].message, {"role": "tool", "tool_call_id": "c0", "content": "30"}]
    elif api == "responses":
        history = [*said.output, {"type": "function_call_output", "call_id": "c0", "output": "30"}]
    else:
        result = {"type": "tool_result", "tool_use_id": "c0", "content": "30"}
        history = [{"role": "assistant", "content": said.content}, {"role": "user", "content": [result]}]
    return ask(client, api, "", **{"input" if api == "responses" else "messages": [USER, *history]})


@pytest.mark.parametrize("api", APIS)
def test_reasoning_goes_back_to_its_own_server_alone_and_a_control_asks_exactly_the_same(
    make_shadow, store, provider, make_provider, api
):
    other, client = make_provider(), sl.instrument(client_for(api, provider.url))
    provider.script = lambda request: ("Looking.", [("look", {})])
    with make_shadow([sl.Model("new"), control(), sl.Candidate(sl.Model("far", base_url=other.url), name="far")]) as s:
        s.wrap(lambda: tool_loop(client, api))()
    asked = [{name: each.json[name] for name in each.json.keys() - {"store"}} for each in provider.seen]
    assert asked[4:] == asked[:2] == [each | {"model": "old"} for each in asked[2:4]]
    assert [SECRET_THOUGHT in json.dumps(each) for each in (asked[1], other.seen[1].json)] == [True, False]
    assert [run.model_calls[1].removed for run in store.records[0].candidates] == [[], [], ["reasoning"]]
    assert SECRET_THOUGHT.encode() not in msgspec.json.encode(store.records)


def test_outside_a_tool_loop_only_a_control_is_given_the_primarys_reasoning(mirror, provider):
    earlier = {"role": "assistant", "content": "Hello", "reasoning_content": SECRET_THOUGHT}
    mirror([sl.Model("new"), control()], messages=[USER, earlier, USER])
    assert [SECRET_THOUGHT.encode() in each.body for each in provider.seen] == [True, False, True]


def test_a_server_that_wants_reasoning_which_it_cannot_be_given_does_not_fail_its_model(
    make_shadow, provider, make_provider
):
    other, client = make_provider(), sl.instrument(client_for("chat", provider.url))
    wanted = b'[{"error": {"message": "Function call is missing a thought_signature in functionCall parts."}}]'
    other.intercept = lambda to, seen: len(seen.json["messages"]) > 1 and to.whole(400, wanted)
    provider.script = lambda request: ("Looking.", [("look", {})])
    with make_shadow(sl.Model("new", base_url=other.url)) as shadow:
        shadow.wrap(lambda: tool_loop(client, "chat"))()
    assert shadow.counts().excluded == {"needs_reasoning": 1}


def test_a_control_that_would_lack_something_is_not_asked(mirror, make_provider):
    other = make_provider()
    assert (mirror(control(base_url=other.url), **SETTINGS).excluded, other.seen) == ({"cannot_repeat": 1}, [])


@pytest.mark.parametrize(
    ("given", "params", "sent"),
    [
        ({"temperature": 0}, {"temperature": None, "reasoning_effort": "low"}, {"reasoning_effort": "low"}),
        ({"max_tokens": 99}, {"max_completion_tokens": 500}, {"max_completion_tokens": 500}),
        ({"provider": ZERO_RETENTION}, {"provider": {"only": ["a"]}}, {"provider": ZERO_RETENTION | {"only": ["a"]}}),
        ({"provider": ZERO_RETENTION}, {"provider": {"zdr": None}}, {"provider": {"data_collection": "deny"}}),
        ({"provider": ZERO_RETENTION}, {"provider": None}, {}),
        ({"thinking": {"type": "enabled", "a": 1}}, {"thinking": {"type": "off"}}, {"thinking": {"type": "off"}}),
    ],
)
def test_params_set_and_remove_fields(mirror, provider, given, params, sent):
    mirror(sl.Model("new", params=params), **given)
    assert provider.asked("new")[0].json == {"model": "new", "messages": [USER], "store": False} | sent


def test_params_are_part_of_the_version_whatever_their_order_and_are_copied():
    given = {"a": 1, "b": {"c": None, "d": 2}}
    variants = [None, {}, given, {"b": {"d": 2, "c": None}, "a": 1}, {"a": 2}, {"a": None}, {"a": ...}]
    models = [sl.Model("m", params=each) for each in variants]
    given["b"]["d"] = 3
    none, empty, one, same, *others = (sl.Candidate(each).version for each in models)
    assert (none, empty, one, len({none, one, *others})) == ("m", "m", same, 5)


@pytest.mark.parametrize(
    "options",
    [
        {"api": "gemini"},
        {"params": "temperature=0"},
        *({"params": {name: "hunter2"}} for name in ("model", "messages", "stream", "conversation", "mcp_servers")),
        {"params": {"store": True}},
        {"params": {"background": True}},
        {"params": {"tools": [{"type": "mcp", "authorization": "hunter2"}]}},
        {"params": {"temperature": float("nan")}},
        {"params": {"temperature": object()}},
    ],
)
def test_a_parameter_that_is_wrong_or_could_act_is_refused_at_once(options):
    with pytest.raises(ValueError, match="candidate's") as error:
        sl.Model("m", **options)
    assert "hunter2" not in str(error.value)


def test_a_refused_parameter_is_adapted_once_and_recorded_but_not_for_a_control(make_shadow, store, provider):
    refusal = b"""{"error": {"message": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."}}"""
    provider.intercept = lambda to, seen: (
        seen.json["model"] != "old" and "max_tokens" in seen.json and to.whole(400, refusal)
    )
    client = sl.instrument(client_for("chat", provider.url))
    with make_shadow([sl.Model("new"), control("retired")], concurrency=1) as shadow:
        list(map(shadow.wrap(lambda _: ask(client, "chat", "Hi", max_tokens=99)), range(2)))
    assert [each.json.get("max_completion_tokens") for each in provider.asked("new")] == [None, 99, 99]
    assert [each.json["max_tokens"] for each in provider.asked("retired")] == [99, 99]
    calls = [call for record in store.records for run in record.candidates for call in run.model_calls]
    assert [(call.error, call.removed) for call in calls] == [(None, ["max_tokens->max_completion_tokens"])] * 2


REFUNDS, FEES = "Refunds take 30 days,\nand go to the same card.", "Gebühren betragen fünf Euro."


@pytest.mark.parametrize(
    ("system", "user", "kept"),
    [
        (f"Use these: {REFUNDS} {FEES}", "How long do refunds take?", []),
        (f"Use these: {json.dumps([REFUNDS, FEES])}", "How long?", []),
        (f"[1] {REFUNDS[:21]}...", f"{FEES} How long?", [FEES]),
        ("Refunds go by the passages.", json.dumps([REFUNDS, FEES]), [REFUNDS, FEES]),
        (f"{REFUNDS} {FEES}", f"{REFUNDS} {FEES}", [REFUNDS, FEES]),
    ],
)
def test_passages_in_a_replaced_system_prompt_are_not_the_candidates(make_shadow, store, provider, system, user, kept):
    client = sl.instrument(client_for("chat", provider.url))

    def answer():
        sl.record_contexts([REFUNDS, FEES])
        return ask(client, "chat", "", messages=[{"role": "system", "content": system}, USER | {"content": user}])

    with make_shadow(sl.Model("new", instructions="Be brief.")) as shadow:
        shadow.wrap(answer)()
    assert (store.records[0].candidates[0].contexts, removed(store)) == (kept, ["contexts"] * (len(kept) < 2))


@pytest.mark.parametrize(
    ("api", "tool"), [("chat", {"function": {"name": "f"}}), ("responses", {"name": "f", "parameters": SCHEMA})]
)
def test_a_function_without_a_type_is_mirrored_and_any_other_such_tool_is_not(mirror, provider, api, tool):
    mirror(sl.Model("new"), api, tools=[tool])
    assert provider.asked("new")[0].json["tools"] == [tool | {"type": "function"}]
    assert mirror(sl.Model("new"), api, tools=[{"google_search": {}}]).excluded == {"unsupported_tool": 1}


@pytest.mark.parametrize(("params", "sent"), [({"X-Tenant": ...}, "acme"), (None, None)])
def test_an_unknown_header_is_left_out_and_named_unless_it_is_passed_on(mirror, store, provider, params, sent):
    mirror(sl.Model("new", params=params), headers={"X-Tenant": "acme"})
    [asked] = provider.asked("new")
    assert (asked.headers["x-tenant"], removed(store)) == (sent, [] if sent else ["x-tenant"])
    assert asked.json.keys() == {"model", "messages", "store"}
    assert b"acme" not in msgspec.json.encode(store.records)


@pytest.mark.parametrize(("host", "path"), [("127.0.0.1", "/other/v1"), ("localhost", "/v1")])
def test_a_gateway_keeps_its_data_policy_below_another_path_or_name(mirror, provider, host, path):
    model = sl.Model("new", base_url=provider.url.replace("127.0.0.1", host) + path)
    policy = {"provider": ZERO_RETENTION, "no-log": True, "guardrails": ["pii"]}
    mirror(model, headers={"x-no-store": "1", "Helicone-Auth": "secret"}, **policy)
    [asked] = provider.asked("new")
    assert asked.json.items() >= policy.items()
    assert (asked.headers["x-no-store"], asked.headers["authorization"]) == ("1", None)
    assert ("helicone-auth" in asked.headers) == (host == "127.0.0.1")
    assert mirror(model, novel=1).excluded == {"unknown_field: novel": 1}


def test_no_other_model_may_answer_for_a_candidate(mirror, store, provider):
    options = {"gateway": {"models": ["old"], "zeroDataRetention": True}}
    fields = {"models": ["old"], "fallbacks": ["old"], "route": "fallback", "providerOptions": options}
    mirror([sl.Model("new"), control()], **fields)
    plain, [_, again] = {"model": "new", "messages": [USER], "store": False}, provider.asked("old")
    assert provider.asked("new")[0].json == plain | {"providerOptions": {"gateway": {"zeroDataRetention": True}}}
    assert again.json.items() >= fields.items()
    marks = [run.model_calls[0].removed for run in store.records[0].candidates]
    assert sorted(marks) == [[], ["fallbacks", "models", "providerOptions.gateway.models", "route"]]


def test_three_dots_on_the_command_line_pass_a_value_on():
    assert _param("x-tenant=...") == ("x-tenant", ...)
