"""The made-up service behind each release's files. Their config files name some of these functions."""

import re

import shadowlane as sl

KEYS = {"SHADOWLANE_KEY": "a-test-key-that-protects-nothing-" * 2, "SHADOWLANE_REDACT_KEY": "another test key"}
PASSAGE = "A refund takes 30 days."

policy = sl.Policy("v1", lambda call, facts: sl.Decision("deny" if call.args.get("amount", 0) > 100 else "allow"))
tools = sl.Tools(policy=policy)


def names(text):
    return [(*found.span(), "PERSON") for found in re.finditer("Customer Zero", text)]


def without_input(record):
    return record.replace(input={})


@tools.read
def total(order: int) -> int:
    return 10 + order


@tools.write(risk="high", cosmetic=["note"])
def refund(order: int, amount: int, note: str) -> str:
    return "paid"


def settle(order, tools, *, times=1, note="as asked", answer=PASSAGE):
    sl.record_contexts([PASSAGE])
    sl.record_usage(model="house-model", input_tokens=100, output_tokens=10, cost_usd=0.25)
    amount = tools.call("total", {"order": order})
    tools.call_all([("refund", {"order": order, "amount": amount, "note": note})] * times)
    return answer


def primary(question: str, order: int, *, tools) -> str:
    sl.tag(subject=f"user-{order}", request_id=f"request-{order}", cohort="odd" if order % 2 else "even")
    return settle(order, tools)


def candidate(question: str, order: int, *, tools) -> str:
    if order == 0:
        raise TimeoutError("too slow")
    changes = {1: {"times": 2}, 2: {"note": "größe"}, 3: {"answer": "Parcels arrive on Mondays."}}
    return settle(order, tools, **changes.get(order, {}))


def asking(client):
    """An agent whose model calls a `Model` can be asked again."""

    def agent(order: int, *, tools) -> str:
        sl.record_contexts([PASSAGE])
        messages = [{"role": "user", "content": f"Refund order {order}."}]
        said = client.chat.completions.create(model="old", messages=messages, tools=tools.schemas()).choices[0].message
        tools.call_all([(call.function.name, call.function.arguments) for call in said.tool_calls])
        return said.content

    return agent


def scripted(request):
    """The replies to `asking`. The model "new" refunds too much for order 2."""
    order = int(request["messages"][0]["content"][-2])
    amount = 500 if (order, request["model"]) == (2, "new") else 10
    return PASSAGE, [("refund", {"order": order, "amount": amount, "note": "as asked"})]


def word_count(case):
    return len(case.answer.split())


def shadow(name, store, **options):
    return sl.Shadow(
        name,
        candidate=sl.Candidate(candidate, name="new", version="2"),
        primary_version="1",
        sample_rate=1,
        store=store,
        tools=tools,
        allow_unverified=True,
        concurrency=1,
        drain_timeout=60,
        eligible=lambda question, order: "privacy_excluded" if order == 9 else None,
        facts=lambda question, order: {"tier": "gold"},
        **options,
    )
