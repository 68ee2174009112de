import json
import logging
import multiprocessing
import re
from base64 import b64decode
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import shadowlane as sl
from shadowlane.diffing.diff import diff
from shadowlane.llm.wire.requests import screened
from shadowlane.privacy.pseudonyms import KEY_VARIABLE, Pseudonyms, holds_pseudonym, is_dropped, subject_key_id
from shadowlane.privacy.redactor import Redactor
from shadowlane.record import MAX_ERROR_CHARS, Error, ModelCall, Record, Run, ToolStep, fingerprint
from tests.privacy.records import KEY, as_json, full_of, record, redactor, stored

EMAIL = "anna@example.com"
PIECES = [EMAIL, "4111111111111111", "+14155552671", "415-555-2671", "123-45-6789", "10.0.0.1", "2001:db8::1", "Anna"]
PIECES += ["DE89370400440532013000", "phone", "ssn", "sk-" + "aB1" * 8, "://a:", "@redacted.example", "[a:", "0" * 20]
PIECES += [*' \n.-+:@\\%"[]{},1aé字', "\\n", "\\u0040", "%40"]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
data = st.recursive(
    texts | st.none() | st.booleans() | st.sampled_from([1, 1.5, 4111111111111111, 123456789]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3) | inner.map(json.dumps),
    max_leaves=6,
)


def annas(text):
    return [(*match.span(), "PERSON") for match in re.finditer("Anna", text)]


def capitals(text):
    return [(*match.span(), "PERSON") for match in re.finditer("[A-Z][a-z]+", text)]


def test_no_place_in_a_record_keeps_the_value():
    raw = full_of(EMAIL)
    before = as_json(raw)
    result = redactor()(raw)
    assert "anna" not in as_json(result)
    assert as_json(raw) == before
    restored = msgspec.json.decode(as_json(result).replace(stored(EMAIL), EMAIL), type=Record)
    assert restored.replace(subject=EMAIL, fingerprint=None) == raw


def test_a_field_that_is_added_later_is_covered():
    class Later(Record, frozen=True, kw_only=True):
        notes: list[str] = []
        flag: bool = True

    result = redactor()(Later(experiment="a", id="1", input={}, primary=Run(name="p"), candidates=[], notes=[EMAIL]))
    assert (result.notes, result.flag) == ([stored(EMAIL)], True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"patterns": {"number": r"\d\d+"}, "detector": annas},
        {"drop": ["steps.args", "*.data.*", "contexts", "error"]},
        {"keep": ["input.data.phone", "model_calls.request.messages.content"]},
    ],
)
@settings(max_examples=150)
@given(texts, data)
def test_the_result_is_a_valid_record_and_redacting_it_again_changes_nothing(options, text, value):
    redact = redactor(**options)
    once = redact(full_of(text, value))
    assert msgspec.json.decode(as_json(once), type=Record) == once
    assert redact(once) == once


def test_keys_that_spell_one_value_do_not_collide():
    keys = {EMAIL: 1, EMAIL.upper(): 2, stored(EMAIL): 3}
    result = stored(keys)
    assert sorted(result.values()) == [1, 2, 3]
    assert result == stored(dict(reversed(keys.items()))) == stored(result)


def test_subjects_and_fingerprints_are_keyed():
    raw = record({"to": EMAIL}).replace(subject="user-7", request_id="req-123")
    ours, theirs = redactor()(raw), Redactor(key="another")(raw)
    assert ours.subject == Pseudonyms(KEY).subject("user-7") != theirs.subject
    assert subject_key_id(ours.subject) == redactor()._key_id
    assert subject_key_id("user-7") is None
    assert ours.input != theirs.input
    assert len({ours.fingerprint, theirs.fingerprint, fingerprint(raw.input), fingerprint(ours.input)}) == 4
    assert redactor()(raw.replace(fingerprint=fingerprint(raw.input))) == ours
    assert redactor()(record({"to": EMAIL.upper()})).fingerprint != ours.fingerprint
    assert ours.request_id == "req-123"
    assert redactor()(record()).subject is None


