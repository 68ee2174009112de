"""Small parts of LlamaIndex's own kinds. Loaded on use, since the import takes seconds."""

import asyncio

from llama_index.core.llms import CompletionResponse, CustomLLM, LLMMetadata
from llama_index.core.llms.callbacks import llm_completion_callback
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.query_engine import RetrieverQueryEngine
from llama_index.core.question_gen.types import BaseQuestionGenerator, SubQuestion
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.llms.openai import OpenAI

import shadowlane as sl


class Shelf(BaseRetriever):
    def __init__(self, *words, **metadata):
        super().__init__()
        self.words, self.metadata = words or ("one", "two", "three"), metadata

    def _retrieve(self, query_bundle):
        nodes = [TextNode(text=f"{query_bundle.query_str} {word}.", metadata=self.metadata) for word in self.words]
        return [NodeWithScore(node=node, score=1 / rank) for rank, node in enumerate(nodes, 1)]

    async def _aretrieve(self, query_bundle):
        await asyncio.sleep(0)
        return self._retrieve(query_bundle)


class LastTwo(BaseNodePostprocessor):
    def _postprocess_nodes(self, nodes, query_bundle=None):
        return nodes[:-3:-1]


class Shout(BaseNodePostprocessor):
    def _postprocess_nodes(self, nodes, query_bundle=None):
        for each in nodes:
            each.node.set_content(each.node.text.upper())
        return nodes


class Local(CustomLLM):
    """Every other method of a `CustomLLM` hands on to these two, and each reports the call."""

    usage: dict = {"prompt_tokens": 10, "completion_tokens": 2}
    chats: bool = True

    @property
    def metadata(self):
        return LLMMetadata(model_name="local", is_chat_model=self.chats)

    @llm_completion_callback()
    def complete(self, prompt, formatted=False, **_):
        return CompletionResponse(text="An answer.", raw={"usage": self.usage})

    @llm_completion_callback()
    def stream_complete(self, prompt, formatted=False, **_):
        def chunks():
            yield CompletionResponse(text="An ", delta="An ")
            yield CompletionResponse(text="An answer.", delta="answer.", raw={"usage": self.usage})

        return chunks()


class Split(BaseQuestionGenerator):
    def _get_prompts(self):
        return {}

    def _update_prompts(self, prompts):
        pass

    def generate(self, tools, query):
        return [SubQuestion(sub_question=each, tool_name="shelf") for each in query.query_str.split()]

    async def agenerate(self, tools, query):
        return self.generate(tools, query)


def hosted(provider, instrumented=False):
    llm = OpenAI("gpt-4o", api_base=f"{provider.url}/v1", api_key="not-a-key", max_retries=0)
    if instrumented:
        sl.instrument(llm._get_client())
        sl.instrument(llm._get_aclient())
    return llm


def engine(llm, retriever=None, *after, **options):
    return RetrieverQueryEngine.from_args(retriever or Shelf(), llm=llm, node_postprocessors=list(after), **options)
