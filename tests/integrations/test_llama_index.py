import asyncio
import difflib
import importlib
import random
import runpy
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.record import Usage
from tests.sandbox.conftest import sandboxed  # noqa: F401

EXAMPLE = Path(__file__).parents[2] / "examples" / "llama_index"
ALL, KEPT = ["q one.", "q two.", "q three."], ["q three.", "q two."]
WAYS = ["sync", "async", "stream", "async stream"]


@pytest.fixture
def parts():
    from shadowlane.integrations.llama_index import instrument

    instrument()
    instrument()
    return importlib.import_module("tests.integrations.llama_parts")


@pytest.fixture
def ran(make_shadow, store):
    """The primary's run for the question "q"."""

    def ran(function, question="q"):
        with make_shadow() as shadow:
            result = shadow.wrap(function)(question)
            if asyncio.iscoroutine(result):
                asyncio.run(result)
        return store.records[-1].primary

    return ran


def asking(parts, way, llm, *args):
    engine = parts.engine(llm, *args, streaming="stream" in way)

    async def answer(question):
        response = await engine.aquery(question)
        return "".join([each async for each in response.async_response_gen()]) if "stream" in way else str(response)

    return answer if "async" in way else lambda question: str(engine.query(question))


@pytest.mark.parametrize("instrumented", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_an_engine_records_what_the_model_got_and_its_usage_once(parts, provider, ran, way, instrumented):
    run = ran(asking(parts, way, parts.hosted(provider, instrumented), parts.Shelf(), parts.LastTwo()))
    [request] = provider.seen
    assert [text for text in ALL if text.encode() in request.body] == sorted(KEPT, key=ALL.index)
    assert (run.output, run.contexts) == ("Grüße from gpt-4o", KEPT)
    assert (run.usage, run.models, len(run.model_calls)) == (Usage(100, 7, 90), ["gpt-4o"], instrumented)
    assert run.cost_usd > 0


@pytest.mark.parametrize("chats", [False, True])
@pytest.mark.parametrize("way", WAYS)
def test_a_model_whose_methods_call_each_other_is_counted_once(parts, ran, way, chats):
    run = ran(asking(parts, way, parts.Local(chats=chats)))
    assert (run.output, run.contexts, run.usage) == ("An answer.", ALL, Usage(10, 2, None))


@pytest.mark.parametrize("streamed", [False, True])
def test_concurrent_calls_of_one_run_add_up_whichever_clients_are_instrumented(parts, provider, ran, streamed):
    plain, watched = parts.hosted(provider), parts.hosted(provider, instrumented=True)

    async def ask(llm):
        return [each async for each in await llm.astream_complete("q")] if streamed else await llm.acomplete("q")

    async def answer(question):
        await asyncio.gather(*map(ask, [plain, watched, plain, watched, plain]))

    assert ran(answer).usage == Usage(500, 35, 450)


def test_nested_retrievers_give_only_the_outer_result(parts, ran):
    from llama_index.core.retrievers import QueryFusionRetriever

    shelves = [parts.Shelf("one", "two"), parts.Shelf("one", "six")]
    for use_async in (False, True):
        fused = QueryFusionRetriever(shelves, parts.Local(), similarity_top_k=1, num_queries=1, use_async=use_async)
        assert ran(lambda question, fused=fused: len(fused.retrieve(question))).contexts == ["q one."]
        assert ran(asking(parts, "async", parts.Local(), fused)).contexts == ["q one."]


def test_a_pipeline_of_your_own_records_its_last_stage(parts, ran):
    from llama_index.core import get_response_synthesizer

    def processed(question):
        nodes = parts.LastTwo().postprocess_nodes(parts.Shelf().retrieve(question))
        return len(parts.Shout().postprocess_nodes(nodes))

    def synthesized(question):
        nodes = parts.Shelf().retrieve(question)[:1]
        return str(get_response_synthesizer(parts.Local()).synthesize(question, nodes=nodes))

    def prompted(question):
        return parts.Local().complete(f"Use this: {parts.Shelf().retrieve(question)[1].text}").text

    assert ran(processed).contexts == ["Q THREE.", "Q TWO."]
    assert ran(synthesized).contexts == ["q one."]
    assert ran(prompted).contexts == ["q two."]


def test_any_chain_of_post_processors_records_exactly_what_was_in_the_prompt(parts, provider, ran):
    draw, llm = random.Random(9), parts.hosted(provider)
    for _ in range(12):
        words = draw.choices(["one", "two", "six", "ten"], k=draw.randint(1, 5))
        chain = [kind() for kind in draw.choices([parts.LastTwo, parts.Shout], k=draw.randint(0, 3))]
        run = ran(asking(parts, draw.choice(["sync", "stream"]), llm, parts.Shelf(*words), *chain))
        sent = provider.seen[-1].json["messages"][-1]["content"].splitlines()
        assert run.contexts == list(dict.fromkeys(line for line in sent if line.lower().startswith("q ")))


def test_a_reranker_is_paid_for_and_what_it_dropped_is_no_context(parts, provider, ran):
    from llama_index.core.postprocessor import LLMRerank

    provider.script = lambda request: ("Doc: 2, Relevance: 9", [])
    llm = parts.hosted(provider)
    run = ran(asking(parts, "sync", llm, parts.Shelf(), LLMRerank(llm=llm)))
    assert (run.contexts, run.usage) == (["q two."], Usage(200, 14, 180))


def test_a_structured_model_is_counted_as_the_one_inside_it(parts, provider, ran):
    from pydantic import create_model

    provider.script = lambda request: ('{"days": 5}', [("Wait", {"days": 5})])
    llm = parts.hosted(provider).as_structured_llm(create_model("Wait", days=int))
    run = ran(lambda question: llm.complete(question).raw.days)
    assert (run.output, run.usage) == (5, Usage(100, 7, 90))


def test_a_context_has_the_metadata_that_the_model_was_shown(parts, ran):
    assert ran(asking(parts, "sync", parts.Local(), parts.Shelf("one", page=4))).contexts == ["page: 4\n\nq one."]


def test_the_answers_to_sub_questions_are_not_contexts(parts, ran):
    from llama_index.core.query_engine import SubQuestionQueryEngine
    from llama_index.core.tools import QueryEngineTool

    tool = QueryEngineTool.from_defaults(parts.engine(parts.Local(), parts.Shelf("one")), name="shelf")
    engine = SubQuestionQueryEngine.from_defaults([tool], parts.Local(), parts.Split(), verbose=False)
    run = ran(lambda question: str(engine.query(question)), "a b a")
    assert (run.contexts, run.usage) == (["a one.", "b one."], Usage(40, 8, None))


def test_a_chat_engine_is_recorded_from_a_wrapped_generator(parts, provider, make_shadow, store):
    from llama_index.core.chat_engine import ContextChatEngine

    chat = ContextChatEngine.from_defaults(
        parts.Shelf(), llm=parts.hosted(provider), node_postprocessors=[parts.LastTwo()]
    )
    with make_shadow() as shadow:

        @shadow.wrap
        def answer(question):
            yield from chat.stream_chat(question).response_gen

        assert "".join(answer("q")) == "Grüße from gpt-4o"
    assert (store.records[0].primary.contexts, store.records[0].primary.usage) == (KEPT, Usage(100, 7, 90))


def test_nothing_found_is_empty_and_nothing_sought_is_unknown(parts, ran):
    from llama_index.core.postprocessor import SimilarityPostprocessor

    strict = SimilarityPostprocessor(similarity_cutoff=2)
    assert ran(asking(parts, "sync", parts.Local(), parts.Shelf(), strict)).contexts == []
    assert ran(lambda question: parts.Local().complete(question).text).contexts is None


def test_passages_that_you_record_yourself_are_not_repeated(parts, ran):
    def answer(question):
        sl.record_contexts(["mine", parts.engine(parts.Local()).query(question).source_nodes[0].text])

    assert ran(answer).contexts == ["mine", *ALL]


def test_usage_that_was_not_reported_is_unknown(parts, provider, ran):
    def after_one_call(then):
        def answer(question):
            parts.Local().complete(question)
            then()

        return ran(answer).usage

    def refused():
        provider.intercept = lambda handler, seen: handler.whole(400, b"{}")
        with pytest.raises(Exception, match="400"):
            parts.hosted(provider).complete("q")

    unknown = Usage(None, None, None)
    assert after_one_call(lambda: parts.Local(usage={}).complete("q")) == unknown
    assert after_one_call(lambda: next(parts.Local().stream_complete("q"))) == unknown
    assert after_one_call(refused) == unknown


def test_an_iterator_of_nodes_is_left_for_the_application(parts, ran):
    from llama_index.core.postprocessor import SimilarityPostprocessor

    class Lazy(parts.LastTwo):
        def _postprocess_nodes(self, nodes, query_bundle=None):
            yield from nodes

    def given(question):
        return len(SimilarityPostprocessor(similarity_cutoff=0).postprocess_nodes(iter(parts.Shelf().retrieve("q"))))

    for run in (ran(given), ran(lambda question: len(list(Lazy().postprocess_nodes(parts.Shelf().retrieve("q")))))):
        assert (run.output, run.contexts) == (3, None)


def test_a_named_model_is_not_asked_for_its_metadata(parts, ran):
    class Remote(parts.Local):
        model: str = "remote"

        @property
        def metadata(self):
            asked.append("A request to the model's server.")
            return super().metadata

    asked = []
    Remote().complete("q")
    unsampled = len(asked)
    assert ran(lambda question: Remote().complete(question).text).models == ["remote"]
    assert len(asked) == 2 * unsampled


@pytest.mark.parametrize("meanwhile", ["the same reply", "an instrumented stream"])
def test_a_stream_is_counted_whatever_happens_before_it_is_read(parts, provider, ran, meanwhile):
    plain, other = parts.hosted(provider), parts.hosted(provider, instrumented=meanwhile != "the same reply")

    def answer(question):
        stream = plain.stream_complete(question)
        if meanwhile == "the same reply":
            other.complete(question)
        else:
            list(other._get_client().chat.completions.create(model="gpt-4o", messages=[], stream=True))
        list(stream)

    assert ran(answer).usage == Usage(200, 14, 180)


def test_a_stream_that_rewrites_another_is_counted_once(parts, ran):
    class Loud(parts.Local):
        @parts.llm_completion_callback()
        def stream_complete(self, prompt, formatted=False, **_):
            for each in parts.Local().stream_complete(prompt):
                yield parts.CompletionResponse(text=each.text.upper(), raw=each.raw)

    assert ran(lambda question: len(list(Loud().stream_complete(question)))).usage == Usage(10, 2, None)


@pytest.mark.parametrize("instrumented", [False, True])
def test_a_structured_call_that_bypasses_chat_is_not_free(parts, provider, ran, instrumented):
    from llama_index.core import PromptTemplate
    from llama_index.llms.openai import OpenAIResponses
    from pydantic import create_model

    provider.script = lambda request: ('{"days": 5}', [])
    llm = OpenAIResponses("gpt-4o", api_base=f"{provider.url}/v1", api_key="not-a-key", max_retries=0)
    if instrumented:
        sl.instrument(llm._client)

    def answer(question):
        llm.complete(question)
        return llm.structured_predict(create_model("Wait", days=int), PromptTemplate(question)).days

    run = ran(answer)
    assert (run.output, run.usage) == (5, Usage(200, 14, 180) if instrumented else Usage(None, None, None))


def test_contexts_follow_your_prompt_and_are_unknown_if_none_was_seen_to_arrive(parts, ran):
    class Failing(parts.LastTwo):
        def _postprocess_nodes(self, nodes, query_bundle=None):
            raise ConnectionError

    def prompting(prompt):
        return lambda question: parts.Shelf().retrieve(question) and parts.Local().complete(prompt).text

    def apologising(question):
        with pytest.raises(ConnectionError):
            parts.engine(parts.Local(), parts.Shelf(), Failing()).query(question)

    assert ran(prompting("q three. q one.")).contexts == ["q three.", "q one."]
    assert ran(prompting("Answer from memory.")).contexts is None
    assert ran(apologising).contexts is None


def test_anthropics_cached_tokens_are_part_of_the_input(parts, ran):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 90, "cache_creation_input_tokens": 5, "output_tokens": 7}
    assert ran(lambda question: parts.Local(usage=usage).complete(question).text).usage == Usage(105, 7, 90)


