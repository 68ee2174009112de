"""The pages on shadowing a service, and on where its records go."""

import asyncio
import json
import re
import shutil
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import openai
import pytest

import shadowlane as sl
from tests.docs import shop
from tests.docs.pages import ROOT, runs
from tests.docs.shop import ANSWER, QUESTION, WRONG, ask, wait_for_a_record
from tests.promises import on_disk


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/capture.md")
def test_hooks(page):
    page.swaps['"support",'] = '"support", sample_rate=1,'
    shadow = page.python(new_answer=shop.new_answer)["shadow"]
    answer = shadow.wrap(lambda request: ANSWER)
    for opted_out in (False, True):
        user = SimpleNamespace(opted_out=opted_out, plan="pro")
        answer(SimpleNamespace(query_params={"q": QUESTION}, state=SimpleNamespace(user=user)))
    record = shop.finished(shadow)
    assert (record.input, record.facts) == ({"question": QUESTION}, {"plan": "pro"})
    assert shadow.counts().excluded == {"privacy_excluded": 1}

    def events(question):
        yield from ({"type": "token", "text": "Yes"}, {"type": "token", "text": "."}, {"type": "done"})

    page.swaps['"events",'] = '"events", allow_unverified=True, store=store,'
    with page.python("output=", new_events=events, store=(store := sl.MemoryStore()))["shadow"] as shadow:
        assert len(list(shadow.wrap(events)(QUESTION))) == 3
        shadow.flush()
    assert [run.output for run in store.records[0].runs] == ["Yes."] * 2


@runs("docs/reference/ledger.md")
def test_the_lifespan_hook(page, make_shadow):
    shadow = make_shadow(shop.new_answer, drain_timeout=120)
    lifespan = page.python(shadow=shadow, asynccontextmanager=asynccontextmanager)["lifespan"]
    answer = shadow.wrap(shop.old_answer)

    async def serve():
        async with lifespan(None):
            answer(QUESTION)

    asyncio.run(serve())
    answer(QUESTION)
    counts = shadow.counts()
    assert (counts.processed, counts.losses) == (1, {"closed": 1})


@runs("docs/reference/models.md")
def test_a_model_candidate(page):
    names = page.python("instrument")
    assert names["answer"](QUESTION) == "Grüße from gpt-4o"
    [run] = shop.finished(names["shadow"]).candidates
    assert (run.output, run.effects.evidence) == ("Grüße from gpt-4o-mini", "no_code")


@runs("docs/reference/spend.md")
def test_your_own_prices(page):
    prices, client = page.python("prices")["prices"], sl.instrument(openai.OpenAI())
    shadow = sl.Shadow("support", candidate=sl.Model("my-model"), sample_rate=1, prices=prices)
    shadow.wrap(lambda question: client.responses.create(model="gpt-4o", input=question).output_text)(QUESTION)
    assert shop.finished(shadow).candidates[0].cost_usd == pytest.approx((10 * 0.5 + 90 * 0.05 + 7 * 2) / 1e6)


@pytest.mark.processes
@runs("docs/reference/proxy.md")
def test_the_proxy(page):
    proxy, export = page.lines()
    with page.serving(proxy, "--port", "0") as url:
        assert ask(page.run(export.replace("http://127.0.0.1:8787", url))) == "Grüße from gpt-4o"
        wait_for_a_record("shadowlane.db", "proxy")
    assert shop.stored()[0].candidates[0].output == "Grüße from gpt-4o-mini"


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/store.md")
def test_the_stores(page, postgres_url):
    page.swaps["postgresql://shadowlane@db.internal/app"] = postgres_url
    shop.serve(1, store=page.sh("SHADOWLANE_STORE")[0])
    assert json.loads(page.run("shadowlane export"))["primary"]["output"] == ANSWER
    [record] = page.python("MemoryStore")["store"].records
    assert record.candidates[0].effects.evidence == "enforced"


@pytest.mark.processes
@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/workers.md")
def test_workers(page, postgres_url, monkeypatch):
    monkeypatch.setenv("SHADOWLANE_STORE", postgres_url)
    monkeypatch.setenv("SHADOWLANE_REDACT_KEY", shop.REDACT_KEY)
    page.save("python")
    Path("support/next.py").write_text(f"def answer(question):\n    return {WRONG!r}\n")
    with import_module("support.shadowing").shadow as shadow:
        shadow.wrap(shop.old_answer)(QUESTION)
        assert shadow.flush(120)
    assert sl.compare(postgres_url).ledger.pending == 1
    with page.serving(*page.lines("support.shadowing"), ready=""):
        wait_for_a_record(postgres_url, "support")
    [run] = shop.stored(postgres_url)[0].candidates
    assert (run.version, run.output, run.effects.evidence) == ("2.1", WRONG, "enforced")

    proxy, worker = page.lines("--remote")
    with page.serving(proxy, "--port", "0") as url:
        assert ask(f"{url}/v1") == "Grüße from gpt-4o"
        with page.serving(worker, ready=""):
            wait_for_a_record(postgres_url, "proxy")
    assert shop.stored(postgres_url, "proxy")[0].candidates[0].output == "Grüße from gpt-4o-mini"


