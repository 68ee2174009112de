import json
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import judges
from shadowlane.scoring.claims import sentences
from shadowlane.scoring.lexical import LEXICAL, verdicts
from shadowlane.scoring.sample import Sample

POLICY = ["Refunds take 30 days. Shipping is free above 1,000 euros.", "Our office is in Paris and opens on Monday."]


def score(answer, contexts=POLICY, question=None):
    return LEXICAL.scorers["faithfulness"](Sample(question=question, answer=answer, contexts=contexts))


@pytest.mark.parametrize(
    ("true", "invented"),
    [
        ("Refunds take 30 days. Shipping is free. The office opens on Monday. ", "Every buyer gets a pony."),
        ("Erstattungen dauern ca. 30 Tage. Der Versand ist frei. Wir öffnen am 3. Mai. ", "Käufer erhalten ein Pony."),
        ("退款需要30天。运费全免。办公室周一开门。", "每位顾客获赠一匹小马。"),
    ],
)
def test_three_supported_claims_of_four_score_three_quarters(true, invented):
    answer = true + invented
    found = verdicts(Sample(answer=answer, contexts=[true]))
    assert [verdict.supported for verdict in found] == [True, True, True, False]
    assert answer[found[-1].claim.start : found[-1].claim.end] == invented
    assert score(answer, [true]) == 0.75


@pytest.mark.parametrize(
    "answer",
    [
        "30 days",
        "30.",
        "A refund takes 30 days [1].",
        "According to document 2, the office is in Paris.",
        "Shipping is free above 1000.00 euros.",
        "Here is what I found:\n1. Refunds take 30 days\n2. Shipping is free\n\nI hope this helps! Anything else?",
        "Yes. Refunds take ３０ days.",
    ],
)
def test_form_does_not_cost_support(answer):
    assert score(answer) == 1


@pytest.mark.parametrize(
    "answer",
    ["Refunds take 60 days.", "Our office is in Berlin and opens on Monday.", "London", "3", "Refunds take ages."],
)
def test_another_number_name_or_answer_is_unsupported(answer):
    assert score(answer, question="How long do refunds take?") == 0


def test_repeating_the_question_earns_no_support():
    assert score("Ponies eat marzipan.", question="Do ponies eat marzipan?") == 0


def test_a_summary_may_repeat_its_long_input():
    article = " ".join(POLICY) + " " + " ".join(f"Aisle {number} is stocked." for number in range(40))
    assert score("Refunds usually take 30 days. Buyers get ponies.", [article], question=article) == 0.5


def test_an_answer_of_common_words_is_still_looked_up():
    assert score("The Who", ["The Who played last."]) == 1
    assert score("The Who") == 0


def test_a_sentence_that_ends_in_a_colon_and_leads_into_nothing_is_a_claim():
    assert score("Refunds take 90 days:") == score("退款需要90天：") == 0
    assert score("Refunds take 30 days:") == 1
    assert score("Refunds take 30 days. Buyers get ponies:") == 0.5
    assert score("Here is the result:\nI don't know.") == "abstained"


def test_a_bare_yes_cannot_be_checked():
    assert score("Yes.") == "no_claims"


@pytest.mark.parametrize("contexts", [[], ["", " "]])
@pytest.mark.parametrize("answer", ["Refunds take 30 days.", "Yes."])
def test_an_answer_from_no_contexts_is_unsupported(answer, contexts):
    assert score(answer, contexts) == 0


def test_contexts_that_were_never_recorded_are_unknown_not_empty():
    assert score("Refunds take 30 days.", None) == "no_contexts"


