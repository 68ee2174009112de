import asyncio
import difflib
import importlib
import runpy
import sys
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.record import Usage
from tests.integrations import test_langchain
from tests.integrations.test_langchain import OVERPAY, PAY

EXAMPLE = Path(__file__).parents[2] / "examples" / "langchain"
app = test_langchain.app


@pytest.mark.parametrize("way", ["invoke", "ainvoke", "stream"])
def test_a_rag_chain_records_contexts_and_usage_after_one_line(app, make_shadow, store, way):
    app.instrument(), app.instrument()

    def answer(question, model="gpt-4o"):
        result = getattr(app.rag(model), way)(question)
        return asyncio.run(result) if way == "ainvoke" else "".join(result)

    assert answer("outside a run") == "Told"
    with make_shadow(lambda question: answer(question, "gpt-4o-mini")) as shadow:
        shadow.wrap(lambda question: answer(question))("Paris")
    for run in (store.records[0].primary, store.records[0].candidates[0]):
        assert (run.contexts, run.usage) == (["Paris"], Usage(100, 7, 90))
        assert run.cost_usd > 0


def test_a_model_that_reports_no_usage_is_unknown_and_not_zero(app, make_shadow, store):
    app.instrument()
    with make_shadow() as shadow:
        shadow.wrap(lambda: app.FakeListChatModel(responses=["Hi"]).invoke("Hi").text)()
    assert store.records[0].primary.usage == Usage(None, None, None)


def test_without_the_framework_the_import_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "shadowlane.integrations.langchain", raising=False)
    monkeypatch.setitem(sys.modules, "langgraph.pregel", None)
    with pytest.raises(sl.ShadowlaneError, match=r"\[langchain\]"):
        importlib.import_module("shadowlane.integrations.langchain")


@pytest.mark.usefixtures("enforceable")
def test_the_example_adds_shadowing_in_ten_lines(app, capsys, provider):
    app.plans = {"gpt-4o": [[PAY]], "gpt-4o-mini": [[OVERPAY]]}
    runpy.run_path(str(EXAMPLE / "before.py"), run_name="__main__")
    before, after = capsys.readouterr().out, runpy.run_path(str(EXAMPLE / "after.py"))
    print(after["answer"]("Order 17 arrived broken."))
    after["shadow"].close()
    assert capsys.readouterr().out == before == "Refunded 40.0 USD for order 17.\nTold | Done.\n"
    assert len(provider.asked("gpt-4o-mini")) == 1
    diff = difflib.ndiff(*((EXAMPLE / name).read_text().splitlines() for name in ("before.py", "after.py")))
    assert len([line for line in diff if line.startswith("+") and line[1:].strip()]) <= 10
