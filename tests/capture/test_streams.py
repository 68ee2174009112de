import asyncio
import gc
import inspect

import pytest

import shadowlane as sl


def words(question):
    for word in question.split():
        sl.record_contexts([word])
        yield word + " "
    return "done"


async def async_words(question):
    for word in words(question):
        await asyncio.sleep(0)
        yield word


def test_a_stream_passes_through_chunk_by_chunk_and_is_shadowed_when_finished(make_shadow, store):
    with make_shadow(words) as shadow:
        answer = shadow.wrap(words)
        assert inspect.isgeneratorfunction(answer)
        stream = answer("a b")
        assert next(stream) == "a "
        sl.record_contexts(["the caller's, between chunks"])
        assert (next(stream), shadow.counts().enqueued) == ("b ", 0)
        with pytest.raises(StopIteration, match="done"):
            next(stream)
    assert [(run.output, run.contexts) for run in store.records[0].runs] == [("a b ", ["a", "b"])] * 2


@pytest.mark.parametrize("rate", [0, 1])
def test_an_async_stream_does_the_same(make_shadow, store, rate):
    async def serve():
        async with make_shadow(async_words, sample_rate=rate) as shadow:
            answer = shadow.wrap(async_words)
            assert inspect.isasyncgenfunction(answer)
            return [(chunk, shadow.counts().enqueued) async for chunk in answer("a b")]

    assert asyncio.run(serve()) == [("a ", 0), ("b ", 0)]
    runs = [(run.output, run.contexts) for record in store.records for run in record.runs]
    assert runs == [("a b ", ["a", "b"])] * 2 * rate


def test_chunks_that_are_not_text_are_a_list_as_they_were_when_yielded(make_shadow, store):
    def events():
        event = {"n": 0}
        for event["n"] in (1, 2):
            yield event

    with make_shadow() as shadow:
        first, second = shadow.wrap(events)()
    assert first is second
    assert store.records[0].primary.output == [{"n": 1}, {"n": 2}]


def test_a_dropped_stream_is_closed_and_counted(make_shadow):
    closed = []

    def answer():
        try:
            yield from "abc"
        finally:
            closed.append(True)

    shadow = make_shadow()
    answer = shadow.wrap(answer)
    explicit, forgotten = answer(), answer()
    assert next(explicit) == next(forgotten) == "a"
    explicit.close()
    del forgotten
    gc.collect()
    assert (closed, shadow.counts().excluded, shadow.counts().enqueued) == ([True, True], {"stream_dropped": 2}, 0)


@pytest.mark.parametrize("rate", [0, 1])
def test_an_async_stream_left_to_the_loops_shutdown_cleans_up_once(make_shadow, caplog, rate):
    closed, kept = [], []
    shadow = make_shadow(sample_rate=rate)

    @shadow.wrap
    async def answer():
        try:
            yield "a"
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    async def serve():
        kept.append(answer())
        await anext(kept[0])

    asyncio.run(serve())
    assert (closed, caplog.messages) == ([True], [])
    assert shadow.counts().excluded == ({"stream_dropped": 1} if rate else {})


def test_a_stream_that_breaks_raises_and_is_a_failed_run(make_shadow, store):
    def answer():
        yield "a"
        raise ConnectionError("reset")

    with make_shadow() as shadow, pytest.raises(ConnectionError):
        list(shadow.wrap(answer)())
    assert store.records[0].primary.error.type == "ConnectionError"


def test_send_and_throw_reach_the_primary(make_shadow):
    def answer():
        try:
            yield (yield "ready")
        except KeyError:
            yield "caught"

    shadow = make_shadow()
    stream = shadow.wrap(answer)()
    replies = [next(stream), stream.send("sent"), stream.throw(KeyError()), *stream]
    assert (replies, shadow.counts().excluded) == (["ready", "sent", "caught"], {"interactive_stream": 1})


@pytest.mark.parametrize(("chunk", "reason"), [("x" * 2**20, "too_large"), (object(), "unsnapshottable")], ids=[0, 1])
def test_a_stream_that_cannot_be_kept_is_still_served_whole(make_shadow, chunk, reason):
    def answer():
        yield from [chunk] * 5

    shadow = make_shadow()
    assert list(shadow.wrap(answer)()) == [chunk] * 5
    assert shadow.counts().excluded == {reason: 1}
