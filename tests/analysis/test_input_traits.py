"""What is worked out from one record."""

import json
import random
import tempfile
from collections import Counter

import numpy as np
import pytest

from shadowlane.analysis import language
from shadowlane.analysis.input_traits import LENGTHS, MOST_FACTS, TURNS, input_traits, row_with_traits
from shadowlane.analysis.slices import _natural
from shadowlane.analysis.words import CODE, NO_WORDS, runs_of_letters, words_in, words_of
from shadowlane.record import Record, Run
from shadowlane.store.rows import to_row

HEX = "abcdefabcdefabcdefab"
GERMAN = "Wann bekomme ich das Geld für meine Bestellung zurück?"


def record(given, **facts):
    given = {"question": given} if isinstance(given, str) else given
    return Record(experiment="e", id="1", input=given, facts=facts, primary=Run(name="primary"), candidates=[])


def values(given, **facts):
    return input_traits(record(given, **facts)).values


def words(text):
    return list(words_of(text).values())


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("en", "Where is my order?"),
        ("en", f"Hello, I am [person:{HEX}] and my parcel has not arrived"),
        ("de", GERMAN),
        ("de", "Wer hat das Buch The Lord of the Rings eigentlich geschrieben und wann wurde es veröffentlicht?"),
        ("fr", "Comment puis-je annuler ma commande ?"),
        ("es", "¿Cuándo llegará mi pedido a casa?"),
        ("nl", "Wanneer wordt mijn bestelling geleverd?"),
        ("ru", "Когда будет доставлен мой заказ?"),
        ("zh", "我的订单什么时候到？"),
        ("ja", "注文をキャンセルしたいです"),
        ("ko", "주문을 취소하고 싶습니다"),
        ("hi", "मेरा ऑर्डर कब आएगा और मुझे पैसे वापस कैसे मिलेंगे?"),
        ("th", "ฉันต้องการยกเลิกคำสั่งซื้อ"),
        *((None, text) for text in ("", "hi", "ok thanks", "12345 678 90 12", "question 12", "asdf qwer zxcv", "好")),
        (None, f"[person:{HEX}] [phone:{HEX}] {HEX}@redacted.example"),
        (None, "https://example.com/the/what/and/this order_id=the_one SELECT"),
    ],
)
def test_a_text_has_its_language_or_none(code, text):
    assert values(text).get("language") == code


@pytest.mark.parametrize("code", ["en", "de", "zh"])
def test_nearly_every_question_of_xquad_gets_its_language(shared_data, code):
    articles = json.loads((shared_data / f"xquad/xquad.{code}.json").read_text("utf-8"))["data"]
    found = [values(qa["question"]) for each in articles for part in each["paragraphs"] for qa in part["qas"]]
    languages = Counter(each.get("language") for each in found)
    assert languages[code] > 0.97 * len(found)
    assert len(found) - languages[code] - languages[None] < 0.005 * len(found)
    assert 0.04 < sum(each["length"] == "80-199 characters" for each in found) / len(found) < 0.35


def test_without_a_temporary_folder_a_record_has_no_language_and_none_is_stored(monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", "absent")
        try:
            language._model.cache_clear(), language._language.cache_clear()
            assert values(GERMAN) == {"length": "40-79 characters", "turns": "1"}
            assert row_with_traits(record(GERMAN)) == to_row(record(GERMAN))
        finally:
            language._model.cache_clear(), language._language.cache_clear()
    assert caplog.text.count("Set TMPDIR") == 1


def test_lengths_are_fair_to_chinese_and_sort_naturally():
    found = [values("a" * n)["length"] for n in (1, 39, 40, 79, 80, 199, 200, 999, 1000, 4999, 5000, 10**6)]
    assert found[::2] == found[1::2] == LENGTHS == sorted(LENGTHS, key=_natural)
    assert values("字" * 27)["length"] == "80-199 characters"
    assert TURNS == sorted(TURNS, key=_natural) == ["1", "2", "3-5", "6-10", "11+"]


def user(content):
    return {"role": "user", "content": content}


EARLIER = [user("Hello there"), {"role": "assistant", "content": "How can I help?"}]
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": "shipped"}


@pytest.mark.parametrize(
    ("given", "turns"),
    [
        ({"question": GERMAN, "top_k": 3, "style": "brief"}, "1"),
        ({"ticket": {"subject": GERMAN[:4], "body": GERMAN[5:]}, "priority": 2}, "1"),
        ({"question": GERMAN, "history": []}, "1"),
        ({"question": GERMAN, "history": EARLIER}, "2"),
        ({"question": GERMAN, "history": [*EARLIER, user(GERMAN)]}, "2"),
        ({"conversation": [*EARLIER * 3, user(GERMAN)], "locale": "fr"}, "3-5"),
        ({"state": {"messages": [{"type": "human", "content": "Hi"}, {"type": "human", "content": GERMAN}]}}, "2"),
        ({"messages": [["system", "Be brief."], ["user", GERMAN]]}, "1"),
        ({"model": "m", "messages": [*EARLIER, user(GERMAN), {"role": "tool", "content": "shipped"}]}, "2"),
        ({"model": "m", "messages": [user([{"type": "image_url"}, {"type": "text", "text": GERMAN}])]}, "1"),
        ({"model": "m", "system": "Be brief.", "messages": [*EARLIER, user(GERMAN), user([RESULT])]}, "2"),
        ({"model": "m", "input": GERMAN, "prompt": {"id": "p"}}, "1"),
        ({"model": "m", "input": [*EARLIER, user([{"type": "input_text", "text": GERMAN}]), {"type": "x"}]}, "2"),
        ({"model": "m", "input": GERMAN, "previous_response_id": "r"}, None),
    ],
)
def test_the_question_and_the_turns_are_found_in_inputs_of_every_shape(given, turns):
    found, plain = input_traits(record(given)), input_traits(record(GERMAN))
    assert found.values.pop("turns", None) == turns
    assert found.values == {"language": "de", "length": "40-79 characters"}
    assert found.words == plain.words != NO_WORDS


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"a": 1, "b": None},
        {"question": f"[dropped:{HEX}]"},
        {"model": "m", "input": [{"type": "function_call_output", "call_id": "call", "output": GERMAN}]},
    ],
)
def test_an_input_without_a_question_has_no_traits(given):
    assert values(given) == {}
    assert input_traits(record(given)).words == NO_WORDS