@pytest.mark.parametrize("way", WAYS)
def test_concurrent_requests_and_their_candidates_never_mix(parts, make_shadow, store, way):
    questions, together = [f"q{n}" for n in range(8)], threading.Barrier(8, timeout=60)

    class Meeting(parts.Shelf):
        def _retrieve(self, query_bundle):
            if "async" not in way:
                together.wait()
            return super()._retrieve(query_bundle)

    async def all_of(answer):
        await asyncio.gather(*map(answer, questions))

    candidate = asking(parts, "sync", parts.Local(usage={"input_tokens": 3, "output_tokens": 1}), parts.Shelf("new"))
    with make_shadow(candidate, drain_timeout=100) as shadow, ThreadPoolExecutor(8) as pool:
        answer = shadow.wrap(asking(parts, way, parts.Local(), Meeting("old")))
        asyncio.run(all_of(answer)) if "async" in way else list(pool.map(answer, questions))
    assert sorted(record.input["question"] for record in store.records) == questions
    for record in store.records:
        question, [theirs] = record.input["question"], record.candidates
        assert (record.primary.contexts, record.primary.usage) == ([f"{question} old."], Usage(10, 2, None))
        assert (theirs.contexts, theirs.usage) == ([f"{question} new."], Usage(3, 1, None))


