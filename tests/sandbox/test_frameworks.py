"""What a framework has built in the service works in a sandbox, and stays as it was in the service."""

import os

import pytest

import shadowlane as sl
from shadowlane.llm.providers import VARIABLES
from shadowlane.record import Effects
from shadowlane.running.relay.environment import relay_variables

pytestmark = pytest.mark.usefixtures("enforceable")


@pytest.fixture
def run_of(make_shadow, store):
    def run_of(candidate):
        with make_shadow(candidate, allow_unverified=False, drain_timeout=100) as shadow:
            shadow.wrap(lambda question: "")("Why?")
        [run] = store.records[0].candidates
        assert (run.error, run.effects) == (None, Effects("enforced", 0, 0, 0))
        return run

    return run_of


def test_a_llama_index_engine_is_sent_whole_and_records_its_contexts(run_of, caplog):
    from llama_index.core import Document, MockEmbedding, VectorStoreIndex
    from llama_index.core.llms import MockLLM

    from shadowlane.integrations.llama_index import instrument

    instrument()
    llm = MockLLM(completion_to_prompt=lambda prompt: f"Mine: {prompt}")  # A field that `pickle` cannot take.
    index = VectorStoreIndex.from_documents([Document(text="Because.")], embed_model=MockEmbedding(8))
    engine = index.as_query_engine(llm=llm)
    run = run_of(lambda question: str(engine.query(question)))
    assert (run.output[:5], run.contexts) == ("Mine:", ["Because."])
    assert (str(engine.query("Why?")), caplog.messages) == (run.output, [])


def test_a_langchain_retriever_records_its_contexts_once_the_service_is_instrumented(run_of):
    from langchain_core.embeddings import DeterministicFakeEmbedding
    from langchain_core.vectorstores import InMemoryVectorStore

    from shadowlane.integrations.langchain import instrument

    instrument()
    retriever = InMemoryVectorStore.from_texts(["Because."], DeterministicFakeEmbedding(size=8)).as_retriever()
    assert run_of(lambda question: len(retriever.invoke(question))).contexts == ["Because."]


def test_a_model_that_holds_the_default_server_as_text_is_pointed_at_the_relay(run_of, monkeypatch):
    from llama_index.llms.openai import OpenAI

    for name in VARIABLES.intersection(os.environ):
        monkeypatch.delenv(name)
    llm = OpenAI("gpt-4o", api_key="never sent")
    assert run_of(lambda question: llm.api_base).output == relay_variables(sl.Sandbox())["OPENAI_BASE_URL"]
    assert llm.api_base == "https://api.openai.com/v1"
