"""A text that is too long for the judge gets no score, and gets one once the server has room for it."""

import json
import math

import msgspec
import pytest

from shadowlane.record import fingerprint
from shadowlane.scoring import prompts
from shadowlane.store.judgements import keep_judgement
from tests.scoring.judged import ANSWER, CONTEXTS, entries, record
from tests.scoring.scripted import fails, says

# A sentence, and the characters that a token holds of it. They span the tokenizers from the worst to the best.
TEXTS = [
    ("Other words are here. ", 4.5),
    ("退款需要三十天的时间。", 0.5),
    ("退款需要三十天的时间。", 2),
    ("Возврат занимает тридцать дней. ", 2),
    ("धनवापसी में तीस दिन लगते हैं। ", 4),
    ("-" * 64, 32),
]


def long_record(sentence, per_token, tokens):
    return record(0, ANSWER, ANSWER, contexts=[*CONTEXTS, sentence * int(tokens * per_token / len(sentence))])


def counting(sentence, per_token, usage):
    """A script that supports every claim, and reports the `usage` of the prompt's true count of tokens."""

    def script(call):
        text = "".join(message["content"] for message in call.body["messages"])
        count = math.ceil(text.count(sentence) * len(sentence) / per_token + len(text.replace(sentence, "")) / 4)
        return "contexts" in text and says({"verdicts": [1] * 4}, {"completion_tokens": 9} | usage(count))

    return script


@pytest.mark.parametrize(("sentence", "per_token"), TEXTS)
@pytest.mark.parametrize("kept", [4096, 2050])
@pytest.mark.parametrize("location", ["shadowlane.db"])
def test_a_prompt_that_was_cut_gives_no_score_until_the_context_is_longer(
    sql, server, score, sentence, per_token, kept
):
    sql.save([long_record(sentence, per_token, 4200)])
    server.script = counting(sentence, per_token, lambda count: {"prompt_tokens": kept if count > 4096 else count})
    assert score().unscored == {"prompt_cut": 2}
    assert server.tasks().count("support") == 2  # For both runs.
    server.script = counting(sentence, per_token, lambda count: {"prompt_tokens": count})
    assert score().scored == 2
    assert [entry["faithfulness"] for entry in entries(sql)] == [1, 1]


def test_a_cut_to_an_unusual_size_is_found_by_the_count_of_words(sql, server, cli):
    sql.save([long_record(*TEXTS[0], 9000)])
    server.script = counting(*TEXTS[0], lambda count: {"prompt_tokens": min(count, 3333)})
    assert "2 prompt_cut: the server dropped part" in cli("score", "--judge", "m", "--judge-url", server.url).stderr


@pytest.mark.parametrize("kind", ["round", "cached beside", "cached unseen", "uncounted"])
@pytest.mark.parametrize("location", ["shadowlane.db"])
def test_a_whole_prompt_is_scored_whatever_its_count_looks_like(sql, server, score, kind):
    sql.save([long_record(*TEXTS[0], 4000)])
    counts = []

    def usage(count):
        counts.append(count)
        more = count - counts[0]
        return {
            "round": {"prompt_tokens": 4096 + more},
            "cached beside": {"prompt_tokens": 300, "prompt_tokens_details": {"cached_tokens": count - 300}},
            "cached unseen": {"prompt_tokens": more or 1024},
            "uncounted": {"prompt_tokens": 0},
        }[kind]

    server.script = counting(*TEXTS[0], usage)
    assert score().scored == 4


def test_a_refusal_for_length_is_asked_again_and_one_by_a_filter_is_not(sql, server, score):
    sql.save([record(0, "Long.", "Long."), record(1, "Rude.")])
    replies = {
        "Long.": fails(400, "The context is too short."),
        "Rude.": fails(400, "Our content filter was triggered."),
    }
    server.script = lambda call: replies.get(call.data.get("answer"))
    assert score().unscored == {"rejected": 4, "filtered": 2}
    counts = score()
    assert (counts.unscored, counts.already_judged) == ({"rejected": 4}, 2)
    replies.clear()
    assert score().scored == 4
    assert "Rude." not in json.dumps([call.data for call in server.calls[-3:]])


def test_a_refusal_that_an_earlier_release_stored_is_asked_again_and_then_paid_for_once(sql, server, score):
    sql.save([record(0)])
    key = next(sql.bodies("faq")).key
    digest = fingerprint(["127.0.0.1", prompts.questions(ANSWER).request("m")])
    keep_judgement(sql, key, digest, msgspec.json.encode({"reason": "rejected"}))
    sql.save_scores("model/1:m@127.0.0.1+words", {key: [{"faithfulness": 0.5, "answer_relevance": "rejected"}]})
    score()
    assert entries(sql) == [{"faithfulness": 0.5, "answer_relevance": pytest.approx(1 / 3)}]
    sql.save([record(1)])
    score()
    assert server.tasks().count("questions") == 1
