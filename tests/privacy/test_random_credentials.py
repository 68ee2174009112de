"""Masking holds for keys and passwords that are drawn at random, and in tables of any size."""

import base64
import itertools
import json
import random
import string
import uuid
from urllib.parse import quote

import pytest

from shadowlane.privacy import named_fields
from shadowlane.privacy.masking import masked_data
from shadowlane.privacy.masks import mask
from tests.privacy.test_masking import KEY, NAMES, PASSWORD, TEXTS, TOKEN, filled

ROUNDS = 150


def of(alphabet, *sizes):
    return lambda draw: "".join(draw.choices(alphabet, k=draw.choice(sizes)))


def in_base64(draw):
    return base64.b64encode(draw.randbytes(draw.choice((16, 32, 64)))).decode()


URL_SAFE = of(string.ascii_letters + string.digits + "-_", 22, 43)
ALPHABETS = {
    "base64": in_base64,
    "base64 that starts with a slash": lambda draw: "/" + in_base64(draw)[1:],
    "URL-safe": URL_SAFE,
    "URL-safe that starts with dashes": lambda draw: "-" * draw.choice((1, 2)) + URL_SAFE(draw),
    "base62": of(string.ascii_letters + string.digits, 20, 32),
    "base36": of(string.ascii_lowercase + string.digits, 16, 25),
    "base32": of(string.ascii_uppercase + "234567", 16, 32),
    "letters": of(string.ascii_letters, 22, 32),
    "hex": of("0123456789abcdef", 32, 64),
    "upper-case hex": of("0123456789ABCDEF", 32, 40),
    "UUID": lambda draw: str(uuid.UUID(bytes=draw.randbytes(16), version=4)),
}
FIELDS = ["token", "github_token", "auth", "account_key", "azure_key", "azure_storage_key", "PINECONE_KEY", "auth_code"]
PLACES = [
    *(lambda key, name=name: {name: key} for name in FIELDS),
    lambda key: {"params": {"code": key}},
    lambda key: {"query": {"signature": key}},
    lambda key: ["X-Api-Key", key],
    lambda key: ["login", "--token", key],
    lambda key: f"login --token {key} --all",
    lambda key: f"AccountName=a;AccountKey={key};EndpointSuffix=core.windows.net",
    lambda key: f"export MISTRAL_KEY={key}",
    lambda key: f"It failed with token: {key} again.",
    lambda key: f"Sent Bearer {key} to it.",
    lambda key: f"https://example.com/back?code={quote(key, safe='[:]')}&state=a",
    lambda key: f"code={quote(key, safe='[:]')}&grant_type=authorization_code",
    lambda key: f"https://example.com/?sig={key}",
    lambda key: f"redis://default:{key}@cache:6379/0",
]


@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_a_random_key_is_masked_whole_wherever_it_is_named(alphabet):
    draw = random.Random(alphabet)
    keys = [ALPHABETS[alphabet](draw) for _ in range(ROUNDS)]
    for key, place in itertools.product(keys, PLACES):
        # The end of a key can read as a name, as `pw=` does, and then what follows it is masked too.
        assert str(masked_data(place(key))).startswith(str(place(mask(key))).rpartition(mask(key))[0] + mask(key))
        assert key[-8:] not in str(masked_data(place(key)))


def test_a_primary_key_is_masked_if_it_is_long_base64():
    key = base64.b64encode(random.Random(0).randbytes(64)).decode()
    assert masked_data({"COSMOS_PRIMARY_KEY": key}) == {"COSMOS_PRIMARY_KEY": mask(key)}


@pytest.mark.parametrize(
    ("text", "signs"),
    [
        ("https://john.doe:{}@example.com/x", "@/#?=:;&!$"),
        ("amqp://u:{}@mq/vh", "@/#?=:;&!$"),
        ("Server=x;Password={};Encrypt=true", "   @/#?:&!$,.("),
    ],
)
def test_a_random_password_is_masked_whole(text, signs):
    draw = random.Random(text)
    for _ in range(ROUNDS * 5):
        password = draw.choice(("a", "12", "1234")) + of("abcXYZ" + signs, 8, 12)(draw) + "z"
        if "://" not in password and not (password.startswith("1234") and "=" in password):  # A port and a query.
            assert masked_data(text.format(password)) == text.format(mask(password))


def test_an_at_sign_in_the_path_does_not_spare_a_copy_of_the_password():
    assert PASSWORD not in masked_data(f"https://u:{PASSWORD}@example.com/anna@example.com refused {PASSWORD}")


def test_a_large_table_is_masked_as_a_walk_through_it_would_mask_it(monkeypatch):
    def encoded(text):
        return base64.b64encode(text.encode()).decode()

    odd = [
        *(filled(text, PASSWORD, TOKEN, KEY) for text in TEXTS),
        *({name: TOKEN} for name in NAMES.split()),
        *[f"Not {PASSWORD}", KEY, 'a"b\\', "é\n", f"a\0{KEY}", "\ud800", {KEY: 1}, {f"id-{PASSWORD}": 1}, None] * 5,
        *[{"params": {"key": TOKEN}}, {"grant_type": "a", "code": TOKEN}, {"name": "api_key", "value": TOKEN}] * 3,
        *[[encoded("cookie"), encoded("a=b1c2d3")], encoded(f"é {KEY}"), json.dumps({"auth": ["a", "b"]})] * 3,
        *[["mysql", "-pabc"], {"token": TOKEN, "logprob": -1}, {"token": "sunflower"}, ("X-Auth", TOKEN)] * 3,
    ]
    draw, tables = random.Random(0), []
    for _ in range(600):
        row = draw.choice([int, "n{}".format, lambda at: [at, "ok"], lambda at: {"token": f"word{at}s", "logprob": -1}])
        rows = list(map(draw.choice([row, row, lambda at: {"id": at, "name": f"n{at}"}]), range(120)))
        for each in draw.choices(odd, k=draw.randrange(3)):
            rows.insert(draw.randrange(120), each)
        by_id = {f"{at:04x}": each for at, each in enumerate(rows)}
        merged = by_id | draw.choice([each for each in odd if isinstance(each, dict)])
        tables.append([draw.choice([rows, by_id, merged]), draw.choice([None, {"password": PASSWORD}])])
    quickly = list(map(masked_data, tables))
    monkeypatch.setattr(named_fields, "texts_of", lambda _: None)
    for table, result in zip(tables, quickly, strict=True):
        assert result == masked_data(table)
