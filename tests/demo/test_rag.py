import pytest

from shadowlane.demo.rag import CachedPipeline, Pipeline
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


def test_the_cache_confuses_questions_that_look_alike_and_no_others(pipeline):
    cached = CachedPipeline(pipeline, ["What does str.lstrip() do?"])
    assert "leading" in cached.answer("What does str.rstrip() do?")
    unlike = "What does object.__setattr__() do?"
    assert cached.answer(unlike) == pipeline.answer(unlike)
