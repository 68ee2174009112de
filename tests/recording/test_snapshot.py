import math
import random
import sys
from dataclasses import dataclass
from decimal import Decimal

import pytest

import shadowlane as sl
from shadowlane.recording.snapshot import SnapshotError, TooLargeError, snapshot


@dataclass(eq=False)
class Node:
    child: object = None


def test_a_value_that_is_there_many_times_counts_each_time():
    doubled = ["x"]
    for _ in range(200):
        doubled = [doubled, doubled]
    for value in (doubled, ["x" * 2**20] * 10_000):
        with pytest.raises(TooLargeError):
            snapshot(value)
    shared = Node(1)
    assert snapshot([shared, shared])[0] == [{"child": 1}, {"child": 1}]


def test_a_cycle_of_objects_is_refused_whatever_the_recursion_limit(script):
    source = """
        import sys
        from dataclasses import make_dataclass
        import shadowlane as sl

        sys.setrecursionlimit(10**7)
        node = make_dataclass("Node", ["child"])(None)
        node.child = node
        options = {"sample_rate": 1, "store": sl.MemoryStore(), "allow_unverified": True}
        with sl.Shadow("test", candidate=lambda node: 0, **options) as shadow:
            shadow.wrap(lambda node: 1)(node)
        print(shadow.counts().excluded)
    """
    assert script(source).stdout == "{'unsnapshottable': 1}\n"


def test_an_objects_own_pickling_never_runs():
    class Lazy(dict):
        def __reduce_ex__(self, protocol):
            sys.exit("it ran")

    assert snapshot(Lazy(a={1}))[0] == {"a": [1]}
    for value in (Lazy, len, 1j):
        with pytest.raises(SnapshotError, match="not plain data"):
            snapshot([value])
    assert snapshot([Decimal("1.5"), b"x"])[0] == ["1.5", b"x"]


def test_sets_are_lists_however_often_they_come_and_whatever_they_hold():
    constant = frozenset("a")
    assert [snapshot([constant])[0] for _ in range(200)] == [[["a"]]] * 200
    assert snapshot([constant] * 200)[0] == [["a"]] * 200
    assert snapshot({"set": {Node(1)}, "frozen": frozenset([Node(constant)])})[0] == {
        "set": [{"child": 1}],
        "frozen": [{"child": ["a"]}],
    }


def test_no_value_leaves_anything_behind_for_the_next():
    rng = random.Random(0)

    def pair(depth):
        if not depth:
            return rng.choice([(frozenset([1]), [1]), ({2}, [2]), ("x", "x")])
        parts = [pair(depth - 1), *(pair(0) for _ in range(rng.randrange(3)))]
        given, plain = map(list, zip(*parts, strict=True))
        return rng.choice([(given, plain), ({"k": given}, {"k": plain}), (Node(given), {"child": plain})])

    for _ in range(1000):
        given, plain = pair(rng.randrange(40))
        assert snapshot(given)[0] == plain


def test_a_key_that_cannot_be_plain_is_excluded(make_shadow):
    with make_shadow() as shadow:
        assert shadow.wrap(lambda value: 1)({Node(): 1}) == 1
    assert shadow.counts().excluded == {"unsnapshottable": 1}


@pytest.mark.parametrize("odd", ["a\0b", "\ud800", math.nan, -math.inf, 2**64, 10**400, 10**5000], ids=range(7))
def test_an_odd_value_costs_no_record_wherever_it_is(make_shadow, sql, location, odd):
    def answer(value):
        sl.tag(subject="someone", label=odd)
        sl.record_contexts([odd])
        sl.record_usage(model=odd, input_tokens=odd, output_tokens=1, cost_usd=odd)
        if value == "fail":
            sl.tag(subject=odd, request_id=odd)
            raise ValueError(odd)
        return {odd: [odd]}

    with make_shadow(answer, store=location, facts=lambda value: {"odd": odd}) as shadow:
        wrapped = shadow.wrap(answer)
        wrapped({odd: odd})
        with pytest.raises(ValueError):  # noqa: PT011
            wrapped("fail")
    answered, failed = sorted(sql.records("test"), key=lambda record: record.time)
    assert (answered.subject, failed.primary.error.type) == ("someone", "ValueError")
    assert answered.primary.output == answered.candidates[0].output != {}
    assert sl.compare(location).comparisons[0].pairs == 2
