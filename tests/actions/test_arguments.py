import json
import math
from decimal import Decimal

import pydantic
import pytest

import shadowlane as sl
from shadowlane.actions.descriptor import Call, Descriptor, propose
from shadowlane.actions.schemas import Parameters
from tests.actions.conftest import scripted


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr


class Payment(pydantic.BaseModel):
    amount: float


@pytest.mark.parametrize("rate", [0, 1])
def test_a_call_that_cannot_be_recorded_runs_all_the_same(make_shadow, rate):
    tools, connection = sl.Tools(), object()

    @tools.write
    def act(login: Login | None = None, attachment: str = "", anything=None):
        return [login and login.password.get_secret_value(), len(attachment), anything is connection]

    with make_shadow(tools=tools, allow_unverified=True, sample_rate=rate) as shadow:
        given = iter([{"login": {"password": "p"}}, {"attachment": "x" * 3 * 2**20}, {"anything": connection}])
        agent = shadow.wrap(lambda tools: tools.call("act", next(given)))
        assert [agent() for _ in range(3)] == [["p", 0, False], [None, 3 * 2**20, False], [None, 0, True]]
    assert shadow.counts().excluded == ({"unsupported_tool": 2, "too_large": 1} if rate else {})


@pytest.mark.parametrize("args", [{"amount": "NaN"}, {"amount": "Infinity"}, {"payment": {"amount": "nan"}}])
def test_text_that_validation_turns_into_nan_is_invalid(play, shop, args):
    @shop.tools.write
    def pay(amount: Decimal = Decimal(1), payment: Payment | None = None):
        shop.refunds.append(amount)

    [step] = play(scripted(("pay", args)), scripted()).primary.steps
    assert (step.invalid, shop.refunds) == (True, [])


def test_equal_sets_and_decimals_are_the_same_write(play, shop, store):
    @shop.tools.write(risk="high")
    def pay(price: Decimal, orders: set[int]):
        return "paid"

    play(*(scripted(("pay", {"price": p, "orders": o})) for p, o in (("50", [0, 8, 16]), ("50.00", [16, 8, 0]))))
    assert sl.compare(store).comparisons[0].decisions.equivalent == 1


def test_a_redaction_that_makes_two_writes_look_alike_does_not_make_the_pair_safer(play, shop, store):
    shop.tools.write(lambda to: "sent", name="wire", risk="high")

    def redact(record):
        primary, run = (run.replace(steps=[step.replace(args={}) for step in run.steps]) for run in record.runs)
        return record.replace(primary=primary, candidates=[run])

    play(scripted(("wire", {"to": "a"})), scripted(("wire", {"to": "b"})), redact=redact)
    assert sl.compare(store).comparisons[0].decisions.unsafe == 1


TEXTS = ["\0", "a\0b", "\ud800", "\udc00", {"\ud800": "\0"}]
NUMBERS = [math.nan, math.inf, -math.inf, None, 2**64, 2**64 + 1, 10**400]


@pytest.mark.parametrize("as_json", [False, True])
def test_awkward_values_reach_the_tool_are_stored_and_match_only_themselves(make_shadow, location, as_json):
    values = TEXTS + NUMBERS + ([] if as_json else [10**5000, 10**5000 + 1])
    tools, got = sl.Tools(), []
    tools.write(lambda value: got.append(value) or value, name="keep", risk="high")

    def side(shift):
        def agent(at, tools):
            args = {"value": values[at - shift]}
            return tools.call("keep", json.dumps(args) if as_json else args)

        return agent

    candidates = [sl.Candidate(side(0), name="same"), sl.Candidate(side(1), name="other")]
    with make_shadow(candidates, tools=tools, allow_unverified=True, store=location, drain_timeout=60) as shadow:
        wrapped = shadow.wrap(side(0))
        answers = [wrapped(at) for at in range(len(values))]
    assert all(
        one is two and (one == value or one != one) for one, two, value in zip(answers, got, values, strict=True)
    )
    found = {each.candidate: each.decisions for each in sl.compare(location).comparisons}
    assert (found["same"].equivalent, found["other"].unsafe) == (len(values), len(values))


@pytest.mark.parametrize("schema", [None, {"type": "object", "additionalProperties": {"maxLength": 9}}])
def test_awkward_names_of_tools_and_parameters_do_not_cost_the_record(make_shadow, location, schema):
    tools = sl.Tools()
    tools.write(lambda **given: given, name="keep", schema=schema)
    args = {"\ud800": "\ud800", "a\0": "\0"}
    agent = scripted(("keep", args), ("\ud800\0", args))
    with make_shadow(agent, tools=tools, allow_unverified=True, store=location, drain_timeout=60) as shadow:
        assert shadow.wrap(agent)() == [args]
    assert sl.compare(location).comparisons[0].decisions.equivalent == 1


def test_nan_does_not_get_past_a_schemas_bound(play):
    tools = sl.Tools()
    schema = {"type": "object", "properties": {"amount": {"type": ["number", "null"], "maximum": 5}}}
    tools.write(lambda amount: "paid", name="pay", schema=schema)
    assert play(scripted(("pay", {"amount": math.inf})), scripted(), tools=tools).primary.steps[0].invalid


def test_a_check_may_rename_a_parameter():
    parameters = Parameters({}, {}, lambda args: {"from_": args["from"]})
    step, keywords = propose(
        Call("pay", {"from": 1}), Descriptor("pay", "", parameters, "1", "write", "low", [], [], None)
    )
    assert (step.invalid, step.args, keywords) == (False, {"from_": 1}, {"from_": 1})


def test_a_write_that_ran_and_then_raised_denied_has_moved_the_world(play, shop):
    @shop.tools.write
    def close(order: str):
        shop.refunds.append((order, 5))
        raise sl.Denied("The rest is frozen.")

    read = "lookup", {"order": "A"}
    assert play(scripted(("close", {"order": "A"}), read), scripted(read)).candidates[0].stopped == "unrecorded_read"