def test_every_copy_of_the_subject_is_replaced():
    once = redactor()(full_of("Ask anna.schmidt.").replace(subject="Anna.Schmidt"))
    assert "anna" not in as_json(once).lower()
    assert redactor()(once) == once
    given = {"user_id": 42, "count": 42, "text": "Customer 42 paid 42 for order 1423."}
    copy = Pseudonyms(KEY).of("subject", "42")
    expected = {"user_id": copy, "count": 42, "text": f"Customer {copy} paid 42 for order 1423."}
    assert redactor()(record(given).replace(subject="42")).input == expected


def test_an_outcome_finds_a_request_whose_id_holds_the_subject(make_shadow, tmp_path):
    shadow = make_shadow(store=tmp_path / "store.db", redact=redactor())
    shadow.wrap(lambda: sl.tag(subject="user-7", request_id="user-7/1"))()
    shadow.close()
    outcomes = {"user-7/1": {"refunded": True}}
    assert sl.add_outcomes(tmp_path / "store.db", outcomes, redact=redactor()).matched == ["user-7/1"]


def test_pseudonyms_are_recognised_at_any_depth():
    assert holds_pseudonym(stored([{EMAIL: 1}]))
    assert holds_pseudonym(stored({"a": ["pay 4111111111111111"]}))
    assert holds_pseudonym(stored("text", drop=["output"]))
    assert not holds_pseudonym({"a": [EMAIL, "[note:1]", None]})


def test_the_key_comes_from_the_environment_or_is_random_with_a_warning(monkeypatch, caplog):
    with caplog.at_level(logging.WARNING):
        first = Redactor()
        first(record())
    [warning] = caplog.messages
    assert "forget" in warning
    assert first._random_key
    assert first._key_id != Redactor()._key_id
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    assert not Redactor()._random_key
    assert Redactor()._key_id == Redactor(key=KEY.encode())._key_id == Redactor(key=f"{KEY}\n")._key_id
    assert KEY not in repr(Redactor()) + repr(vars(Redactor()))


def test_threads_and_other_processes_give_the_same_record():
    redact = Redactor(patterns={"staff": r"E\d+"}, drop=["facts"], detector=annas)  # With a random key.
    raws = [full_of(f"Anna E{number} {EMAIL}") for number in range(8)]
    expected = [redact(raw) for raw in raws]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(redact, raws)) == expected
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        assert list(process.map(redact, raws)) == expected


def mailing(**args):
    return Run(name="run", steps=[ToolStep(action="mail", args=args, risk="low", cosmetic=["note"])])


@pytest.mark.parametrize("options", [{}, {"drop": ["steps.args.to"]}, {"drop": ["steps"]}, {"keep": []}])
def test_the_diff_gives_the_same_class_after_redaction(options):
    raw = record().replace(
        primary=mailing(to=EMAIL, n=1, note="a"),
        candidates=[
            mailing(to=EMAIL, n=1.0, note="a"),
            mailing(to=EMAIL, n=1, note="b"),
            mailing(to="bo@example.com", n=1, note="a"),
        ],
    )
    result = redactor(**options)(raw)
    classes = [diff(result.primary, run).risk_class for run in result.candidates]
    assert classes == ["equivalent", "benign_change", "review"]


def test_a_dropped_value_equals_that_of_a_candidate_which_saw_only_its_pseudonym():
    assert stored({"to": EMAIL}, drop=["output"]) == stored({"to": stored(EMAIL)}, drop=["output"])


def test_drop_takes_paths_through_lists_wildcards_and_json_texts():
    result = '{"items": [{"pin": 1234, "sku": "a"}]}'
    step = ToolStep(action="pay", args={"card": "x", "sum": 5}, result=result)
    raw = record(
        {"password": "hunter2", "a_token": "t", "user.name": "n", "q": "hi", "rows": [{"pin": 1, "n": 2}]},
        steps=[step],
        model_calls=[ModelCall(api="chat", proposals=[step])],
    )
    drop = [
        "*.password",
        "input.*_token",
        "input.user.name",
        "input.rows.*.pin",
        "steps.args.card",
        "steps.*.items.pin",
    ]
    result = redactor(drop=drop)(raw.replace(candidates=[raw.primary]))
    assert [name for name, value in result.input.items() if is_dropped(value)] == ["password", "a_token", "user.name"]
    assert is_dropped(result.input["rows"][0]["pin"])
    assert result.input["rows"][0]["n"] == 2
    for run in result.runs:
        for each in (*run.steps, *run._proposals):
            [item] = json.loads(each.result)["items"]
            assert all(map(is_dropped, (each.args["card"], item["pin"])))
            assert (each.args["sum"], item["sku"]) == (5, "a")


