"""The quick ways for equal calls and equal values give what the long ways give."""

import random

from shadowlane.diffing import alignment
from shadowlane.diffing.fields import ABSENT, Seen, compare_fields, find_fields, inner_values
from shadowlane.diffing.outputs import as_data, equal
from shadowlane.record import Ruling, ToolStep

LEAVES = [1, 1.0, True, 0, None, "a", "é", "e\u0301"]


def test_calls_are_aligned_alike_with_and_without_the_shortcut(monkeypatch):
    rng = random.Random(0)

    def step():
        policy = rng.choice([None, Ruling("allow", "1"), Ruling("deny", "1")])
        args = {name: rng.choice(LEAVES) for name in rng.sample("xy", rng.randrange(3))}
        return ToolStep(action=rng.choice("ab"), args=args, policy=policy, invalid=rng.random() < 0.1)

    def changed(before):
        field = rng.choice(["action", "args", "policy", "invalid", "turn", "turn"])
        return before.replace(**{field: getattr(step(), field)})

    primaries = [[step() for _ in range(rng.randrange(4))] for _ in range(2000)]
    pairs = [(steps, list(map(changed, steps))) for steps in primaries]
    pairs.append(([ToolStep(action="a", args={"x": 1})], [ToolStep(action="a", args={"x": True})]))
    assert 500 < sum(alignment._all_same(*pair) for pair in pairs) < 1500
    quick = [alignment.align(*pair) for pair in pairs]
    monkeypatch.setattr(alignment, "_all_same", lambda *_: False)
    assert quick == [alignment.align(*pair) for pair in pairs]


def test_a_field_is_held_if_a_side_has_it_and_differs_if_its_values_do():
    rng = random.Random(0)

    def value(depth=3):
        kind = rng.randrange(3) if depth else 0
        if kind == 1:
            return [value(depth - 1) for _ in range(rng.randrange(3))]
        return {key: value(depth - 1) for key in rng.sample("abc", rng.randrange(3))} if kind else rng.choice(LEAVES)

    def walked(field, a, b):
        yield field.bit, a is ABSENT or not equal(a, b)
        for each in inner_values(field, a, b):
            yield from walked(*each)

    whole = find_fields([Seen(as_data(value()), n, n) for n in range(30)])[0]
    for _ in range(500):
        shared = value(2)
        a, b = (as_data({"a": shared, "b": value(2)} if rng.random() < 0.8 else value()) for _ in range(2))
        found = set(walked(whole, a, b))
        expected = sum({bit for bit, _ in found}), sum(bit for bit, differs in found if differs)
        assert compare_fields(whole, a, b) == expected
