import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.privacy.records import shape, stored
from tests.privacy.samples import FORMS, samples

CARD = "4111111111111111"
PEM = "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIEow\nAAKC+/==\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize("form", FORMS, ids=lambda form: f"{form[0]}: {form[1]}")
def test_each_form_is_replaced_whole_and_nothing_around_it(form):
    for kind, _, value, text in samples({form: FORMS[form]}, 60, seed=1):
        assert shape(text) == (text.replace(value, f"<{kind}>") if kind else text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("用户@例子.广告", "<email>"),
        ('"anna berg"@example.com', "<email>"),
        ("Wait...anna@example.com, _bo@example.com_", "Wait...<email>, _<email>_"),
        ("mailto:anna@example.com?cc=bo@example.com", "mailto:<email>?cc=<email>"),
        ("anna&#64;example.com anna%2540example.com an\u200bna＠example.com", "<email> <email> <email>"),
        (r"b'j\xc3\xbcrgen@example.com'", "b'<email>'"),
        (r"to:\\nanna\\u0040example.com\\n", r"to:\\n<email>\\n"),
        (f"2024 4111 1111 1111 1111 12/28 {CARD}", "2024 <card> 12/28 <card>"),
        ("4111 1111\n1111 1111", "<card>"),
        ("４１１１\u00a0１１１１\u00a0１１１１\u00a0１１１１", "<card>"),
        (f"5%{CARD}", "5%<card>"),
        ("+1 415 555 2671 2024 times", "<phone> 2024 times"),
        ("+44 (0)20 7946 0958 or 0044 20 7946 0958", "<phone> or <phone>"),
        ("+1 555 123 4567, (555) 123-4567, 1-800-275-8777", "<phone>, <phone>, <phone>"),
        ("+14155552671+14155552672", "<phone><phone>"),
        ("415-555-2671 415-555-2672", "<phone> <phone>"),
        ("Tel. 030 1234567 / 030 7654321", "Tel. <phone>"),
        ("BE68 5390 0754 7034 THEN more", "<iban> THEN more"),
        ("IBAN: DE00370400440532013000", "IBAN: <iban>"),
        ("078-05-1120", "<ssn>"),
        ("My card number is 6200000000000000778. Visa: 4222 2222 2222 2", "My card number is <card>. Visa: <card>"),
        ("Card 4111 1111 1111 1111 123, exp 12/28, CVV: 737", "Card <card> 123, exp <code>, CVV: <code>"),
        ("Call me on 07700 900123 or 030 12345678", "Call me on <phone> or <phone>"),
        ("My password is Summer2026! Thanks", "My password is <secret> Thanks"),
        ("http://10.0.0.1:80/ and [2001:db8::1]:443", "http://<ip>:80/ and [<ip>]:443"),
        ("ip:fe80::1: down, ::ffff:10.1.2.3.", "ip:<ip>: down, <ip>."),
        ("Authorization: Bearer abcDEF123456abcDEF123456", "Authorization: Bearer <secret>"),
        ("postgresql://app:p@ss!w0rd@localhost/shop", "postgresql://app:<secret>@localhost/shop"),
        (f"key: {PEM} end", "key: <secret> end"),
        (json.dumps([PEM, 1]), '["<secret>", 1]'),
        (f'{{"card": {CARD}, "n": -{CARD}, "text": "{CARD}"}}', '{"card": "<card>", "n": "-<card>", "text": "<card>"}'),
    ],
)
def test_awkward_spellings_are_found(text, expected):
    assert shape(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "4111111111111112 and DE00370400440532013000",  # Wrong checksums.
        f"0.{CARD} and {CARD}.50",
        "order number 415-555-2671, ORD-123-45-6789, 123-45-6789-01",
        "Chrome/120.0.0.0, numpy==1.2.3.4, v1.2.3.4, 1.2.3.4.5, 300.1.1.1",
        "std::vector, x[1::2], 12:30:45, 00:1a:2b:3c:4d:5e",
        "logo@2x.png, react@18.2.0, @anna, a@b",
        r"\n@app.route('/')",
        "+37.7749295, -122.4194155, +12 345, +4930123456.78",
        "order 6200000000000000778, card 4421486, error code 404, shipping 120, expires 12/28/2026",
        "The password is case-sensitive, the password is 8 characters, and the password is SHA256-hashed.",
        "phone: 2024-05-15, iPhone 12345678",
        "scikit-learn is sk-learn-for-everyone-today; the secret is well-understood-by-now",
        f"data:image/png;base64,AA+14155552671/{CARD}/A==",
    ],
)
def test_lookalikes_survive(text):
    assert stored(text) == text


