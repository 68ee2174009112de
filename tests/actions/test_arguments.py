from decimal import Decimal

import pydantic
import pytest

import shadowlane as sl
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
