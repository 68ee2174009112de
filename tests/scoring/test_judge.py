import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.scoring.judge import answer_relevance, context_precision, context_recall, faithfulness
from shadowlane.scoring.sample import Sample


def sample(**changes):
    return Sample(**{"question": "When?", "answer": "In May.", "contexts": ["May."], "reference": "May"} | changes)


@pytest.mark.parametrize(
    ("metric", "judged", "score"),
    [
        (faithfulness, [1, 1, 1, 0], 0.75),
        (answer_relevance, [1, 0.6, 0], 8 / 15),
        (answer_relevance, [], 0),
        (answer_relevance, [-0.3, -0.1, 0.1], 0),
        (context_precision, [1, 0, 1], 5 / 6),
        (context_precision, [0, 1, 1], 7 / 12),
        (context_precision, [0, 0], 0),
        (context_recall, [1, 1, 0], 2 / 3),
    ],
)
def test_the_metrics_give_the_known_answers(metric, judged, score):
    assert metric(sample(), lambda _: judged) == pytest.approx(score)


@pytest.mark.parametrize(
    ("metric", "changes", "result"),
    [
        (faithfulness, {"contexts": []}, 0.0),
        (faithfulness, {"answer": "I don't know."}, "abstained"),
        (answer_relevance, {"answer": "I don't know."}, 0.0),
        (answer_relevance, {"question": None}, "no_question"),
        *[
            (metric, changes, result)
            for metric in (context_precision, context_recall)
            for changes, result in [
                ({"reference": None}, "no_reference"),
                ({"reference": " "}, "no_reference"),
                ({"contexts": None}, "no_contexts"),
                ({"contexts": [" "]}, 0.0),
            ]
        ],
    ],
)
def test_no_judge_is_asked_what_the_definition_settles(metric, changes, result):
    assert metric(sample(**changes), lambda _: pytest.fail("asked")) == result


@given(st.lists(st.booleans(), min_size=1))
def test_precision_is_best_when_the_relevant_contexts_come_first(relevant):
    best = context_precision(sample(), lambda _: sorted(relevant, reverse=True))
    assert 0 <= context_precision(sample(), lambda _: relevant) <= best == any(relevant)
