import pytest

from shadowlane.demo.rag import Pipeline, SpellingPipeline
from shadowlane.demo.reference import passages_and_questions


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(passages_and_questions()[0])


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("What does str.lstrip() do?", "leading"),
        ("What does str.rstrip() do?", "trailing"),
        ("What does object.__setattr__() do?", "attribute assignment"),
        ('What should I know about the "assert" statement?', "debugging"),
    ],
)
def test_the_primary_answers_from_the_right_part_of_the_reference(pipeline, question, expected):
    assert question in passages_and_questions()[1]
    assert expected in pipeline.answer(question)


def test_the_candidate_mends_spelling_and_loses_the_end_of_a_long_message(pipeline):
    spelling = SpellingPipeline(pipeline, passages_and_questions()[0])
    misspelt, long = "What does str.lstip() do?", f"{'Hello everybody! ' * 6}What does str.lstrip() do?"
    assert ["leading" in each.answer(misspelt) for each in (pipeline, spelling)] == [False, True]
    assert ["leading" in each.answer(long) for each in (pipeline, spelling)] == [True, False]
