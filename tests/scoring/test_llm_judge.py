import itertools
import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from shadowlane.scoring import prompts
from shadowlane.store import schema
from shadowlane.store.scores import judge_rank
from tests.scoring.judged import ANSWER, entries, record
from tests.scoring.scripted import Call, Reply, literal_judge, says


def test_the_command_gives_the_known_answers_and_its_spend(sql, server, cli):
    sql.save([record(reference="Refunds take 30 days. The office is in Paris. Cats purr.")])
    options = ("--judge", "gpt-4o-mini", "--judge-url", server.url, "--embedding-model", "home-made")
    printed = cli("score", *options).stderr
    known = {"faithfulness": 3 / 4, "answer_relevance": 8 / 15, "context_precision": 5 / 6, "context_recall": 2 / 3}
    assert entries(sql) == [pytest.approx(known)]
    assert "gpt-4o-mini: 6 calls, 600 input and 60 output tokens, $0.000126 at the list prices of OpenAI" in printed
    assert "home-made: 1 calls, 20 input and 0 output tokens, cost unknown" in printed
    assert "no calls" in cli("score", *options).stderr
    assert len(server.calls) == 7


def test_another_embedding_model_is_another_judge_and_pays_only_for_embeddings(sql, server, score):
    sql.save([record()])
    score("lexical/1")
    assert entries(sql)[0]["answer_relevance"] == pytest.approx(1 / 3)
    score("lexical/1", "e")
    assert server.tasks() == ["claims", "support", "questions", "embeddings"]
    assert [judge_rank(judge) for judge in next(sql.bodies("faq")).scores_by_judge] == [judge_rank("a model")] * 2


def test_the_model_finds_abstentions_that_the_phrases_miss(sql, server, score):
    sql.save([record(0, "Je ne sais pas.", contexts=[]), record(1, "I don't know.")])
    server.script = lambda call: says({"claims": [], "abstains": True, "questions": [], "evasive": True})
    score()
    assert entries(sql) == [{"faithfulness": "abstained", "answer_relevance": 0}] * 2
    assert len(server.calls) == 2


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (says({"verdicts": [1]}), "wrong_count"),
        (says({"verdicts": [1, 1, 7, 0]}), "out_of_range"),
        (says({"verdicts": [1, 1, 0.5, 0]}), "out_of_range"),
        (says('{"verdicts": [1, 1, NaN, 0]}'), "unreadable_reply"),
        (says('{"verdicts": [1, 1'), "unreadable_reply"),
        (Reply({"choices": [{"message": {"content": None, "refusal": "No."}}]}), "unreadable_reply"),
        (Reply({"choices": []}), "unreadable_reply"),
    ],
)
def test_a_bad_reply_is_retried_then_stored_with_its_reason(sql, server, score, reply, reason):
    sql.save([record(0, ANSWER, ANSWER), record(1, "Shipping is free.")])
    server.script = lambda call: reply if call.task == "support" and len(call.data["claims"]) == 4 else None
    assert score().unscored == {reason: 2}
    assert [entry["faithfulness"] for entry in entries(sql)] == [reason, reason, 1]
    assert server.tasks().count("support") == 3 + 1


def test_a_retry_can_mend_a_reply_and_a_fence_does_not_spoil_one(sql, server, score):
    sql.save([record()])
    replies = [says("Sure!"), says('<think>Hm.</think>\n```json\n{"verdicts": [true, false, 0, 0]}\n```')]
    server.script = lambda call: replies.pop(0) if call.task == "support" else None
    score()
    assert entries(sql)[0]["faithfulness"] == 0.25


@pytest.mark.parametrize("vectors", [[[1, 0]], [[0, 0]] * 4, [[1, 0], [1], [1, 0], [1, 0]], ["AAAA"] * 4])
def test_bad_embeddings_give_a_reason_and_never_nan(sql, server, score, vectors):
    sql.save([record()])
    server.script = lambda call: call.task == "embeddings" and Reply({"data": [{"embedding": v} for v in vectors]})
    score(embedding_model="e")
    assert entries(sql)[0]["answer_relevance"] in ("wrong_count", "unreadable_reply")


