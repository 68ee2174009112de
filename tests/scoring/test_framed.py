"""The model judges, on stored streams of events."""

import pytest

from shadowlane.record import NO_CONTENT
from shadowlane.store.sql import SqlStore
from tests.llm.provider import chat
from tests.scoring.judged import entries, in_sqlite, metrics, record

GOOD, BAD = "It takes 30 days.", "It takes much, much longer."
FRAMED = "data: It takes\n\ndata:  30 days.\n\n"


@in_sqlite
def test_a_framed_side_costs_no_call_and_loses_its_earlier_preference(sql, server, pairwise):
    sql.save([record(0, FRAMED, GOOD), record(1, GOOD, FRAMED)])
    assert "2 framed" in pairwise()
    first = next(iter(sql.bodies("faq")))
    [judge] = first.scores_by_judge
    sql.save_scores(judge, {first.key: [{}, {"preference": 1.0, "preference.split": 0.0}]})
    pairwise()
    assert (entries(sql), server.calls) == ([{}, {"preference": "framed"}] * 2, [])


@in_sqlite
def test_a_judge_is_shown_the_reply_in_a_providers_events(sql, server, pairwise):
    sql.save([record(0, *(b"".join(chat("m", text, [])[1]).decode() for text in (GOOD, BAD)))])
    pairwise()
    assert sorted(call.data["A"]["answer"] for call in server.calls) == [GOOD, BAD]


@pytest.mark.parametrize("limit", [(), ("--limit", "5")])
def test_scores_that_were_given_to_a_providers_framing_are_withdrawn_once(cli, sql, limit):
    sql.save([record(0, GOOD, b"".join(chat("m", GOOD, [])[1]).decode())])
    [stored] = sql.bodies("faq")
    model, earlier = "model/1:m@host+words", [{"faithfulness": 0.75}, {"faithfulness": 0.125}]
    for judge in ("lexical/1", model, "people"):
        sql.save_scores(judge, {stored.key: earlier})

    def faithfulness():
        [now] = sql.bodies("faq")
        return [[each.get("faithfulness") for each in now.scores_by_judge[by]] for by in ("lexical/1", model, "people")]

    said = cli("score", *limit).stderr
    assert [line.partition(", because")[0] for line in said.splitlines() if "Withdrew" in line] == [
        f"Withdrew the scores of {judge} for streamed outputs (1)" for judge in ("lexical/1", model)
    ]
    assert faithfulness() == [[0.75, 1.0], [0.75, None], [0.75, 0.125]]
    assert set(metrics(cli)) == {"faithfulness", "answer_relevance"}
    sql.save_scores(model, {stored.key: [{"faithfulness": 0.75}, {"faithfulness": 0.5}]})
    assert "4 judged before" in cli("score", *limit).stderr
    assert faithfulness()[1] == [0.75, 0.5]
    sql.save_scores("people", {stored.key: [{}]})  # A plain export has room for one judge's score.
    for copy, options in ("all.db", ["--all"]), ("plain.db", []):
        exported = cli("export", *options).stdout
        cli("import", "-", "--store", copy, input=exported)
        said = cli("score", "--store", copy).stderr
        assert "Withdrew" not in said
        assert "4 judged before" in said or not options
        with SqlStore(copy) as other:
            assert next(other.bodies("faq")).scores_by_judge.get(model) == [
                {"faithfulness": 0.75},
                {"faithfulness": 0.5},
            ]
        assert "1 already there" in cli("import", "-", input=exported).stderr


@in_sqlite
@pytest.mark.parametrize("command", [("score",), ("watch", "--once")])
def test_scores_that_cannot_be_of_a_providers_framing_stay(cli, sql, command):
    sql.save([record(0, GOOD, b"".join(chat("m", BAD, [])[1]).decode(), reference=GOOD)])
    [stored] = sql.bodies("faq")
    right = {
        "pairwise/1:m@host": [{}, {"preference": 0.0}],
        "rubric/1:m@host+polite#1": [{"polite": 1.0}, {"polite": 0.0}],
        "model/1:m@host+words": [{}, {"context_recall": 0.5}],
    }
    stale = {
        "model/1:m@host+words": [{}, {"context_recall": 0.5, "faithfulness": 0.0, "context_precision": "no_answer"}]
    }
    for judge, scores in (right | stale).items():
        sql.save_scores(judge, {stored.key: scores})
    said = cli(*command).stderr
    assert (said.count("Withdrew"), "model/1:m@host+words for streamed outputs (1)" in said) == (1, True)
    [now] = sql.bodies("faq")
    assert {judge: now.scores_by_judge[judge] for judge in right} == right


@in_sqlite
def test_no_side_is_preferred_without_the_question(sql, server, pairwise):
    sql.save([record(0, GOOD, BAD).replace(input={"question": None}, tags=dict([NO_CONTENT]))])
    assert "1 no_content" in pairwise()
    assert not server.calls


@in_sqlite
@pytest.mark.parametrize("earlier", ["people", "model/1:m@host+words"])
def test_scores_from_a_copy_stay_current_unless_they_join_stale_ones(cli, sql, earlier):
    sql.save([record(0, GOOD, b"".join(chat("m", GOOD, [])[1]).decode())])
    sql.save_scores(earlier, {next(sql.bodies("faq")).key: [{}, {"faithfulness": 0.125}]})
    copy = "--store", "copy.db"
    cli("import", "-", *copy, input=cli("export", "--all").stdout)
    cli("score", *copy)
    cli("import", "-", input=cli("export", "--all", *copy).stdout)
    assert ("Withdrew" in cli("score").stderr) == (earlier != "people")