def test_facts_are_short_texts_by_path_and_never_take_the_place_of_a_trait():
    facts = {"plan": "pro", "user": {"seats": 3, "share": 0.5, "limit": 200.0, "admin": True, "team": None}}
    others = {"note": "x" * 65, "k" * 65: 1, "roles": ["a"], "name": f"[dropped:{HEX}]", "risk": "low", "language": "c"}
    assert values({}, **facts, **others) == {
        "plan": "pro",
        "user.seats": "3",
        "user.share": "0.5",
        "user.limit": "200",
        "user.admin": "true",
        "facts.risk": "low",
        "facts.language": "c",
    }
    many = {f"f{n:03}": n for n in range(100)}
    assert list(values({}, **dict(reversed(many.items())))) == list(many)[:MOST_FACTS]


def test_words_name_the_topic():
    assert words("Could you please tell me why my REFUND has not come?") == ["tell", "why", "refund", "come"]
    assert words("我的订单什么时候退款？") == ["订单", "时候", "候退", "退款"]
    assert words("注文をキャンセルしたい") == ["注文", "キャンセル"]
    assert words("मेरा ऑर्डर") == ["मेरा", "ऑर्डर"]
    chatter = "Well, look, one day last week, maybe two days ago, an old man said good luck, then left town. "
    assert "warranty" in words(chatter + "Does the warranty cover it?")
    assert "summarise" in words(
        "Paragraph after tedious paragraph about nothing whatsoever. " * 500 + "\nSummarise it."
    )


def test_pseudonyms_masks_numbers_and_addresses_are_no_words_wherever_a_text_is_cut():
    text = f"[person:{HEX}] [secret:{HEX}] {HEX}@redacted.example ann@example.com [EMAIL] 4711 AB12cd https://a.io/b "
    assert {tuple(words(" " * n + text * 30 + " " * n + "invoice")) for n in range(len(text))} == {("invoice",)}
    assert words(f"订单[person:{HEX}]退款") == ["订单", "退款"]


def test_any_input_has_codes_of_one_width_whose_words_can_be_found_again():
    rng = random.Random(21)
    keys = ["question", "messages", "input", "model", "role", "type", "content", "text", "parts", "other"]
    leaves = [None, 1, True, 1e300, "", "user", "human", "text", "tool_result", GERMAN, "退款\0 İß́ ", "word " * 400]

    def data(depth):
        if depth == 0 or (kind := rng.random()) < 0.3:
            return rng.choice(leaves)
        items = [data(depth - 1) for _ in range(rng.randrange(4))]
        return items if kind < 0.6 else dict(zip(rng.sample(keys, len(items)), items, strict=True))

    for _ in range(2000):
        made = record({key: data(3) for key in rng.sample(keys, rng.randrange(4))}, fact=data(2))
        packed = input_traits(made).words
        assert len(packed) == len(NO_WORDS)
        assert [code for code in np.frombuffer(packed, CODE).tolist() if code] == list(words_in(made))


def test_the_letters_of_ascii_are_those_that_any_other_text_gives():
    text = "".join(f"a{chr(code)}B " for code in range(128))
    assert [*runs_of_letters(text), "é"] == runs_of_letters(f"{text}é")
