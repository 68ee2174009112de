"""A seeded test set for the redactor: sentences that each hold one made-up value, and the value's kind."""

import base64
import ipaddress
import json
import random
import string
import uuid
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import quote

import phonenumbers
from phonenumbers import PhoneNumberFormat as Format
from stdnum import iban, luhn

ALPHANUMERIC = string.ascii_letters + string.digits
KEY_LENGTHS = {"sk-": 48, "sk-proj-": 80, "sk-ant-api03-": 90, "ghp_": 36, "hf_": 34, "AIza": 35, "glpat-": 20}
KEY_LENGTHS |= {"sk_live_": 24, "xoxb-": 40}
FRAMES = [
    "{}",
    "You can use {} for that.",
    "Here it is: {}. Thanks!",
    "(see {})",
    "Bitte {} verwenden, danke.",
    "请使用{}谢谢",
    "row 7,{},done",
    "first line\n{}\nlast line",
    "KeyError: '{}'",
]


class Sample(NamedTuple):
    kind: str | None  # None for a value that must survive.
    form: str
    value: str  # As it is written in the text.
    text: str


def chars(draw, count, alphabet=string.digits):
    return "".join(draw.choices(alphabet, k=count))


def grouped(text, gap, sizes=(4,) * 9):
    starts = [sum(sizes[:at]) for at in range(len(sizes) + 1)]
    return gap.join(filter(None, (text[start:end] for start, end in pairwise(starts))))


def email(draw, names=("anna", "j.smith", "o'neil", "li_wei+shop"), hosts=("example.com", "mail.example.co.uk")):
    return f"{draw.choice(names)}{draw.choice(['', chars(draw, 2)])}@{draw.choice(hosts)}"


def card(draw, starts=("4", "51", "55", "2221", "6011", "3528", "62"), length=16):
    start = draw.choice(starts)
    body = start + chars(draw, length - 1 - len(start))
    return body + luhn.calc_check_digit(body)


def account(draw):
    country, body = draw.choice(
        [
            ("DE", chars(draw, 18)),
            ("GB", "WEST" + chars(draw, 14)),
            ("FR", chars(draw, 23)),
            ("NL", "ABNA" + chars(draw, 10)),
            ("NO", chars(draw, 11)),
            ("CH", chars(draw, 17)),
        ]
    )
    return country + iban.calc_check_digits(f"{country}00{body}") + body


def phone(draw, style, regions=("US", "GB", "DE", "FR", "IN", "BR", "JP", "CN", "AU", "NG", "ES", "IT", "SE", "MX")):
    example = phonenumbers.example_number_for_type(draw.choice(regions), draw.choice([0, 1]))  # Fixed or mobile.
    digits = phonenumbers.format_number(example, Format.E164)[:-4] + chars(draw, 4)
    return phonenumbers.format_number(phonenumbers.parse(digits), style)


def ssn(draw, gap):
    return gap.join([f"{draw.randint(1, 665):03}", f"{draw.randint(1, 99):02}", f"{draw.randint(1, 9999):04}"])


def ipv6(draw):
    groups = [
        draw.choice(["2001", "2a02", "fe80"]),
        *(draw.choice(["0", chars(draw, 4, "0123abcd")]) for _ in range(7)),
    ]
    return ipaddress.IPv6Address(":".join(groups))


def api_key(draw):
    start, count = draw.choice(list(KEY_LENGTHS.items()))
    return start + chars(draw, count, ALPHANUMERIC)


def web_token(draw):
    parts = (b'{"alg":"HS256"}', json.dumps({"sub": chars(draw, 8)}).encode(), draw.randbytes(32))
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


def moment(draw):
    return datetime.fromtimestamp(draw.uniform(1e9, 2e9), UTC)


