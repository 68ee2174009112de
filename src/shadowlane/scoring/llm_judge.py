"""The model judge: the four metrics from a server's replies, each paid for once."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import islice
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec

from shadowlane.errors import SIGNAL_SECONDS
from shadowlane.llm.wire.streams import Json
from shadowlane.record import Record, fingerprint
from shadowlane.scoring import prompts
from shadowlane.scoring.address import Address
from shadowlane.scoring.claims import abstains
from shadowlane.scoring.endpoint import Endpoint
from shadowlane.scoring.judge import (
    ASKED_AGAIN,
    Judge,
    Scorer,
    Unscored,
    answer_relevance,
    context_precision,
    context_recall,
    faithfulness,
)
from shadowlane.scoring.sample import Sample
from shadowlane.scoring.score import Counts, Filled, Progress, fill, fill_scores
from shadowlane.scoring.words import word_cosine
from shadowlane.store.judgements import find_judgement, keep_judgement
from shadowlane.store.sql import SqlStore, Stored

T = TypeVar("T")

READ_ATTEMPTS = 3
_AGAIN = "\n\nAn earlier reply was not usable ({reason}). Keep exactly to the schema, and to the length of each list."


class _Outcome(msgspec.Struct, omit_defaults=True):
    """A stored reply, or the reason why the model gave no usable one."""

    value: Any = None
    reason: str | None = None


class _Embedding(msgspec.Struct):
    embedding: list[float]
    index: int = 0


class ModelJudge:
    """A model as judge, for one run of `score`. Its replies are stored, so that no request is paid for twice."""

    def __init__(self, model: str, address: Address, *, embedding_model: str | None, concurrency: int) -> None:
        # The host, because a small server answers to any model's name with the one that it has loaded.
        self.name = f"model/{prompts.VERSION}:{model}@{address.base.host}+{embedding_model or 'words'}"
        self.model, self.embedding_model = model, embedding_model
        self.endpoint = Endpoint(address)
        self._concurrency = concurrency
        self._asking: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._refused: dict[str, _Outcome] = {}  # By digest: what is asked again by the next run, and not by this one.

    def score(self, sql: SqlStore, experiment: str, progress: Progress) -> Counts:
        pool = ThreadPoolExecutor(self._concurrency)
        needed = {"text", "embeddings"} if self.embedding_model else {"text"}
        try:
            filler = partial(self._filled, pool, sql)
            # Even scores that need no call would put a misspelt model into the report.
            return fill_scores(
                sql, experiment, self.name, filler, progress, confirmed=lambda: self.endpoint.answered == needed
            )
        finally:
            self.endpoint.client.stop()
            pool.shutdown(cancel_futures=True)
            self.endpoint.client.close()

    def _filled(self, pool: ThreadPoolExecutor, sql: SqlStore, records: Iterable[Stored[Record]]) -> Iterator[Filled]:
        futures = (pool.submit(fill, each, _RecordJudge(self, sql, each.key).judge()) for each in records)
        running: set[Future[Filled]] = set()
        while running := running | set(islice(futures, 2 * self._concurrency - len(running))):
            done, running = wait(running, SIGNAL_SECONDS, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)

    def once(self, sql: SqlStore, key: int, request: Json, ask: Callable[[str | None], Any]) -> Any:
        """What `ask` gave for this request, now or at any time before. It is told why its last try was no use."""
        digest = fingerprint([self.endpoint.address.base.host, request])
        with self._lock:
            asking = self._asking.setdefault(digest, threading.Lock())
        with asking:
            if (outcome := _stored(sql, digest)) and outcome.reason in ASKED_AGAIN:
                # An earlier release stored such a refusal, and a stored reply is never replaced.
                outcome = _stored(sql, digest := fingerprint([digest, "again"]))
            outcome = outcome or self._refused.get(digest) or _outcome(ask)
            if outcome.reason in ASKED_AGAIN:
                self._refused[digest] = outcome
            else:
                keep_judgement(sql, key, digest, msgspec.json.encode(outcome))
        if outcome.reason:
            raise Unscored(outcome.reason)
        return outcome.value


def _stored(sql: SqlStore, digest: str) -> _Outcome | None:
    return msgspec.json.decode(reply, type=_Outcome) if (reply := find_judgement(sql, digest)) else None


def _outcome(ask: Callable[[str | None], Any]) -> _Outcome:
    reason = None
    for _ in range(READ_ATTEMPTS):
        try:
            return _Outcome(value=ask(reason))
        except Unscored as unscored:
            if (reason := unscored.reason) in (*ASKED_AGAIN, "filtered"):
                break
    return _Outcome(reason=reason)


class _RecordJudge:
    """The model judge's scorers for one record. Its replies are stored with that record, and erased with it."""

    def __init__(self, judge: ModelJudge, sql: SqlStore, key: int) -> None:
        self._judge = judge
        self._once = partial(judge.once, sql, key)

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
        return list(self._once(request, lambda _: _cosines_to_first(self._judge.endpoint.embeddings(request))))

    def _ask(self, prompt: prompts.Prompt[T]) -> T:
        def ask(reason: str | None) -> str:
            # At temperature 0, the same words would get the same reply.
            asked = prompt._replace(task=prompt.task + _AGAIN.format(reason=reason)) if reason else prompt
            content = self._judge.endpoint.text(asked.request(model))
            prompt.read(content)
            return content

        model = self._judge.model
        return prompt.read(self._once(prompt.request(model), ask))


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
