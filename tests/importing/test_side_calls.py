"""What a trace holds beside the request and its answer: guardrails' calls and example turns."""

import pytest

from shadowlane.record import NO_CONTENT
from tests.importing.test_trace_reading import chain, in_turn, read, with_prompt
from tests.importing.test_traces import chat, file, imported, retrieval, run_of, span

ASKED, ANSWER = "Wie lange dauert eine Erstattung?", "Sie dauert höchstens dreißig Tage."
EARLIER = ("user", "Hallo."), ("assistant", "Was kann ich tun?")
GUARDRAIL = {"openinference.span.kind": "GUARDRAIL"}


def said(traced):
    return [each.text for each in traced.asked], traced.run.output, traced.has_content


@pytest.mark.parametrize("verdict", ["ja", "Völlig harmlos.", f'{{"ok": true, "text": "{ASKED}"}}'])
@pytest.mark.parametrize("checked", [ASKED, f"Ist das erlaubt? {ASKED}"])
@pytest.mark.parametrize("earlier", [(), EARLIER])
def test_a_check_before_the_answer_changes_only_the_usage(verdict, checked, earlier):
    answering = with_prompt(chat(says=ANSWER), ("system", "Sag nicht nur ja."), *earlier, ("user", ASKED))
    traced = in_turn(chat(checked, says=verdict), answering)
    assert (said(traced), traced.run.usage.input_tokens) == (said(in_turn(answering)), 20)


@pytest.mark.parametrize("checked", [ASKED, f"Ist das erlaubt? {ASKED}"])
def test_the_bare_question_is_found_after_a_check(checked):
    found = retrieval({"content": "Dreißig Tage."}, query=None if checked == ASKED else ASKED)
    traced = in_turn(chat(checked, says="ja"), found, chat(f"Dreißig Tage. Frage: {ASKED}", says=ANSWER))
    assert said(traced) == ([ASKED], ANSWER, True)


@pytest.mark.parametrize(
    ("reply", "passed_on"),
    [
        ("Erstattung", "Erstattung"),
        ("eine Erstattung", "Beantworte: eine Erstattung"),
        ('{"query": "Frist für Erstattungen"}', "Beantworte: Frist für Erstattungen"),
    ],
)
def test_a_call_that_rewrites_the_question_is_no_check(reply, passed_on):
    assert said(in_turn(chat(ASKED, says=reply), chat(passed_on, says=ANSWER))) == ([ASKED], ANSWER, True)


def test_a_last_reply_that_may_be_a_verdict_leaves_the_output_unknown_and_is_counted():
    calls = chat(ASKED, says=ANSWER), chat(f"Ist das höflich? {ANSWER}", says="Ja.")
    run, record, told = run_of(*calls)
    assert (record.input, run.output, record.tags) == ({"question": ASKED}, None, dict([NO_CONTENT]))
    assert "CHAIN (1)" in told
    assert "lack message content" not in told
    inner = (span(at, each, parent=1) for at, each in enumerate(calls, start=2))
    assert said(read(app=[span(1, chain(ASKED, ANSWER), end=99), *inner])) == ([ASKED], ANSWER, True)


@pytest.mark.parametrize(("check_ends", "output"), [(30, ANSWER), (50, None)])
def test_a_check_that_runs_beside_the_answer_is_never_the_output(check_ends, output):
    check = span(2, chat(f"Ist das erlaubt? {ASKED}", says="ja"), parent=1, start=20, end=check_ends)
    traced = read(app=[span(1, end=99), check, span(3, chat(ASKED, says=ANSWER), parent=1, start=21, end=40)])
    assert traced.run.output == output


def test_a_short_answer_is_known_after_a_lookup_or_in_the_same_conversation():
    query = "Frist für Erstattungen aller Art"
    looked_up = chat(ASKED, says=query), retrieval({"content": "30"}, query=query), chat(f"30 {query}", says="30")
    went_on = with_prompt(chat(says="30"), ("user", ASKED), ("assistant", query), ("user", "Beobachtung: 30"))
    assert said(in_turn(*looked_up)) == said(in_turn(chat(ASKED, says=query), went_on)) == ([ASKED], "30", True)


