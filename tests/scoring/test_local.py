import json
import random
import sys
from statistics import fmean

import pytest
from typer.testing import CliRunner

import shadowlane as sl
from shadowlane.cli import app
from shadowlane.errors import ShadowlaneError
from shadowlane.scoring import local
from shadowlane.scoring.claims import sentences
from shadowlane.scoring.lexical import LEXICAL
from shadowlane.scoring.sample import Sample

POLICY = "Customers can return shoes within 30 days. Refunds are paid to the original card. Shipping is free in Canada."
OTTERS = "Sea otters sleep on their backs. They hold hands so that they do not drift apart."


@pytest.fixture(scope="module")
def score(local_extra):
    judge = local.local_judge()

    def score(answer, contexts=(POLICY,), metric="faithfulness", **texts):
        return judge.scorers[metric](Sample(answer=answer, contexts=contexts and list(contexts), **texts))

    return score


@pytest.fixture
def stored(tmp_path):
    def run(name, output):
        return {"name": name, "output": output, "contexts": [OTTERS, POLICY]}

    record = {
        "experiment": "shop",
        "id": "1",
        "input": {"question": "Is shipping free in Canada?"},
        "reference": "Shipping is free in Canada.",
        "primary": run("primary", "Shipping is free in Canada."),
        "candidates": [run("shadow", "Shipping is not free in Canada.")],
    }
    (tmp_path / "records.jsonl").write_text(json.dumps(record))
    command("import", "records.jsonl")


@pytest.fixture
def unloaded(monkeypatch):
    monkeypatch.setattr(local, "_models", local._models.__wrapped__)


def command(*words):
    """In this process, where PyTorch and the models are loaded once."""
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0


def lexical_score(answer, context):
    return LEXICAL.scorers["faithfulness"](Sample(answer=answer, contexts=[context]))


@pytest.mark.parametrize(
    ("context", "denial"),
    [
        (POLICY, "Shipping is not free in Canada."),
        ("Der Versand nach Kanada ist kostenlos.", "Der Versand nach Kanada ist nicht kostenlos."),
        ("顾客可以在三十天内退还鞋子。", "顾客不可以在三十天内退还鞋子。"),
    ],
)
def test_a_denial_in_the_words_of_the_context_is_unsupported(score, context, denial):
    assert (lexical_score(denial, context), score(denial, [context]), score(context, [context])) == (1, 0, 1)


@pytest.mark.parametrize(
    "restated",
    ["Buyers may send footwear back within 30 days.", "Kunden können Schuhe innerhalb von 30 Tagen zurückgeben."],
)
def test_a_paraphrase_or_a_translation_is_supported(score, restated):
    assert (lexical_score(restated, POLICY), score(restated)) == (0, 1)


def test_faithfulness_is_the_share_of_supported_claims(score):
    answer = "Shoes can be returned within 30 days [1]. Refunds go to the original card. Shipping is free in Canada. "
    assert score(answer + "Every order comes with a gift.") == 0.75


@pytest.mark.parametrize("changed", ["Customers can return shoes within 60 days.", "Shipping is free in Mexico."])
def test_a_changed_number_or_name_is_unsupported(score, changed):
    assert score(changed) == 0


@pytest.mark.parametrize(
    ("answer", "contexts", "expected"),
    [
        ("I don't know.", [POLICY], "abstained"),
        ("Yes.", [POLICY], "no_claims"),
        ("Shipping is free.", None, "no_contexts"),
        ("Shipping is free.", [], 0),
        ("Shipping is free.", ["", "?!"], 0),
    ],
)
def test_nothing_to_compare_never_counts_as_faithful(score, answer, contexts, expected):
    assert score(answer, contexts) == expected


def test_a_summary_is_held_against_the_whole_of_a_long_text(score):
    filler = " ".join(f"Branch {number} opened a new warehouse." for number in range(150))
    text = f"The company makes bicycles. {filler} Profits fell sharply last winter."
    summary = "The company makes bicycles, and profits fell sharply last winter. "
    assert score(summary, [text], question=f"Summarise: {text}") == 1
    assert score(summary + "Profits rose last winter.", [text], question=f"Summarise: {text}") == 0.5