@pytest.mark.parametrize(
    "answer",
    [
        "",
        " \n...",
        "I don't know.",
        "I do not know the answer to that question",
        "I’m sorry, but I can’t help with that.",
        "Sorry, I couldn't find that in the documents. Please contact support.",
        "Based on the provided context, I cannot answer this question.",
        "I don't have enough information about prices, sizes, or colours.",
        "Unfortunately, the context does not mention the delivery time.",
        "There is no information about ponies in the passages.",
        "This cannot be determined from the given context.",
        "No relevant information found.",
        "Ich weiß es nicht.",
        "Ich weiß leider nicht, wann der Laden am Sonntag öffnet.",
        "Es tut mir leid, das kann ich anhand der Dokumente nicht beantworten.",
        "Dazu liegen mir keine Informationen vor.",
        "Der Kontext enthält keine Angaben dazu.",
        "我不知道。",
        "抱歉，我无法回答这个问题。",
        "根据提供的资料，无法确定退款时间。请联系客服。",
        "文档中没有提到相关信息。",
    ],
)
def test_an_abstention_has_no_score(answer):
    assert [score(answer, contexts) for contexts in (POLICY, [], None)] == ["abstained"] * 3


@pytest.mark.parametrize(
    "answer",
    [
        "I'm not sure, but refunds take 30 days.",
        "I don't know for certain, probably Paris.",
        "Paris, though I cannot confirm it.",
        "Refunds take 30 days. I don't know about exchanges.",
        "Although I can't verify this, refunds take 30 days.",
        "The plan does not provide refunds.",
        "Scientists do not know why cats purr.",
        "Agents are unable to answer calls on Sunday.",
        "There is no information leak.",
        "We do not provide refunds after 30 days.",
        "We cannot give refunds on sale items.",
        "Ich bin mir nicht sicher, aber es dauert 30 Tage.",
        "Der Tarif enthält keine Erstattung.",
        "我不确定，但退款需要30天。",
        "用户无法修改订单。",
    ],
)
def test_a_caveat_or_a_negative_answer_is_no_abstention(answer):
    assert isinstance(score(answer), float)


def test_a_caveat_neither_costs_support_nor_hides_an_invention():
    assert score("I cannot say for sure, but refunds take 30 days.") == 1
    assert score("I cannot say for sure, but refunds take 90 days.") == 0


PIECES = ["I don't know", "but", "refunds", "30", "1.", "- ", "退款", "。", ". ", ", ", "\n", " ", "?", ":", "[1]"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=30).map("".join)


@given(texts, st.lists(texts, max_size=3), texts)
def test_any_text_gives_a_share_or_a_reason_and_claims_that_point_into_it(answer, contexts, question):
    result = score(answer, contexts, question)
    assert result in ("abstained", "no_claims") or 0 <= result <= 1
    end = 0
    for claim, _ in verdicts(Sample(answer=answer, contexts=contexts)):
        assert end <= claim.start < claim.end
        assert answer[claim.start : claim.end] == claim.text
        end = claim.end


@pytest.mark.parametrize("language", ["en", "de", "zh"])
def test_xquad_text_is_supported_by_its_own_paragraph_and_not_by_its_neighbour(shared_data, language):
    articles = json.loads((shared_data / "xquad" / f"xquad.{language}.json").read_bytes())["data"]
    paragraphs = [paragraph for article in articles for paragraph in article["paragraphs"]]

    def supported(answer_of, offset):
        return fmean(
            score(answer_of(paragraph), [paragraphs[at - offset]["context"]]) == 1
            for at, paragraph in enumerate(paragraphs)
        )

    for answer_of, at_least, at_most in [
        (lambda paragraph: next(sentences(paragraph["context"])).text, 0.98, 0.02),
        (lambda paragraph: paragraph["qas"][0]["answers"][0]["text"], 0.98, 0.1),
        # People wrote the questions in their own words, which makes them paraphrases.
        (lambda paragraph: paragraph["qas"][0]["question"].strip("?？ "), 0.6, 0.05),
    ]:
        assert supported(answer_of, 0) >= at_least
        assert supported(answer_of, 1) <= at_most


def test_the_benchmark_counts_a_tie_as_half():
    assert judges.aurocs([[(1, 1, True), (0, 2, True)], [(0, 3, False)]]).tolist() == [0.75, 0]


def test_held_out_agreement_with_people_meets_the_target(shared_data):
    questions = judges.halves(shared_data / "ragtruth" / "qa.jsonl")["held-out"]
    assert judges.aurocs([judges.answer_rows(question) for question in questions])[0] >= 0.75
