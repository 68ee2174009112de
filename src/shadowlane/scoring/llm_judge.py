"""The model judge of the four metrics."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

import msgspec

from shadowlane.record import Record, fingerprint
from shadowlane.scoring import prompts
from shadowlane.scoring.claims import abstains
from shadowlane.scoring.judge import (
    METRICS,
    Judge,
    Postponed,
    Scorer,
    Unscored,
    answer_relevance,
    context_precision,
    context_recall,
    faithfulness,
)
from shadowlane.scoring.replies import Replies
from shadowlane.scoring.sample import Sample, sample_of
from shadowlane.scoring.score import Filled, fill, metrics_due, scores_of, settled
from shadowlane.scoring.words import word_cosine
from shadowlane.store.sql import Stored

T = TypeVar("T")


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class ModelJudge:
    """Faithfulness, answer relevance, and the precision and recall of the contexts, from a model's replies."""

    metrics: tuple[str, ...] = METRICS
    exact = False  # What it asks next depends on the last reply, so `calls` is only an upper bound.

    def __init__(self, replies: Replies, embedding_model: str | None) -> None:
        self.name = f"model/{prompts.VERSION}:{replies.name}+{embedding_model or 'words'}"
        self.replies, self.embedding_model = replies, embedding_model

    def confirmed(self) -> bool:
        return self.replies.endpoint.answered == ({"text", "embeddings"} if self.embedding_model else {"text"})

    def replaces(self, judge: str) -> bool:
        return False

    def fill(self, stored: Stored[Record]) -> Filled:
        return fill(stored, _RecordJudge(self, stored.key).judge())

    def calls(self, stored: Stored[Record]) -> Iterator[str]:
        """A name for each call that `fill` may make. Equal calls have equal names."""
        scorers = _RecordJudge(self, None).judge().scorers
        most = dict(zip(METRICS, (2, 2 if self.embedding_model else 1, 1, 2), strict=True))
        for run, entry in zip(stored.value.runs, scores_of(stored, self.name), strict=True):
            sample = sample_of(stored.value, run)
            for metric in metrics_due(stored.value, METRICS):
                try:
                    if isinstance(sample, Sample) and not settled(entry, metric):
                        scorers[metric](sample)
                except Postponed:
                    yield from (fingerprint([sample, metric, number]) for number in range(most[metric]))


class _RecordJudge:
    """The scorers for the record with this key. Without a key they read stored replies alone, and postpone the rest."""

    def __init__(self, judge: ModelJudge, key: int | None) -> None:
        self._judge, self._replies, self._key = judge, judge.replies, key

    def judge(self) -> Judge:
        scorers: dict[str, Scorer] = {
            "faithfulness": self._faithfulness,
            "answer_relevance": lambda sample: answer_relevance(sample, self._cosines),
            "context_precision": lambda sample: context_precision(sample, self._relevant),
            "context_recall": lambda sample: context_recall(sample, lambda s: self._supported(s.reference or "", s)),
        }
        return Judge(self._judge.name, {metric: partial(_or_reason, scorer) for metric, scorer in scorers.items()})

    def _faithfulness(self, sample: Sample) -> float | str:
        if abstains(sample.answer):
            return "abstained"
        # The model knows refusals that the phrases miss. One that still makes claims is held to them.
        reading = self._ask(prompts.claims(sample.question, sample.answer))
        if reading.abstains and not reading.claims:
            return "abstained"
        return faithfulness(sample, partial(self._supported, sample.answer))

    def _supported(self, text: str, sample: Sample) -> list[bool]:
        claims = self._ask(prompts.claims(sample.question, text)).claims
        return self._ask(prompts.support(claims, sample.contexts or [])) if claims else []

    def _relevant(self, sample: Sample) -> list[bool]:
        return self._ask(prompts.relevance(sample.question, sample.reference, sample.contexts or []))

    def _cosines(self, sample: Sample) -> list[float]:
        reply = self._ask(prompts.questions(sample.answer))
        if reply.evasive:
            return []
        if not self._judge.embedding_model:
            return [word_cosine(sample.question or "", question) for question in reply.questions]
        request = {"model": self._judge.embedding_model, "input": [sample.question, *reply.questions]}
        digest, embed = self._replies.digest(request), self._replies.endpoint.embeddings
        if self._key is None:
            return list(self._replies.stored(digest))
        return list(self._replies.once(self._key, digest, lambda _: _cosines_to_first(embed(request))))

    def _ask(self, prompt: prompts.Prompt[T]) -> T:
        if self._key is None:
            return prompt.read(self._replies.stored(self._replies.digest(prompt.request(self._replies.model))))
        return self._replies.ask(self._key, prompt)


def _or_reason(scorer: Scorer, sample: Sample) -> float | str:
    try:
        return scorer(sample)
    except Unscored as unscored:
        return unscored.reason


def _cosines_to_first(data: Any) -> list[float]:
    try:
        rows = sorted(msgspec.convert(data, list[_Embedding]), key=lambda row: row.index)
        if len(rows) != 1 + prompts.QUESTIONS:
            raise Unscored("wrong_count")
        first, *others = (_unit(row.embedding) for row in rows)
        return [math.fsum(a * b for a, b in zip(first, other, strict=True)) for other in others]
    except (msgspec.ValidationError, ValueError):
        raise Unscored("unreadable_reply") from None


def _unit(vector: list[float]) -> list[float]:
    if not 0 < (length := math.hypot(*vector)) < math.inf:
        raise Unscored("unreadable_reply")
    return [each / length for each in vector]