def test_the_end_of_a_text_without_full_stops_is_read(score):
    transcript = "well you know we talked about this and that " * 80 + "and the museum is closed on holidays"
    assert score("The museum is closed on holidays. The museum is not closed on holidays.", [transcript]) == 0.5


def test_an_answer_on_the_topic_is_more_relevant_and_an_evasion_is_not_at_all(score):
    def relevance(answer):
        return score(answer, [POLICY, OTTERS], "answer_relevance", question="How long do I have to return shoes?")

    assert relevance("You can send them back for a month.") > relevance("Otters sleep on their backs.") + 0.2
    assert relevance("30 days") == pytest.approx(relevance("Customers can return shoes within 30 days."), abs=1e-4)
    assert (relevance("I don't know."), relevance("Yes.")) == (0, "no_claims")


def test_context_metrics_give_the_known_answers(score):
    def against(reference, metric, contexts):
        return score("", contexts, f"context_{metric}", reference=reference)

    free, other = "Shipping is free in Canada.", "Orders to Canada are shipped for free."
    assert against(free, "precision", [POLICY, OTTERS, other]) == pytest.approx(5 / 6)
    assert against(free, "precision", [OTTERS, POLICY, other]) == pytest.approx(7 / 12)
    assert against(free, "precision", [OTTERS, "Shipping is not free in Canada."]) == 0
    assert against(f"{free} Otters hold hands. Gifts are wrapped.", "recall", [POLICY, OTTERS]) == pytest.approx(2 / 3)
    assert against("Yes", "precision", [POLICY]) == against("Yes", "recall", [POLICY]) == "no_statements"
    assert against(None, "precision", [POLICY]) == "no_reference"


@pytest.mark.parametrize("language", ["en", "de", "zh"])
def test_xquad_text_fits_its_own_paragraph_and_not_another(score, shared_data, language):
    articles = json.loads((shared_data / "xquad" / f"xquad.{language}.json").read_bytes())["data"]
    paragraphs = [article["paragraphs"][0] for article in random.Random(0).sample(articles, 3)]

    def means(offset):
        rows = []
        for at, paragraph in enumerate(paragraphs):
            asked, source = paragraph["qas"][0], paragraphs[at - offset]
            texts = {"question": asked["question"], "reference": asked["answers"][0]["text"]}
            sentence, short = next(sentences(source["context"])).text, source["qas"][0]["answers"][0]["text"]
            rows.append(
                (
                    score(sentence, [paragraph["context"]]),
                    score(short, [source["context"]], "answer_relevance", **texts),
                    score(short, [source["context"]], "context_recall", **texts),
                )
            )
        return [fmean(column) for column in zip(*rows, strict=True)]

    for own, other in zip(means(0), means(1), strict=True):
        assert own >= 0.5
        assert other <= 0.2


def test_the_command_stores_all_four_metrics_under_the_judges_name(local_extra, stored):
    command("score", "--judge", "local")
    metrics = sl.compare("shadowlane.db").comparisons[0].metrics
    assert [metric.judge for metric in metrics.values()] == ["local/1"] * 4
    assert (metrics["faithfulness"].primary, metrics["faithfulness"].candidate) == (1, 0)
    assert (metrics["context_precision"].primary, metrics["context_recall"].primary) == (0.5, 1)


def test_a_model_that_cannot_be_downloaded_is_named(local_extra, stored, unloaded, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(ShadowlaneError, match=r"(?s)cannot load sentence-transformers/.*HF_HOME"):
        command("score", "--judge", "local")


def test_a_missing_extra_gives_the_install_command(stored, unloaded, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "shadowlane.scoring.local_models", raising=False)
    with pytest.raises(ShadowlaneError, match=r'pip install ".*\[local\]'):
        command("score", "--judge", "local")
