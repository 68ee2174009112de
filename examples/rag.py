"""A RAG pipeline with no language model: BM25 finds paragraphs, and the answer is a sentence quoted from them."""

import re
import unicodedata
from collections.abc import Callable

import bm25s

import shadowlane as sl

SOURCES = 3

# Chinese puts no spaces between words, so each of its characters is taken as one.
WORD = re.compile(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+")
CHINESE_PAIR = re.compile(r"(?=([\u4e00-\u9fff]{2}))")
SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?![a-z])|(?<=[。！？])")


def words(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def stems(text: str) -> list[str]:
    """Rough, but enough for "defended" to find "defenders". Chinese gets pairs of characters, as most words are."""
    return [word[:5] for word in words(text)] + CHINESE_PAIR.findall(text)


def opening_words(text: str) -> list[str]:
    """A bug on purpose: all but the start of a text is lost, as when an encoder's length limit is set too low."""
    return words(text)[:8]


class Pipeline:
    def __init__(self, paragraphs: list[str], terms: Callable[[str], list[str]]) -> None:
        self.paragraphs = paragraphs
        self.terms = terms
        self.index = bm25s.BM25()
        self.index.index([terms(paragraph) for paragraph in paragraphs], show_progress=False)

    def answer(self, question: str) -> str:
        sources = self.search(question)
        sl.record_contexts(sources)
        if not sources:
            return "I don't know."
        asked = set(words(question))
        return max(SENTENCE_END.split(sources[0]), key=lambda sentence: len(asked.intersection(words(sentence))))

    def search(self, question: str) -> list[str]:
        terms = self.terms(question)
        if not terms:
            return []
        k = min(SOURCES, len(self.paragraphs))
        [ranked], [scores] = self.index.retrieve([terms], k=k, show_progress=False)
        return [self.paragraphs[position] for position, score in zip(ranked, scores, strict=True) if score > 0]
