"""The guide to a new retriever, with the default sandbox: a finding holds it back, and the fixed one passes."""

import json
from importlib import import_module
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from tests.docs import shop
from tests.docs.guides import ONE_CHILD, play, quotes, to_judge
from tests.docs.pages import runs

RETRIEVERS = """
import json
from pathlib import Path

def search(name, question):
    return [text for word, text in json.loads(Path("index", name).read_text()).items() if word in question]

def current(question):
    return search("current", question)

def new(question):
    return search("new", question)
"""
REFUNDS, BATTERY, SHIPPING = "Refunds take 30 days.", "The battery is empty.", "Shipping is free."
UNKNOWN = "I do not know."
REFERENCES = {
    "When do I get my money back?": REFUNDS,
    "What does error E42 mean?": BATTERY,
    "How long does a refund take?": REFUNDS,
    "What does delivery cost?": SHIPPING,
    "Do I pay for the postage?": SHIPPING,
    "What does shipping cost?": SHIPPING,
}
CURRENT = {"refund": REFUNDS, "shipping": SHIPPING, "E42": BATTERY}
NEW = {"refund": REFUNDS, "money": REFUNDS, "shipping": SHIPPING, "delivery": SHIPPING, "postage": SHIPPING}


def model(request):
    """The service's model quotes its first passage, and the judge looks for equal texts."""
    if request["model"] == "gpt-4o":
        return [*request["messages"][0]["content"].splitlines(), UNKNOWN][1], []
    data = to_judge(request)
    match request["response_format"]["json_schema"]["name"]:
        case "claims":
            abstains = data["answer"] == UNKNOWN
            reply = {"claims": [] if abstains else [data["answer"]], "abstains": abstains}
        case "support":
            reply = {"verdicts": [int(claim in data["contexts"]) for claim in data["claims"].values()]}
        case "relevance":
            reply = {"verdicts": [int(text == data["reference"]) for text in data["contexts"].values()]}
        case "questions":
            asked = next((question for question, answer in REFERENCES.items() if answer == data["answer"]), "What?")
            reply = {"questions": [asked] * 3, "evasive": data["answer"] == UNKNOWN}
    return json.dumps(reply), []


@pytest.mark.usefixtures("enforceable")
@runs("docs/guides/new-retriever.md")
def test_a_retriever_that_loses_error_codes_passes_only_when_fixed(page, provider):
    play(provider, model)
    page.swaps |= ONE_CHILD
    assert "Sandbox: enforced" in page.sh("doctor")[-1]
    Path("retrievers.py").write_text(RETRIEVERS)
    Path("index").mkdir()
    Path("index/current").write_text(json.dumps(CURRENT))
    Path("index/new").write_text(json.dumps(NEW))
    page.save("python"), page.save("python")
    page.toml()
    main = import_module("main")
    with TestClient(main.app) as client:
        for question in [*REFERENCES] * 20:
            known = any(word in question for word in CURRENT)
            assert client.get("/ask", params={"question": question}).text == (
                REFERENCES[question] if known else UNKNOWN
            )
        assert main.shadow.flush(300)
    with page.save("csv", "references.csv").open("a") as file:
        file.writelines(f"{question},{answer}\n" for question, answer in [*REFERENCES.items()][2:])
    quotes(page, page.sh("--references")[1])
    quotes(page, page.sh("gate", [3])[0])

    Path("index/new").write_text(json.dumps(CURRENT | NEW))
    quotes(page, page.sh("rerun")[-1])
    assert shop.comparison().evidence == {"enforced": 120}
