"""A `Model` is compared by its reply, whatever the application made of the primary's."""

import json
from decimal import Decimal

import openai
import pydantic
import pytest

import shadowlane as sl
from shadowlane.llm.compared import compared_outputs
from shadowlane.record import Effects, ModelCall
from shadowlane.scoring.views import pair_view
from shadowlane.store.sql import SqlStore
from tests.analysis.seeding import STORE, primary, record, run, seed
from tests.llm.provider import providing
from tests.web.reading import offered, pages_of, text

REPLY = '{"vendorName":"A","total":12.5}'


class Invoice(pydantic.BaseModel):
    vendor_name: str = pydantic.Field(alias="vendorName")
    total: Decimal


RETURNED = {
    "parsed": lambda message: message.parsed,
    "wrapped": lambda message: {"invoice": message.parsed},
    "message": lambda message: message,
    "raw and parsed": lambda message: {"raw": message.content, "total": message.parsed.total},
    "one field": lambda message: message.parsed.vendor_name,
}


@pytest.mark.parametrize("returned", RETURNED)
@pytest.mark.parametrize("total", [12.5, 5000])
def test_every_view_compares_the_two_replies(returned, total):
    with providing() as provider:
        theirs = json.dumps({"total": total, "vendorName": "A"}, indent=1)
        provider.script = lambda request: (REPLY if request["model"] == "old" else theirs, [])
        client = sl.instrument(openai.OpenAI(base_url=f"{provider.url}/v1", api_key="sk-x"))

        def extract(document):
            messages = [{"role": "user", "content": document}]
            reply = client.chat.completions.parse(model="old", messages=messages, response_format=Invoice)
            return RETURNED[returned](reply.choices[0].message)

        with sl.Shadow("support", candidate=sl.Model("new"), sample_rate=1, store=STORE) as shadow:
            shadow.wrap(extract)("An invoice.")
    agrees = total == 12.5
    [found] = sl.compare(STORE).comparisons
    assert {path: each.rate for path, each in found.fields.items()} == {"vendorName": 1, "total": agrees}
    assert found.disagreements["changed_output_rate"].candidate == (not agrees)
    with SqlStore(STORE) as sql:
        [(_, stored)] = sql.bodies_at([1])
        pages = pages_of(sql)
        assert bool(offered(pages)) != agrees
        assert ("differ at total." in text(pages.pair({"id": stored.id}))) != agrees
    assert ("12.5" in json.dumps(stored.candidates[0].output)) == agrees
    assert pair_view(stored, stored.candidates[0], ()).equal == agrees


def sides(before, after, replies):
    first, second = ([ModelCall(api="chat", text=each)] for each in replies)
    return primary(output=before, model_calls=first), run(output=after, model_calls=second, effects=Effects("no_code"))


def test_a_value_that_a_stored_run_copied_is_no_agreement():
    outputs = [{"answer": each, "sentiment": "good"} for each in ("Fine.", "Awful.")]
    [found] = sl.compare(seed([record(*sides(*outputs, ["Fine.", "Awful."]))])).comparisons
    assert (found.fields, found.disagreements["changed_output_rate"].candidate) == ({}, 1)


def test_what_the_application_adds_to_a_text_is_no_difference():
    [found] = sl.compare(seed([record(*sides("Yes. Goodbye!", "Yes.", ["Yes.", "Yes."]))])).comparisons
    assert found.disagreements["changed_output_rate"].candidate == 0


def test_the_outputs_serve_where_a_reply_is_blank_or_something_was_dropped():
    gone = f"[dropped:{'0' * 20}]"
    assert compared_outputs(*sides({"a": "x", "n": 1}, {"a": "y"}, [gone, gone])) == ({"a": "x"}, {"a": "y"})
    hidden = {"ssn": gone}, json.dumps({"ssn": gone})
    assert compared_outputs(*sides(*hidden, ['{"ssn": 1}'] * 2)) == hidden
    assert compared_outputs(*sides({"total": 5}, "", ["", ""])) == ({"total": 5}, "")