def test_an_experiment_inside_another_records_for_both(parts, make_shadow, store):
    with make_shadow(name="outer") as outer, make_shadow(name="inner") as inner:
        answer = inner.wrap(asking(parts, "stream", parts.Local()))
        outer.wrap(lambda question: answer(question))("q")
    assert [(each.primary.contexts, each.primary.usage) for each in store.records] == [(ALL, Usage(10, 2, None))] * 2


@pytest.mark.parametrize("part", ["passages", "spent", "Passages.contexts"])
def test_a_fault_in_the_handler_leaves_the_answer_and_makes_the_rest_unknown(parts, ran, monkeypatch, part):
    monkeypatch.setattr(f"shadowlane.integrations.llama_index.watch.{part}", lambda *_: 1 / 0)
    run = ran(asking(parts, "sync", parts.Local()))
    assert (run.output, run.error, run.contexts, run.usage) == ("An answer.", None, None, Usage(None, None, None))


def test_a_model_candidate_gets_the_primarys_contexts(parts, provider, make_shadow, store):
    with make_shadow(sl.Model("gpt-4o-mini"), drain_timeout=100) as shadow:
        shadow.wrap(asking(parts, "sync", parts.hosted(provider, instrumented=True)))("q")
    [candidate] = store.records[0].candidates
    assert (candidate.output, candidate.contexts) == ("Grüße from gpt-4o-mini", ALL)


