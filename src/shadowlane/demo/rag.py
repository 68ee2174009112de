"""Question answering over the Python reference, with and without a corrector of spelling."""

import re
import sqlite3
import threading
import weakref
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from shadowlane import Candidate, Shadow, record_contexts
from shadowlane.demo.reference import messages, passages_and_questions
from shadowlane.scoring.custom import Case

EXPERIMENT = "demo-rag"
SOURCES = 3
MOST_WORDS = 12

_FILLER = frozenset(["a", "about", "do", "does", "i", "know", "should", "the", "what"])
_SEARCH = "SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY bm25(passages), rowid LIMIT ?"


class Pipeline:
    """Retrieves passages with SQLite's BM25, and quotes the opening sentence of the one whose title fits best."""

    def __init__(self, passages: Sequence[str]) -> None:
        self._passages, self._lock = passages, threading.Lock()
        self._index = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._index.close)
        self._index.execute("""CREATE VIRTUAL TABLE passages USING fts5(words, tokenize="unicode61 tokenchars '_'")""")
        # The title is repeated, or a passing mention would outrank the entry itself.
        terms = [" ".join(_title_words(text) * 4 + _words(text)) for text in passages]
        self._index.executemany("INSERT INTO passages (rowid, words) VALUES (?, ?)", enumerate(terms))

    def __reduce__(self) -> tuple[object, ...]:
        """A connection cannot be sent to a sandbox, so the copy there builds an index of its own."""
        return Pipeline, (self._passages,)

    def answer(self, question: str) -> str:
        return _quote(question, self.search(question))

    def search(self, question: str) -> list[str]:
        any_word = " OR ".join(f'"{word}"' for word in _words(question))
        with self._lock:
            ranked = self._index.execute(_SEARCH, (any_word, SOURCES)).fetchall()
        sources = [self._passages[position] for (position,) in ranked]
        record_contexts(sources)
        return sources


class SpellingPipeline:
    """Puts back a letter that a word of the question lacks, and then answers as the primary does.

    The flaw: to bound its work it reads only the first words, and a long message ends with its question.
    """

    def __init__(self, pipeline: Pipeline, passages: Sequence[str]) -> None:
        self._pipeline = pipeline
        known = sorted({word for passage in passages for word in _title_words(passage)})
        self._meant = {word[:at] + word[at + 1 :]: word for word in known if len(word) > 3 for at in range(len(word))}
        self._meant |= {word: word for word in known}

    def answer(self, question: str) -> str:
        words = _words(question)[:MOST_WORDS]
        return self._pipeline.answer(" ".join(self._meant.get(word, word) for word in words))


def serve(passages: Sequence[str], questions: Sequence[str], store: Path, *, allow_unverified: bool) -> None:
    """Answer every question with the primary, and shadow each one."""
    primary = Pipeline(passages)
    candidate = Candidate(SpellingPipeline(primary, passages).answer, name="spelling")
    with Shadow(
        EXPERIMENT,
        candidate=candidate,
        sample_rate=1.0,
        store=store,
        allow_unverified=allow_unverified,
        drain_timeout=60.0,
    ) as shadow:
        answer = shadow.wrap(primary.answer)
        for question in questions:
            answer(question)


def correct(case: Case) -> bool:
    """A scorer. Each question was made from one passage, whose opening is its known answer."""
    return case.answer == _known_answers()[case.question or ""]


@cache
def _known_answers() -> dict[str, str]:
    passages, questions = passages_and_questions()
    return {message: _opening(passages[entry]) for message, entry in messages(questions)}


def _quote(question: str, sources: Sequence[str]) -> str:
    asked = set(_words(question))
    best = min(sources, key=lambda source: len(asked.symmetric_difference(_title_words(source))), default=None)
    return _opening(best) if best else "I found nothing."


def _opening(passage: str) -> str:
    sentence = re.split(r"(?<=\.) (?=[A-Z])", passage.splitlines()[1])[0]
    # A final colon leads to a code sample, which the passages leave out.
    return re.sub(r":$", ".", sentence)


def _title_words(passage: str) -> list[str]:
    return _words(passage.partition("\n")[0])


def _words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in _FILLER]