def test_keep_stores_nothing_else_and_still_redacts():
    raw = full_of("private", {"q": f"hi {EMAIL}", "more": "private"}).replace(tags={"plan": "private"})
    result = redactor(keep=["input.data.q"])(raw)
    assert result.input["data"]["q"] == f"hi {stored(EMAIL)}"
    names = re.findall(r'"(\w+)":\[?"private"', as_json(result))
    assert set(names) == {"type", "action", "cosmetic", "unordered", "removed", "models"}
    assert result.primary.effects.seen


def test_dropping_turns_neither_unknown_into_known_nor_text_into_something_to_judge():
    redact = redactor(keep=[])
    assert redact(record()).primary == record().primary
    assert redact(record(contexts=[])).primary.contexts == []
    result = redact(full_of("text"))
    assert (result.primary.contexts, result.reference, result.primary.model_calls[0].request) == (None, None, None)


SCHEMA = {"type": "object", "properties": {"to": {"type": "string", "maxLength": 10**7}}, "required": ["to"]}
IMAGE = "AA+14155552671/4111111111111111/Anna"
SAID, ARGS = f"I am Anna, {EMAIL}", {"to": EMAIL, "name": "Anna", "card": 4111111111111111}
REQUESTS = {
    "chat": {
        "tools": [{"type": "function", "function": {"name": "Mail", "description": SAID, "parameters": SCHEMA}}],
        "messages": [
            {"role": "user", "name": "Anna_Berg", "content": SAID},
            {
                "role": "user",
                "content": [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{IMAGE}"}}],
            },
            {
                "role": "assistant",
                "tool_calls": [
                    {"id": "Call1", "type": "function", "function": {"name": "Mail", "arguments": json.dumps(ARGS)}}
                ],
            },
            {"role": "tool", "tool_call_id": "Call1", "content": SAID},
        ],
    },
    "responses": {
        "instructions": SAID,
        "tools": [{"type": "function", "name": "Mail", "parameters": SCHEMA}],
        "input": [
            {"role": "user", "content": [{"type": "input_file", "file_data": IMAGE}]},
            {"type": "function_call", "call_id": "Call1", "name": "Mail", "arguments": json.dumps(ARGS)},
            {"type": "function_call_output", "call_id": "Call1", "output": SAID},
        ],
    },
    "anthropic": {
        "system": [{"type": "text", "text": SAID}],
        "tools": [{"name": "Mail", "input_schema": SCHEMA, "input_examples": [ARGS]}],
        "messages": [
            {"role": "user", "content": [{"type": "image", "source": {"type": "base64", "data": IMAGE}}]},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "Call1", "name": "Mail", "input": ARGS}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "Call1", "content": SAID}]},
        ],
    },
}


@pytest.mark.parametrize("api", REQUESTS)
def test_a_model_request_stays_valid(api):
    request = {"model": "Large", "seed": 4111111111111111, **REQUESTS[api]}
    redact = redactor(detector=capitals, patterns={"protocol": r"\b(?:user|object|string|function|\d{8})\b"})
    result = redact(record(request, model_calls=[ModelCall(api=api, request=request)]))
    assert result.input == result.primary.model_calls[0].request
    assert redact(result) == result
    text = as_json(result.input)
    assert screened(api, text.encode()).request | {"seed": request["seed"]} == result.input
    for spared in (IMAGE, as_json(SCHEMA), '"Call1"', '"Mail"', '"Large"', '"role":"user"', '"seed":4111111111111111'):
        assert text.count(spared) == as_json(request).count(spared) > 0
    assert not re.search("anna|[^:]4111| 4111", text.replace(IMAGE, ""), re.IGNORECASE)
    assert all(re.fullmatch(r"[\w-]+", each.get("name", "a")) for each in result.input.get("messages", []))
    for arguments in re.findall(r'"arguments":("(?:[^"\\]|\\.)*")', text):
        assert json.loads(json.loads(arguments)) == stored(ARGS, detector=capitals)


