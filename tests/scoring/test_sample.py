import pytest

from shadowlane.scoring.sample import answer_text, question_text

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": [{"type": "text", "text": "When?"}]}]


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ("Monday", "Monday"),
        (30, "30"),
        (None, ""),
        ({"sources": ["a"], "text": "raw", "Answer": "Monday"}, "Monday"),
        ({"result": {"day": "Monday"}, "took": 3}, "Monday"),
        (["Monday", {"text": "Friday"}], "Monday\nFriday"),
        ({"messages": [*CHAT, {"role": "assistant", "content": "Monday"}]}, "Monday"),
        (CHAT, None),
        (True, None),
        ({"error": "timeout"}, None),
        ({"day": "Monday", "hour": 9}, None),
        (["Monday", {"day": 1, "hour": 9}], None),
    ],
)
def test_the_answer_is_taken_from_data_only_where_it_is_plain(output, text):
    assert answer_text(output) == text


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ({"user": "ann", "query": "When?"}, "When?"),
        ({"frage": "When?"}, "When?"),
        ({"request": {"question": "When?", "k": 3}}, "When?"),
        ({"messages": CHAT, "model": "small"}, "When?"),
        ({"user": "ann", "topic": "hours"}, None),
        ({}, None),
    ],
)
def test_the_question_is_taken_from_the_arguments_only_where_it_is_plain(arguments, text):
    assert question_text(arguments) == text