ABROAD = ("GB", "DE", "FR", "IN", "JP", "AU")
# By kind and form: the words that must come before the value, and its maker.
FORMS = {
    ("email", "ASCII"): ("", email),
    ("email", "other scripts"): ("", lambda d: email(d, ("jürgen", "иван", "अजय"), ("bücher.de", "пример.рф"))),
    ("phone", "international, spaced"): ("", lambda d: phone(d, Format.INTERNATIONAL)),
    ("phone", "E.164"): ("", lambda d: phone(d, Format.E164)),
    ("phone", "North American"): ("", lambda d: phone(d, Format.NATIONAL, ["US", "CA"])),
    ("phone", "national, named"): ("phone: ", lambda d: phone(d, Format.NATIONAL, ABROAD)),
    ("card", "16 digits"): ("", lambda d: grouped(card(d), d.choice(["", " ", "-"]))),
    ("card", "15 digits"): ("", lambda d: grouped(card(d, ("34", "37"), 15), d.choice(["", " ", "-"]), (4, 6, 5))),
    ("iban", "any spacing"): ("", lambda d: d.choice([str.upper, str.lower])(grouped(account(d), d.choice(["", " "])))),
    ("ssn", "grouped"): ("", lambda d: ssn(d, d.choice("- "))),
    ("ssn", "nine digits, named"): ("SSN ", lambda d: ssn(d, "")),
    ("ip", "IPv4"): ("", lambda d: str(ipaddress.IPv4Address(d.getrandbits(32)))),
    ("ip", "IPv6"): ("", lambda d: getattr(ipv6(d), d.choice(["compressed", "exploded"]))),
    ("secret", "known prefix"): ("", api_key),
    ("secret", "AWS key id"): ("", lambda d: "AKIA" + chars(d, 16, string.ascii_uppercase + "234567")),
    ("secret", "web token"): ("", web_token),
    ("secret", "no prefix, named"): ("api_key=", lambda d: chars(d, 32, "0123456789abcdef")),
    (None, "order number"): ("", lambda d: d.choice(["#", "ORD-", "W", ""]) + chars(d, d.randint(5, 13))),
    (None, "order number, grouped"): ("", lambda d: grouped(chars(d, 17), "-", (3, 7, 7))),
    (None, "price"): ("", lambda d: d.choice(["${:,.2f}", "{:.2f} EUR", "{:+.2f}"]).format(10 ** d.uniform(0, 9))),
    (None, "date"): ("", lambda d: moment(d).strftime(d.choice(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%Y%m%d"]))),
    (None, "time"): ("", lambda d: moment(d).strftime(d.choice(["%FT%T.%f+02:00", "%F %T +0530", "%Y%m%d%H%M%S"]))),
    (None, "epoch time"): ("", lambda d: str(int(moment(d).timestamp() * 1000 ** d.randint(0, 3)))),
    (None, "version"): ("", lambda d: ".".join(str(d.randint(0, 30)) for _ in range(3))),
    (None, "version, named"): ("version ", lambda d: ".".join(str(d.randint(0, 30)) for _ in range(4))),
    (None, "UUID"): ("", lambda d: str(uuid.UUID(int=d.getrandbits(128), version=4))),
    (None, "hash"): ("", lambda d: d.randbytes(d.choice([16, 20, 32])).hex()),
    (None, "fraction"): ("", lambda d: repr(d.uniform(-180, 180))),
}
# What no rule can tell from a harmless value, and what is not looked for.
HARD_FORMS = {
    ("email", "spelt out"): ("", lambda d: email(d).replace("@", " at ").replace(".", " dot ")),
    ("phone", "national, unnamed"): ("", lambda d: phone(d, Format.NATIONAL, ABROAD)),
    ("card", "19 digits"): ("", lambda d: card(d, ("4", "62"), 19)),
    ("ssn", "nine digits, unnamed"): ("", lambda d: ssn(d, "")),
    ("secret", "no prefix, unnamed"): ("", lambda d: chars(d, 40, ALPHANUMERIC)),
    (None, "order number of 16 digits"): ("", lambda d: chars(d, 16)),
    (None, "version of four parts, unnamed"): ("", lambda d: ".".join(str(d.randint(0, 30)) for _ in range(4))),
}


def samples(forms, each, seed):
    """A fifth of the texts are inside JSON, and a tenth are URL-encoded."""
    draw = random.Random(seed)
    for (kind, form), (lead, make) in forms.items():
        for _ in range(each):
            value = make(draw)
            text, wrapping = draw.choice(FRAMES).format(lead + value), draw.random()
            if wrapping < 0.2:
                value, text = json.dumps(value)[1:-1], json.dumps({"note": text})
            elif wrapping < 0.3:
                value, text = quote(value), f"https://example.com/search?q={quote(text)}"
            yield Sample(kind, form, value, text)
