"""The votes that two real judges gave on LLMBar, replayed through the pairwise judge."""

import json
from pathlib import Path

import pytest

from benchmarks import pairwise as benchmark
from tests.scoring.judged import in_sqlite
from tests.scoring.scripted import says

# By subset: the pairs, those right in both orders, and those with the same choice in both. From Zeng et al.
PUBLISHED = {
    "gpt-4": {"natural": (100, 93, 95), "neighbor": (134, 101, 125)},
    "gpt-3.5": {"natural": (100, 67, 71), "neighbor": (134, 7, 96)},
}


def replaying(pairs):
    """A vote is the number of the output that won: first with output 1 shown first, and then with output 2."""
    orders = {
        (pair["input"], pair[f"output_{first}"], pair[f"output_{3 - first}"]): (pair, first)
        for pair in pairs
        for first in (1, 2)
    }
    known = {json.dumps(shown(*key), sort_keys=True): found for key, found in orders.items()}

    def script(call):
        pair, first = known[json.dumps(call.data, sort_keys=True)]
        vote = pair["votes"][call.body["model"]][first - 1]
        return says({"reason": "Recorded.", "verdict": "A" if vote == first else "B"})

    return script


def shown(question, first, second):
    return {"conversation": {"question": question}, "A": {"answer": first}, "B": {"answer": second}}


@in_sqlite
@pytest.mark.parametrize("model", PUBLISHED)
def test_the_recorded_votes_give_the_published_table(sql, server, pairwise, cli, shared_data, model):
    pairs = [pair for pair in benchmark.read_pairs(shared_data / "llmbar") if pair["subset"] in PUBLISHED[model]]
    sql.save(map(benchmark.record, pairs))
    server.script = replaying(pairs)
    assert "It will make 468 calls" in pairwise(model=model)
    assert len(server.calls) == 468
    rows = benchmark.table(sql, f"pairwise/1:{model}@127.0.0.1")
    assert {name: (row.pairs, row.right, row.same_choice) for name, row in rows.items() if name != "all"} == PUBLISHED[
        model
    ]
    [comparison] = json.loads(cli("report", "--format", "json").stdout)["comparisons"]
    reported = comparison["metrics"]["preference"]["pairwise"]
    assert reported["order_changed"] == reported["ties"] == 234 - rows["all"].same_choice


def test_one_command_measures_a_judge_on_the_authors_own_files(server, capsys):
    (folder := Path("LLMBar/Dataset/LLMBar/Adversarial/Neighbor")).mkdir(parents=True)
    pairs = [{"input": f"Question {n}", "output_1": "Never.", "output_2": "30 days.", "label": 2} for n in range(3)]
    (folder / "dataset.json").write_text(json.dumps([*pairs, pairs[0] | {"input": "Last", "label": 1}]))
    for _ in range(2):
        benchmark.main(["--judge", "m", "--judge-url", server.url, "--data", "LLMBar"])
        assert "neighbor 4 3 75% [30%, 95%] 1 4 0" in " ".join(capsys.readouterr().out.split())
        assert len(server.calls) == 8


def test_without_the_data_the_benchmark_says_where_to_get_it(server):
    with pytest.raises(SystemExit, match=r"git clone \S+princeton-nlp/LLMBar"):
        benchmark.main(["--judge", "m", "--data", "nowhere"])
