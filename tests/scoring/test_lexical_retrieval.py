import json
from statistics import fmean

import pytest

from examples import rag
from shadowlane.scoring.lexical import LEXICAL
from shadowlane.scoring.sample import Sample

LANGUAGES = [
    ("How long do refunds take?", "30 days", "Refunds take 30 days.", "The office is in Paris."),
    ("Wie lange dauern Erstattungen?", "30 Tage", "Erstattungen dauern 30 Tage.", "Das Büro ist in Paris."),
    ("退款需要多久？", "30天", "退款需要30天。", "办公室在巴黎。"),
]


def score(metric, **fields):
    return LEXICAL.scorers[metric](Sample(**{"answer": "", "contexts": []} | fields))


@pytest.mark.parametrize(("question", "short", "fitting", "other"), LANGUAGES)
def test_an_answer_is_relevant_however_short_and_another_subject_or_an_echo_is_not(question, short, fitting, other):
    def relevance(answer):
        return score("answer_relevance", question=question, answer=answer, contexts=[f"{other} {fitting}"])

    assert relevance(short) == relevance(fitting) >= 0.5
    assert relevance(other) == relevance(question) == relevance("I don't know.") == 0


@pytest.mark.parametrize(("question", "short", "fitting", "other"), LANGUAGES)
def test_the_context_metrics_give_the_known_answers(question, short, fitting, other):
    for contexts, precision in [([fitting, other, fitting], 5 / 6), ([other, fitting, fitting], 7 / 12), ([other], 0)]:
        fields = {"question": question, "reference": short, "contexts": contexts}
        assert score("context_precision", **fields) == pytest.approx(precision)
        assert score("context_recall", **fields) == (precision > 0)
    reference = f"{fitting} {other} Ponies fly."
    assert score("context_recall", reference=reference, contexts=[other, fitting]) == pytest.approx(2 / 3)


def test_what_words_cannot_show_is_unknown_not_zero():
    fields = {"question": "Is shipping free?", "answer": "Yes.", "reference": "Yes", "contexts": ["Shipping is free."]}
    assert score("answer_relevance", **fields) == "no_claims"
    assert score("context_precision", **fields) == score("context_recall", **fields) == "no_statements"


@pytest.mark.parametrize("language", ["en", "de", "zh"])
def test_on_xquad_a_crippled_retriever_scores_clearly_lower(shared_data, language):
    articles = json.loads((shared_data / "xquad" / f"xquad.{language}.json").read_bytes())["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]

    def means(terms):
        pipeline = rag.Pipeline([paragraph["context"] for paragraph in paragraphs], terms)
        samples = [
            Sample(question=q, answer=pipeline.answer(q), contexts=pipeline.search(q), reference=reference)
            for q, reference in ((p["qas"][0]["question"], p["qas"][0]["answers"][0]["text"]) for p in paragraphs)
        ]
        metrics = ("answer_relevance", "context_precision", "context_recall")
        return [fmean(s for s in map(LEXICAL.scorers[m], samples) if not isinstance(s, str)) for m in metrics]

    sound, crippled = means(rag.words), means(rag.opening_words)
    print(language, sound, crippled)
    assert sound[0] > crippled[0] + 0.15
    for good, bad in zip(sound[1:], crippled[1:], strict=True):
        assert good > max(0.85, bad + 0.3)