def test_an_input_that_resembles_a_request_is_not_spared():
    message = {"role": "user", "content": "hi", "id": "4111111111111111", "author": {"type": "x", "name": "Anna"}}
    result = redactor(detector=annas)(record({"messages": [message], "name": "Anna", "model": EMAIL}))
    assert not re.search("anna|41111", as_json(result), re.IGNORECASE)


def test_a_shadow_stores_only_pseudonyms_and_its_candidate_sees_the_real_input(make_shadow, store):
    seen = []
    shadow = make_shadow(lambda question: seen.append(question), redact=redactor())

    @shadow.wrap
    def answer(question):
        sl.tag(subject="anna")
        return f"Sent to {question}"

    assert answer(EMAIL) == f"Sent to {EMAIL}"
    shadow.close()
    [result] = store.records
    assert seen == [EMAIL]
    assert result.primary.output == f"Sent to {stored(EMAIL)}"
    assert "anna" not in as_json(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drop": ["inptu.password"]}, "Did you mean 'input.password'"),
        ({"drop": ["primary.output"]}, "Did you mean 'output'"),
        ({"keep": ["steps.arg.card"]}, "Did you mean 'steps.args.card'"),
        ({"drop": ["model_calls.proposals.args"]}, "Did you mean 'steps.args'"),
        ({"drop": ["contexts.text"]}, "Did you mean 'contexts'"),
        ({"drop": ["subject"]}, "The fields are: contexts, "),
        ({"drop": ["input."]}, "not a field with content"),
        ({"drop": ["input.rows[0]"]}, "leave the position out"),
        ({"drop": "input"}, "must be a list of paths"),
        ({"patterns": ["a"]}, "must map names"),
        ({"patterns": {"Staff id": "a"}}, "name must be"),
        ({"patterns": {"staff": "("}}, "'staff' is not a valid regular expression"),
        ({"patterns": {"staff": 1}}, "must be a regular expression"),
        ({"detector": 1}, "detector must be a function"),
        ({"detector": "no_such_module:find"}, "Cannot import"),
        ({"timeout": 0}, "timeout must be"),
        ({"key": ""}, "not blank"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Redactor(**{"key": KEY, **options})


def test_without_the_extra_the_error_gives_the_install_command(script):
    done = script("""
        import sys
        sys.modules.update(phonenumbers=None, stdnum=None, regex=None)
        from shadowlane import ShadowlaneError
        from shadowlane.privacy.redactor import Redactor
        try:
            Redactor()
        except ShadowlaneError as error:
            print(error)
    """)
    assert "with [redact] after its name or path" in done.stdout


def bare(**fields):
    return Record(**{"experiment": "e", "id": "1", "input": {}, "primary": Run(name="p"), "candidates": []} | fields)


@pytest.mark.parametrize(
    "paths", [{"keep": ["input.messages.content"]}, {"drop": ["input.model", "*.*.id", "*.*.name"]}]
)
def test_paths_also_hold_for_what_looks_like_protocol(paths):
    message = {"role": "tool", "name": "zebra", "id": "zebra", "content": "Hello"}
    given = {"model": "zebra", "messages": [message], "text": {"card": 4111111111111111}}
    redacted = Redactor(key=KEY, **paths)(bare(input=given)).input
    assert not re.search("zebra|4111111111", json.dumps(redacted))
    assert redacted["messages"][0].items() >= {"role": "tool", "content": "Hello"}.items()


def test_a_subject_is_the_same_with_stray_spaces_and_a_blank_one_is_nobody():
    one, spaced, blank = (Redactor(key=KEY)(bare(subject=each)).subject for each in ("u1", " u1\n", " "))
    assert (spaced, blank) == (one, None)


def test_bytes_are_redacted_and_stay_bytes():
    once = Redactor(key=KEY)(bare(input={"body": f'{{"email": "{EMAIL}"}}'.encode()}))
    assert json.loads(b64decode(once.input["body"]))["email"].endswith("@redacted.example")
    assert Redactor(key=KEY)(once) == once


@pytest.mark.parametrize("value", ["4111 1111 1111 1111", "zebra@example.com", "DE89 3704 0044 0532 0130 00"])
def test_a_long_error_is_not_cut_inside_a_value(value):
    for kept in range(1, len(value)):
        filler = "," * (MAX_ERROR_CHARS - kept)
        assert Error.of(ValueError(filler + value)).message == filler
