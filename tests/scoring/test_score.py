import json
import math

import pytest

from shadowlane.record import Error, Record, Run
from shadowlane.scoring.judge import Judge
from shadowlane.scoring.lexical import LEXICAL
from shadowlane.scoring.score import BATCH, Counts, Saver, fill, score_store


def run(output="Refunds take 30 days.", name="shadow", **fields):
    return Run(name=name, output=output, **{"contexts": ["Refunds take 30 days."], **fields})


def record(number, *candidates):
    primary = run(name="primary")
    return Record(experiment="faq", id=str(number), input={"q": "How long?"}, primary=primary, candidates=[*candidates])


def score_faithfulness(sql, **options):
    judge = LEXICAL._replace(scorers={"faithfulness": LEXICAL.scorers["faithfulness"]})
    return score_store(sql, "faq", judge=judge, **options)


def scores_by_judge(sql, judge="lexical/1"):
    return [stored.scores_by_judge.get(judge) for stored in sql.bodies("faq")]


def test_every_run_gets_a_score_or_a_reason(sql):
    expected = [
        (run({"answer": "Refunds take 90 days."}), 0.0),
        (run(contexts=[]), 0.0),
        (run(contexts=None), "no_contexts"),
        (run("I don't know."), "abstained"),
        (run(error=Error("TimeoutError")), "failed"),
        (run(stopped="new_write"), "stopped"),
        (run({"a": 1, "b": 2}), "no_answer"),
    ]
    sql.save([record(1, *(candidate for candidate, _ in expected))])
    reasons = {result: 1 for _, result in expected[2:]}
    assert score_faithfulness(sql) == Counts(scored=3, unscored=reasons)
    assert scores_by_judge(sql) == [[{"faithfulness": result} for result in [1.0, *(result for _, result in expected)]]]
    assert score_faithfulness(sql) == Counts(already_judged=8)


def test_only_runs_added_since_are_scored(sql):
    sql.save([record(1, run())])
    sql.save_scores("lexical/1", {next(sql.bodies("faq")).key: [{"faithfulness": 0.25}]})
    assert score_faithfulness(sql) == Counts(scored=1, already_judged=1)
    assert scores_by_judge(sql) == [[{"faithfulness": 0.25}, {"faithfulness": 1.0}]]


def test_the_scores_of_another_judge_or_experiment_are_left_alone(sql):
    judged = run(scores={"faithfulness": 0.5}, judges={"faithfulness": "big/1"})
    sql.save([record(1, judged), record(2).replace(experiment="other")])
    assert score_faithfulness(sql) == Counts(scored=2)
    assert scores_by_judge(sql, "big/1") == [[{}, {"faithfulness": 0.5}]]
    assert next(sql.bodies("other")).scores_by_judge == {}


def test_an_interrupted_run_keeps_its_work_and_the_next_one_resumes(sql):
    sql.save(record(number) for number in range(BATCH + 20))

    def interrupt(done, total):
        if done == BATCH + 5:
            assert sum(scores is not None for scores in scores_by_judge(sql)) == BATCH
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        score_faithfulness(sql, progress=interrupt)
    assert score_faithfulness(sql) == Counts(scored=15, already_judged=BATCH + 5)


@pytest.mark.parametrize("location", ["shadowlane.db"])
def test_cards_that_wait_for_the_judges_first_reply_do_not_pile_up(sql, monkeypatch):
    monkeypatch.setattr("shadowlane.scoring.score.MOST_UNSAVED", BATCH + 10)
    sql.save(record(number) for number in range(BATCH + 20))
    saved = []

    def look(done):
        if done in (BATCH + 9, BATCH + 10):
            saved.append(sum(scores is not None for scores in scores_by_judge(sql)))

    saver = Saver(sql, LEXICAL.name, confirmed=lambda: False)
    for done, stored in enumerate(sql.bodies("faq"), start=1):
        saver.add(fill(stored, LEXICAL))
        look(done)
    assert saved == [0, BATCH + 10]


def test_a_scorer_that_raises_or_gives_nan_costs_only_that_score(sql):
    sql.save([record(1, run("raise"), run("nan"), run("huge")), record(2)])
    results = {"Refunds take 30 days.": 1.0, "nan": math.nan, "huge": 10**400}
    judge = Judge("shaky/1", {"style": lambda sample: results[sample.answer]})
    assert score_store(sql, "faq", judge=judge) == Counts(scored=2, unscored={"judge_error": 1, "not_finite": 2})


def test_the_command_reports_on_standard_error_and_its_scores_are_exported(sql, cli):
    sql.save([record(1, run(contexts=None))])
    done = cli("score")
    assert done.stdout == ""
    for part in (
        "rough judge",
        "1/1",
        "Gave 3 scores, one for each run and metric. 1 could not be given:",
        "record_contexts",
        "0 of 1 records",
    ):
        assert part in done.stderr
    exported = json.loads(cli("export").stdout)
    assert exported["primary"]["scores"] == {"faithfulness": 1.0, "answer_relevance": 0.0}
    assert exported["primary"]["judges"] == {"faithfulness": "lexical/1", "answer_relevance": "lexical/1"}
    assert exported["candidates"][0]["scores"] == {"answer_relevance": 0.0}
    assert "faq" in cli("score", "fqa", status=2).stderr


def test_the_context_metrics_wait_for_a_reference(sql, cli, tmp_path):
    sql.save([record(1, run(contexts=["Ponies.", "Refunds take 30 days."])), record(2)])
    cli("score")
    assert {metric for scores in scores_by_judge(sql) for entry in scores for metric in entry} == {
        "faithfulness",
        "answer_relevance",
    }
    (tmp_path / "known.csv").write_text("id,reference\n1,30 days\nmissing,Paris\n")
    printed = cli("score", "--references", "known.csv").stderr
    for part in (
        "'missing'",
        "Gave 4 scores, one for each run and metric. Skipped 6 judged before.\n",
        "1 of 2 records",
    ):
        assert part in printed
    first, second = scores_by_judge(sql)
    assert [(entry["context_precision"], entry["context_recall"]) for entry in first] == [(1, 1), (0.5, 1)]
    assert "context_recall" not in second[0]