@pytest.mark.parametrize("root", [None, chain()])
@pytest.mark.parametrize("kind", ["GUARDRAIL", "EVALUATOR"])
def test_a_call_in_a_guardrails_span_is_neither_question_nor_answer(root, kind):
    mark = {"openinference.span.kind": kind}
    before = span(2, mark, parent=1, end=36), span(3, chat(f"Erlaubt? {ASKED}", says=ASKED), parent=2)
    after = span(5, mark, parent=1, end=66), span(6, chat(f"Höflich? {ANSWER}", says="Ja."), parent=5)
    traced = read(app=[span(1, root, end=99), *before, span(4, chat(ASKED, says=ANSWER), parent=1), *after])
    assert (said(traced), traced.run.usage.input_tokens) == (([ASKED], ANSWER, True), 30)


def test_a_guardrails_span_may_be_around_the_call_that_answers():
    guarded = span(1, end=99), span(3, GUARDRAIL, parent=1, end=50), span(4, chat(ASKED, says=ANSWER), parent=3)
    assert said(read(app=guarded)) == ([ASKED], ANSWER, True)
    for earlier in "Erstattung", "Diese Anfrage gehört ganz eindeutig in die Buchhaltung.":
        assert read(app=[*guarded, span(2, chat(ASKED, says=earlier), parent=1)]).run.output is None


EXAMPLE = ("user", "Wo ist Paris?"), ("assistant", "In Frankreich.")


def prompts(*conversations, name="t.json", first=1):
    spans = [span(1, with_prompt(chat(), *each), trace=at) for at, each in enumerate(conversations, start=first)]
    return file(*spans, name=name)


def histories(records):
    return [[message["content"] for message in each.input.get("history", [])] for each in records]


def test_turns_that_begin_every_prompt_are_examples_and_do_not_keep_traces_from_pairing():
    asked = [[("user", each)] for each in "abc"] + [[*EARLIER, ("user", "d")]]
    other = ("user", "Wo ist Rom?"), ("assistant", "In Italien.")
    primary = prompts(*([*EXAMPLE, *each] for each in asked))
    changed = prompts(*([*other, *each] for each in asked), name="changed.json", first=10)
    records, told = imported(primary, changed)
    assert histories(records) == [[], [], [], [text for _, text in EARLIER]]
    assert [len(each.candidates) for each in records] == [1] * 4
    assert "t.json that begin with the same example turns, which are not stored (4)" in told
    assert "t.json whose history is known only from a prompt, and may hold example turns (1)" in told
    few = prompts([*EXAMPLE, *asked[0]], name="few.json", first=20)
    assert [len(each.candidates) for each in imported(primary, few, experiment="few")[0]] == [1, 0, 0, 0]


@pytest.mark.parametrize(
    "conversations",
    [
        [[*EARLIER, ("user", each)] for each in "aab"],
        [*([*EARLIER, ("user", each)] for each in "abc"), [("user", "d")]],
        [[*EARLIER, *EXAMPLE * count, ("user", str(count))] for count in range(4)],
        [[EARLIER[1], ("user", each)] for each in "abc"],
    ],
    ids=["an edited message", "not in every prompt", "one conversation", "a greeting"],
)
def test_other_shared_turns_are_history(conversations):
    records, _ = imported(prompts(*conversations))
    assert histories(records) == [[text for _, text in each[:-1]] for each in conversations]


def test_turns_that_an_agent_was_given_are_history():
    agent = chat() | {"gen_ai.operation.name": "invoke_agent"}
    spans = [span(1, with_prompt(agent, *EARLIER, ("user", str(at))), trace=at) for at in (1, 2, 3)]
    records, told = imported(file(*spans))
    assert histories(records) == [[text for _, text in EARLIER]] * 3
    assert "example turns" not in told