@pytest.mark.parametrize(
    "spellings",
    [
        ["Anna@Example.com", "anna@example.com", "anna%40example.com", r"anna\u0040example.com"],
        ["jürgen@example.de", "ju\u0308rgen@example.de", r"j\u00fcrgen@example.de", "j%C3%BCrgen@example.de"],
        [CARD, "4111 1111 1111 1111", "4111-1111-1111-1111", int(CARD), float(CARD)],
        ["DE89370400440532013000", "de89 3704 0044 0532 0130 00"],
        ["+14155552671", "+1 (415) 555-2671", "415.555.2671", "1-415-555-2671"],
        ["+44 20 7946 0958", "+44 (0)20 7946 0958", "0044 20 7946 0958"],
        ["2001:db8::1", "2001:0DB8:0:0:0:0:0:1"],
    ],
)
def test_all_spellings_of_a_value_get_one_pseudonym(spellings):
    [pseudonym] = set(stored(spellings))
    assert pseudonym not in spellings


def test_different_values_get_different_pseudonyms():
    results = stored([f"user{number}@example.com" for number in range(2000)])
    assert len(set(results)) == 2000
    assert all(re.fullmatch(r"[0-9a-f]{20}@redacted\.example", each) for each in results)


def test_the_name_of_a_field_says_what_its_value_is():
    named = {"homePhone": "030 1234567", "ssn": 123456789, "mobile_numbers": [4155552671], "api_key": "ab12" * 8}
    assert [str(each).lstrip("['").partition(":")[0] for each in stored(named).values()] == [
        *("phone", "ssn", "phone", "secret")
    ]
    others = {"order": 123456789, "total": 4155552671, "version": "1.2.3.4", "trace": "ab12" * 8, "paid": True}
    assert stored(others) == others


def test_a_short_code_is_found_by_the_name_of_its_field():
    named = {"cvv": "737", "cardCvc": 737, "security_code": "0737", "pin": 1234, "card_expiry": "12/28"}
    assert all(each.startswith("[code:") for each in stored(named).values())
    assert stored({"card_number": 6200000000000000778}) == {"card_number": stored("card 6200000000000000778")[5:]}
    others = {"status_code": 404, "shipping": 737, "zip_code": "10115", "pin": True}
    assert stored(others) == others


def test_a_chain_of_values_that_hide_each_other_is_replaced_whole():
    assert shape("+14155552671" * 50) == "<text>"


@given(st.text(max_size=20), st.text(max_size=20), st.integers(1, 3), st.booleans())
def test_json_inside_a_text_stays_json_and_loses_the_value(before, after, depth, only_ascii):
    text = f"{before} \njürgen@example.com\t{CARD}\n {after}"
    expected = stored("jürgen@example.com")
    for _ in range(depth):
        text = json.dumps({"text": text}, ensure_ascii=only_ascii)
    result = stored(text)
    for _ in range(depth):
        result = json.loads(result)["text"]
    assert f"\n{expected}\t{stored(CARD)}\n" in result


def test_patterns_add_kinds():
    patterns = {"staff": re.compile(r"emp-\d+", re.IGNORECASE), "pin": r"(?<=pin: )\S+", "nothing": "x*"}
    assert shape(r"EMP-12\nemp\u002d13 pin: 1234 ok", patterns=patterns) == r"<staff>\n<staff> pin: <pin> ok"
    assert stored(12345678, patterns={"customer": r"\d{8}"}) == stored("12345678", patterns={"customer": r"\d{8}"})


def test_a_pattern_leaves_pseudonyms_whole():
    assert shape("anna@example.com 7", patterns={"word": r"\w+"}) == "<email> <word>"
    assert shape(f"{stored('anna@example.com')} 7", patterns={"line": ".+"}) == "<email> <line>"


@pytest.mark.parametrize("number", ["4222222222222", "3056 930902 5904", 6759649826438453123])
def test_the_key_above_a_number_names_it_as_a_card(number):
    card = {"credit_card": {"holder": "A. Smith", "number": number}}
    assert str(number) not in str(stored([card, json.dumps(card), f"Got { ({'card': {'number': number}}) }"]))
    assert stored({"order": {"number": number}}) == {"order": {"number": number}}
