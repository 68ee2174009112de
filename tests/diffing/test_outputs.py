import copy
import json
import random

import pytest

from shadowlane.diffing.alignment import changed_paths
from shadowlane.diffing.outputs import same, without
from shadowlane.diffing.paths import Every, parse_path, written
from shadowlane.errors import ShadowlaneError
from shadowlane.gate.requirements import parse


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ('{"a": 1, "b": [2]}', '{ "b":[2.0],\n"a":1e0 }'),
        ('{"a": "\\u00e9"}', {"a": "é"}),
        ('```json\n{"a": 1}\n```\n', '{"a":1}'),
        ("```[1]```", [1]),
        ({"answer": '{"a": 1, "b": 2}'}, {"answer": '```\n{"b":2,"a":1}\n```'}),
        ({"answer": '{"a": 1}'}, {"answer": {"a": 1}}),
        (1, 1.0),
    ],
)
def test_json_is_compared_as_data(a, b):
    assert same(a, b)
    assert same(b, a)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"a": True}, {"a": 1}),
        ("[false]", "[0.0]"),
        (True, 1),
        ({"a": "1"}, {"a": 1}),
        ({"a": None}, {}),
        ('{"a": NaN}', '{"a": null}'),
        ("[1, 2]", "[2, 1]"),
        ("[9007199254740993]", "[9007199254740992.0]"),
        ('Here: {"a": 1}', '{"a": 1}'),
        ('```json\n{"a": 1}\n```\nDone.', '{"a": 1}'),
        ('```json\n{"a": 1}', '{"a": 1}'),
        ("Yes", "Yes "),
        ("[" * 5000 + "]" * 5000, "[" * 5000 + " " + "]" * 5000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_real_difference_counts(a, b):
    assert not same(a, b)
    assert not same(b, a)


@pytest.mark.parametrize(
    ("ignore", "left"),
    [
        (["id"], {"a.b": 2, "rows": [{"id": 3}, {"id": 4}]}),
        (['["a.b"]', "rows[].id"], {"id": 1, "rows": [{}, {}]}),
        (["*[*].*", "a.b"], {"id": 1, "a.b": 2, "rows": [{}, {}]}),
        (["rows[0]", "rows[1].id", "rows[7]"], {"id": 1, "a.b": 2, "rows": [None, {}]}),
    ],
)
def test_ignored_paths_are_left_out_of_a_copy(ignore, left):
    value = {"id": 1, "a.b": 2, "rows": [{"id": 3}, {"id": 4}]}
    before = copy.deepcopy(value)
    assert without(value, ignore) == without(json.dumps(value), ignore) == left
    assert value == before
    assert without("Some prose.", ignore) == "Some prose."


@pytest.mark.parametrize("text", ["", ".a", "a.", "a..b", "a[", "a[x]", "a[-1]", "a[]b", "$.a", " a", 'a["\\x"]', "a*"])
def test_a_malformed_path_is_an_error_that_shows_good_ones(text):
    with pytest.raises(ShadowlaneError, match=r"Cannot read the path .* items\[\]\.id"):
        parse_path(text)


def test_every_path_reads_back_also_from_a_requirement():
    rng = random.Random(0)
    for _ in range(500):
        keys = ["".join(rng.choices('ab.[]*"\\ \n\x1b<=≥#$é😀\u202e', k=rng.randrange(4))) for _ in range(3)]
        path = tuple(rng.choices([*keys, 0, 12, *Every], k=rng.randint(1, 4)))
        assert parse_path(text := written(path)) == path
        assert text.isprintable()
        assert parse(f"fields.{text} >= 0.9").name == f"fields.{text}"


def test_the_path_of_a_tool_argument_means_the_same_in_an_output():
    a, b = ({"items": [{"amount": 1}, {"amount": n}], "to": {"city": n}} for n in (2, 3))
    assert not same(a, b, changed_paths(a, b)[:1])
    assert same(a, b, changed_paths(a, b))


def test_an_object_that_holds_only_ignored_paths_does_not_count():
    ignore = ["meta.ids.trace", "items[].id"]
    for other in ({}, {"meta": {}}, {"meta": {"ids": {"trace": 2}}}):
        assert same({"meta": {"ids": {"trace": 1}}}, other, ignore)
    assert not same({"meta": {"ids": {"trace": 1}, "n": 1}}, {}, ignore)
    assert not same({"items": [{"id": 1}]}, {"items": []}, ignore)


def test_the_path_of_an_argument_quotes_its_keys():
    assert changed_paths({"a": {"x.y": 1}}, {"a": {"x.y": 2}}) == ['a["x.y"]']