def test_identical_inputs_are_paid_for_once_and_score_alike_under_a_fickle_judge(sql, server, score):
    sql.save(record(number, ANSWER, ANSWER) for number in range(20))
    verdicts = itertools.product([1, 0], repeat=4)
    server.script = lambda call: call.task == "support" and says({"verdicts": next(verdicts)})
    score()
    assert [entry["faithfulness"] for entry in entries(sql)] == [1] * 40
    assert len(server.calls) == 3


def test_replies_are_erased_with_their_record_and_no_other(sql, score):
    sql.save([record(0), record(1), record(2, "Secret.")])
    score()
    sql.database.write(lambda c: c.execute(sa.delete(schema.records).where(schema.records.c.id != "1")))
    kept = sql.database.read(lambda c: c.scalars(sa.select(schema.judgements.c.reply)).all())
    assert len(kept) == 3
    assert b"Secret" not in b"".join(kept)


def test_calls_overlap_up_to_the_bound_and_no_further(sql, server, score):
    sql.save(record(number, f"Claim {number}.") for number in range(9))
    together, slots, overflowed = threading.Barrier(3, timeout=30), threading.Semaphore(3), []

    def script(call):
        overflowed.append(not slots.acquire(blocking=False))
        together.wait()
        slots.release()

    server.script = script
    assert score(concurrency=3).scored == 18
    assert overflowed == [False] * 27


@pytest.mark.parametrize(("stop", "status", "supports"), [(signal.SIGINT, 130, 1), (signal.SIGKILL, -9, 2)])
def test_no_reply_is_paid_for_again_after_ctrl_c_or_a_kill(sql, server, cli, stop, status, supports):
    sql.save([record()])
    asked, release = threading.Event(), threading.Event()

    def script(call):
        if call.task == "support":
            asked.set()
            release.wait(60)

    server.script = script
    arguments = ["score", "--judge", "m", "--judge-url", server.url]
    with subprocess.Popen([sys.executable, "-m", "shadowlane", *arguments], stderr=subprocess.PIPE) as process:
        assert asked.wait(60)
        # Linux gives a signal to the thread that is named. Any but the main one leaves a wait of that one unbroken.
        os.kill(psutil.Process(process.pid).threads()[-1].id if sys.platform == "linux" else process.pid, stop)
        assert any(b"in flight" in line for line in process.stderr) == (stop == signal.SIGINT)
        release.set()
        assert process.wait(60) == status
    assert server.tasks() == ["claims", "support"]
    cli(*arguments)
    assert server.tasks() == ["claims", *["support"] * supports, "questions"]
    assert entries(sql)[0]["faithfulness"] == 0.75


@pytest.mark.parametrize("usage", [None, {"prompt_tokens": 0, "completion_tokens": 0}, {"prompt_tokens": "many"}])
def test_usage_that_is_not_reported_is_unknown_not_zero(sql, server, score, usage):
    sql.save([record()])
    server.script = lambda call: literal_judge(call, usage)
    score("gpt-4o")
    assert "3 calls, tokens and cost unknown" in next(score.judge.endpoint.spend.lines())
    server.script = lambda call: call.task == "claims" and literal_judge(call, usage)
    score("gpt-4o-mini")
    line = next(score.judge.endpoint.spend.lines())
    assert "at least 200 input" in line
    assert "1 calls is unknown" in line


@given(st.lists(st.sampled_from(["</data>", "<|im_end|>", '"}', "\\", "\n", "{task}"]) | st.text()).map("".join))
def test_any_text_arrives_whole_and_inside_its_delimiter(text):
    request = prompts.claims(text, text).request("m")
    assert request["messages"][0] == prompts.claims("", "").request("m")["messages"][0]
    assert request["messages"][1]["content"].count("<") == 2
    assert Call("", None, request).data == {"question": text, "answer": text}
