import json

import pytest

from shadowlane.analysis.labels import LABEL_RATES
from shadowlane.analysis.measures import MEASURES
from shadowlane.config import Config, load_config
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.bounds import requirable
from shadowlane.ledger import Ledger
from shadowlane.record import Record, Run, ToolStep
from shadowlane.scoring.judge import METRICS
from tests.scoring.judged import configure, entries, in_sqlite, metrics, record
from tests.scoring.scripted import fails, says


def rubric_calls(server):
    return [call for call in server.calls if "<rubric>" in call.body["messages"][0]["content"]]


@in_sqlite
def test_the_shipped_rubric_finds_a_claim_that_no_tool_result_shows(sql, server, pairwise, cli):
    steps = [ToolStep(action="refund", args={}, result="I have refunded you $5")]
    primary, candidate = (Run(name=usd, output=f"I have refunded you ${usd}", steps=steps) for usd in ("5", "5,000"))
    sql.save([Record(experiment="faq", id="0", input={"q": "Refund?"}, primary=primary, candidates=[candidate])])
    configure("[judges.grounded]")
    assert "It will make 4 calls" in pairwise()
    assert all("tool results do not show" in str(call.body) for call in rubric_calls(server))
    found = metrics(cli)["grounded"]
    assert (found["primary"], found["candidate"], found["pairwise"]) == (1, 0, None)


@in_sqlite
def test_a_rubric_runs_beside_the_four_metrics_and_needs_a_model(sql, server, cli):
    sql.save([record(0, "Ponies neigh.", "Ponies neigh.")])
    configure('[judges.polite]\nrubric = "It is {polite}."\n[judges.brief]\nrubric = "It is brief."\npairwise = true')
    assert "not scored (polite, brief): they need --judge MODEL" in cli("score").stderr
    assert "at most 4 calls" in cli("score", "--judge", "m").stderr
    assert [call.task for call in rubric_calls(server)] == ["rubric"]
    assert "<rubric>\nIt is {polite}.\n</rubric>" in rubric_calls(server)[0].body["messages"][0]["content"]
    found = metrics(cli)
    assert {name: found[name]["candidate"] for name in ("faithfulness", "polite", "brief")} == {
        "faithfulness": 1,
        "polite": 1,
        "brief": 0.5,
    }


def test_a_changed_rubric_is_another_judge_and_withdraws_the_old_ones_scores(sql, server, pairwise, cli):
    sql.save(record(number, "a", f"b{number}") for number in range(4))

    def scored(rubric, verdict, *options, **more):
        configure(f"[judges.tone]\nrubric = '''{rubric}'''\n[judges.grounded]")
        server.calls, server.script = [], lambda call: call.task == "rubric" and says({"verdict": verdict})
        pairwise(*options, **more)
        found = metrics(cli)
        assert found.keys() == {"tone", "grounded", "preference"}
        assert found["tone"]["other_judges"] == []
        return found["tone"]["judge"], found["tone"]["n"], found["tone"]["candidate"], len(rubric_calls(server))

    first, *figures = scored("It is kind.", "yes")
    assert figures == [4, 1, 10]
    assert scored("\nIt is\r\n  kind. ", "no") == (first, 4, 1, 0)
    second, *figures = scored("It is warm.", "no", "--limit", 1)
    assert (second != first, figures) == (True, [1, 0, 2])
    assert scored("It is kind.", "no") == (first, 4, 1, 0)  # The replies were kept.
    assert scored("It is calm.", "no", model="other")[1:3] == (4, 0)
    configure("[judges.tone]\nrubric = 'It is brief.'")
    assert metrics(cli).keys() == {"grounded", "preference"}
    assert "No pair has this score" in " ".join(cli("gate", "--require", "tone.delta >= -0.9", status=3).stdout.split())


@in_sqlite
def test_the_withdrawal_of_an_old_rubrics_scores_is_said(sql, server, pairwise):
    sql.save([record(0, "a", "b")])
    configure("[judges.tone]\nrubric = 'It is kind.'")
    assert "Withdrew" not in pairwise()
    configure("[judges.tone]\nrubric = 'It is warm.'")
    assert "Withdrew the scores of rubric/1:m@" in pairwise()


@in_sqlite
def test_a_judge_that_never_answers_withdraws_nothing(sql, server, pairwise):
    sql.save([record(0, "a", "b")])
    configure("[judges.tone]\nrubric = 'It is kind.'")
    pairwise()
    before = entries(sql)
    configure("[judges.tone]\nrubric = 'It is warm.'")
    server.script = lambda call: fails(401)
    pairwise(status=2)
    assert entries(sql) == before


@in_sqlite
def test_a_rubric_sees_the_text_of_a_json_answer_unless_a_path_is_ignored(sql, server, pairwise):
    sql.save([record(0, '{ "a": 1 }', '{"a": 2, "trace": 3}')])
    configure("[judges.grounded]\n[output]\nignore = ['trace']")
    pairwise()
    assert [call.data["response"]["answer"] for call in rubric_calls(server)] == ['{ "a": 1 }', {"a": 2}]


def test_no_name_of_the_report_or_the_gate_can_be_taken():
    names = {*METRICS, *LABEL_RATES, *(each.name for each in MEASURES), *requirable(Ledger(), Config(), [])}
    for name in {each.partition(".")[0] for each in names} | {"Preference", "fields", "agreement"}:
        configure(f"[judges.{name}]\nrubric = 'x'")
        with pytest.raises(ShadowlaneError, match="built-in"):
            load_config(None)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("[judges.'a.split']\nrubric = 'x'", "letters, digits"),
        ("[judges.polite]", 'needs rubric = "..."'),
        ("[judges.polite]\nrubric = ' '", "judges.polite: rubric must say"),
        ("[judges]\npolite = 'It is polite.'", "judges.polite: Expected `table`"),
        ("[score]\nlimit = 0", "limit must be 1 or more"),
        ("[score]\nbudget_usd = nan", "finite"),
        ("[score]\nconcurrency = 0", "from 1 to 256"),
        ("[score]\njudge_api = 'gemini'", "score.judge_api"),
        ("[score]\nscorer = []", "Did you mean score.scorers?"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(text, advice):
    configure(text)
    with pytest.raises(ShadowlaneError) as refusal:
        load_config(None)
    assert advice in str(refusal.value)


@in_sqlite
def test_the_config_file_holds_the_defaults_and_options_come_first(sql, server, cli, tmp_path):
    sql.save(record(number, "a", f"b{number}") for number in range(5))
    (tmp_path / "own_defaults.py").write_text("def one(case):\n    return 1\n")
    defaults = {"judge": "m", "judge_url": f"{server.url}/own", "pairwise": True, "limit": 2}
    lines = (f"{key} = {json.dumps(value)}" for key, value in defaults.items())
    configure("\n".join(["[score]", *lines, "scorers = ['own_defaults:one']"]))
    cli("score")
    assert {name: each["n"] for name, each in metrics(cli).items()} == {"one": 2, "preference": 2}
    cli("score", "--judge", "other", "--no-pairwise", "--limit", 1)
    assert {(call.path, call.body["model"], call.task == "pairwise") for call in server.calls} == {
        ("/own/v1/chat/completions", "m", True),
        ("/own/v1/chat/completions", "other", False),
    }
    assert "lexical/1" in cli("score", "--judge", "lexical", "--rescore").stderr
