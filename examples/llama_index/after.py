"""A query engine over three notes. LlamaIndex's mock models stand in for real ones, so it needs no key."""

from llama_index.core import Document, MockEmbedding, VectorStoreIndex
from llama_index.core.llms import MockLLM

import shadowlane as sl
from shadowlane.integrations.llama_index import instrument

NOTES = ["Refunds take five days.", "Delivery is free.", "The shop opens at nine."]
index = VectorStoreIndex.from_documents([Document(text=note) for note in NOTES], embed_model=MockEmbedding(8))
engine = index.as_query_engine(llm=MockLLM(), similarity_top_k=2)

instrument()
wider = index.as_query_engine(llm=MockLLM(), similarity_top_k=3)
shadow = sl.Shadow("notes", candidate=lambda question: str(wider.query(question)), sample_rate=1)


@shadow.wrap
def answer(question: str) -> str:
    return str(engine.query(question))


print(answer("How long does a refund take?"))
shadow.flush(120)  # The sandbox has to import LlamaIndex, and an exit would wait for only 5 seconds.