@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/privacy.md")
def test_retention_erasure_and_encryption(page):
    assert len(page.sh("SHADOWLANE_KEY")[0]) == 64
    shadow = page.python(new_answer=shop.new_answer)["shadow"]
    shadow.wrap(shop.old_answer)(QUESTION)
    assert shop.finished(shadow).primary.output == ANSWER
    assert ANSWER.encode() not in on_disk(str(Path("shadowlane.db").absolute()))
    shop.save(
        [shop.pair("old", time=shop.stored()[0].time.replace(year=2020)), shop.pair("theirs", subject="user-1742")]
    )
    page.sh("forget")
    assert "theirs" not in {record.id for record in shop.stored()}
    assert len(shop.stored()) == 2
    page.run("shadowlane purge")
    assert [record.id == "old" for record in shop.stored()] == [False]


@pytest.mark.usefixtures("local_extra")
@pytest.mark.usefixtures("enforceable")
@runs("docs/reference/redaction.md")
def test_redaction(page):
    def redacted(redact, **input):
        return redact(shop.pair(1, [shop.refund(5).replace(args={"card": "x"})]).replace(input=input))

    def redactors(holding, **names):
        return [eval(line, page.names | names) for line in page.take("python", holding).splitlines()]

    assert len(page.sh("SHADOWLANE_REDACT_KEY")[0]) == 64
    page.swaps['"support",'] = '"support", sample_rate=1,'
    shadow = page.python("Shadow", candidate=lambda question, password: "")["shadow"]
    shadow.wrap(lambda question, password: "")("Mail anna@example.com or call +44 20 7946 0958", "hunter2")
    shape = re.sub("[0-9a-f]{20}", "<hex>", json.dumps(shop.finished(shadow).input))
    assert json.loads(shape) == {
        "question": "Mail <hex>@redacted.example or call [phone:<hex>]",
        "password": "[dropped:<hex>]",
    }

    [patterns] = redactors("patterns=")
    assert re.fullmatch(r"\[staff:\w+\], PIN: \[pin:\w+\]", redacted(patterns, q="EMP-123456, PIN: 99").input["q"])
    for redactor in redactors("keep="):
        record = redacted(redactor, question="Why?", password="a", api_token="b")
        left = [*record.input.values(), record.primary.steps[0].args["card"]]
        assert [each[:9] for each in left] == ["Why?", *["[dropped:"] * 3]

    def names(text):
        return [(found.start(), found.end(), "person") for found in re.finditer("Anna Berg", text)]

    Path("myapp").mkdir()
    Path("myapp/privacy.py").write_text(
        "def names(text):\n    return [(0, 4, 'person')] if text[:4] == 'Anna' else []\n"
    )
    assert re.fullmatch(
        r"\[person:\w+\] \[staff:\w+\]", redacted(page.toml().redactor(), q="Anna EMP-123456").input["q"]
    )
    assert redacted(page.python("def redact", mask=str.lower)["redact"], question="WHY?").input == {"question": "why?"}

    analyzer = SimpleNamespace(analyze=lambda text, language: names(text))  # In place of Presidio.
    model, function = redactors("detector=", analyzer=analyzer)  # The model is slow, and test_detector.py runs it.
    assert isinstance(model, sl.Redactor)
    assert "Berg" not in redacted(function, q="My name is Anna Berg.").input["q"]


@pytest.mark.processes
@pytest.mark.usefixtures("enforceable")
@runs("examples/README.md")
def test_the_example_service(page):
    shutil.copytree(ROOT / "examples", ".", dirs_exist_ok=True)
    paragraph = {"context": f"Hello. {ANSWER}", "qas": [{"question": QUESTION, "answers": [{"text": "30 days"}]}]}
    Path("dev.json").write_text(json.dumps({"data": [{"paragraphs": [paragraph]}]}))
    install, gunicorn = page.lines("gunicorn")
    page.run(install)
    with page.serving(gunicorn, "--bind", "127.0.0.1:0", "--no-control-socket") as url:
        page.swaps["localhost:8000"] = url
        references, curl, score, report = page.lines("curl")
        page.run(references)
        assert json.loads(page.run(curl)) == {"answer": ANSWER}
        wait_for_a_record("shadowlane.db", "squad")
        page.run(score)
        assert re.search(r"stemmed .* against primary: 1 pair\b.*faithfulness +1.000 +1.000", page.run(report), re.S)
    assert shop.comparison().evidence == {"enforced": 1}