def test_a_candidate_in_a_sandbox_is_recorded(sandboxed, make_shadow, store):  # noqa: F811
    source = """
        from llama_index.core import SummaryIndex
        from llama_index.core.llms import MockLLM
        from llama_index.core.schema import TextNode
        from shadowlane.integrations.llama_index import instrument

        instrument()
        engine = SummaryIndex([TextNode(text="A note.")]).as_query_engine(llm=MockLLM())

        def run(question):
            return str(engine.query(question))
    """
    with make_shadow(sandboxed(source, timeout=150), concurrency=1, drain_timeout=170) as shadow:
        shadow.wrap(lambda question: "primary")("q")
    [run] = store.records[0].candidates
    assert (run.error, run.contexts, run.models, run.effects.blocked) == (None, ["A note."], ["unknown"], [])


def test_without_the_package_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "llama_index.core.instrumentation", None)
    monkeypatch.delitem(sys.modules, "shadowlane.integrations.llama_index", raising=False)
    with pytest.raises(sl.ShadowlaneError, match=r"\[llama-index\]"):
        importlib.import_module("shadowlane.integrations.llama_index")


@pytest.mark.usefixtures("enforceable")
def test_the_example_shadows_with_ten_changed_lines(monkeypatch, capsys, store):
    before, after = ((EXAMPLE / name).read_text().splitlines() for name in ("before.py", "after.py"))
    assert len([line for line in difflib.ndiff(before, after) if line[0] == "+" and line[1:].strip()]) <= 10
    real = sl.Shadow
    monkeypatch.setattr(sl, "Shadow", lambda *args, **more: real(*args, **more, store=store, drain_timeout=100))
    runpy.run_path(EXAMPLE / "before.py")
    assert "How long does a refund take?" in capsys.readouterr().out
    runpy.run_path(EXAMPLE / "after.py")["shadow"].close()
    [record] = store.records
    assert capsys.readouterr().out == f"{record.primary.output}\n"
    for run, count in ((record.primary, 2), (record.candidates[0], 3)):
        assert len([text for text in run.contexts if text in run.output]) == len(run.contexts) == count
