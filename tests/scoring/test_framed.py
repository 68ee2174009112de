"""The model judges, on stored streams of events."""

from tests.llm.provider import chat
from tests.scoring.judged import entries, in_sqlite, record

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
