import asyncio
import functools
import inspect
import logging
import math
import random
import sys
import threading
import time
from dataclasses import dataclass

import pytest

import shadowlane as sl
from tests.promises import echo


def test_the_caller_gets_the_primarys_own_object_and_signature(make_shadow):
    result = {"answer": []}

    def answer(question: str, *, k: int = 3) -> dict:
        """Answers."""
        return result

    wrapped = make_shadow().wrap(answer)
    assert wrapped("q") is result
    assert inspect.signature(wrapped) == inspect.signature(answer)
    assert (wrapped.__name__, wrapped.__doc__) == ("answer", "Answers.")


def test_both_runs_land_in_one_record(make_shadow, store):
    def candidate(question):
        sl.record_contexts("one")
        sl.record_usage(model="small", input_tokens=5, output_tokens=1)
        sl.tag(subject="ignored")
        return "new"

    shadow = make_shadow(sl.Candidate(candidate, version="2"), primary_version="1", facts=lambda question: {"tier": 2})

    @shadow.wrap
    def answer(question):
        sl.tag(subject=7, request_id="r1", cohort="beta")
        sl.record_contexts(["a"])
        sl.record_contexts(("b",))
        sl.record_usage(model="big", input_tokens=900, output_tokens=7, cost_usd=0.25)
        sl.record_usage(model="big", input_tokens=100, output_tokens=3, cost_usd=0.5)
        return "old"

    answer("q")
    assert shadow.flush()
    [record] = store.records
    assert (record.experiment, record.input, record.facts) == ("test", {"question": "q"}, {"tier": 2})
    assert (record.subject, record.request_id, record.tags) == ("7", "r1", {"cohort": "beta"})
    primary, run = record.runs
    assert (primary.name, primary.version, primary.output, primary.contexts) == ("primary", "1", "old", ["a", "b"])
    assert (primary.usage.input_tokens, primary.usage.output_tokens, primary.cost_usd) == (1000, 10, 0.75)
    assert (run.name, run.version, run.output, run.contexts, run.cost_usd) == ("shadow", "2", "new", ["one"], None)
    assert (run.effects.evidence, run.effects.external_writes) == ("none", None)


def test_nothing_is_scheduled_until_the_primary_has_finished(make_shadow):
    shadow = make_shadow()
    during = shadow.wrap(lambda: shadow.counts().enqueued)()
    assert (during, shadow.counts().enqueued) == (0, 1)


def test_the_rate_is_zero_by_default(store):
    with sl.Shadow("test", candidate=echo, store=store) as shadow:
        shadow.wrap(echo)("q")
    assert (shadow.counts().not_sampled, store.records) == (1, [])


@pytest.mark.parametrize("rate", [0, 1])
def test_rates_zero_and_one_are_exact_and_draw_nothing(make_shadow, monkeypatch, rate):
    drawers = []
    monkeypatch.setattr(random.Random, "random", lambda _: drawers.append(threading.current_thread()) or 0.5)
    shadow = make_shadow(sample_rate=rate)
    answer = shadow.wrap(echo)
    for _ in range(200):
        answer("q")
    assert (shadow.counts().enqueued, shadow.counts().seen) == (200 * rate, 200)
    assert threading.current_thread() not in drawers


def test_a_rate_samples_that_share_and_leaves_the_global_generator_alone(make_shadow):
    shadow = make_shadow(sample_rate=0.1)
    answer, state = shadow.wrap(echo), random.getstate()
    for _ in range(5000):
        answer("q")
    shadow.flush()
    assert 360 < shadow.counts().enqueued < 640  # Over six standard deviations.
    assert random.getstate() == state


async def async_hook(question): ...


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"sample_rate": bad}, "sample_rate") for bad in (-0.01, 1.01, math.nan, "0.5", True, None)),
        ({"sample_rate": 5}, "use 0.05"),
        *(({"capacity": bad}, "capacity") for bad in (0, -1, 1.5)),
        ({"concurrency": 0}, "concurrency"),
        *(({"drain_timeout": bad}, "drain_timeout") for bad in (-0.1, math.nan, math.inf)),
        ({"primary_name": " "}, "blank"),
        ({"primary_name": "shadow"}, "Two variants"),
        ({"candidate": [echo, echo]}, "Two variants"),
        ({"candidate": []}, "empty"),
        ({"candidate": 3}, "callable"),
        ({"candidate": "no.such:thing", "allow_unverified": True}, "Cannot import"),
        ({"store": object()}, "save"),
        ({"store": ""}, "path"),
        ({"redact": async_hook}, "not async"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sl.Shadow("test", **{"candidate": echo, **options})


@pytest.mark.parametrize("options", [{"name": ""}, {"version": " "}, {"trials": 0}, {"trial_rate": 2}, {"timeout": 0}])
def test_a_bad_candidate_option_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sl.Candidate(echo, **options)


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (lambda query: 0, "no parameter 'question'"),
        (lambda question, user: 0, "requires 'user'"),
        (lambda question, /: 0, "positional-only"),
    ],
)
@pytest.mark.parametrize("allow_unverified", [True, False])
def test_a_signature_that_cannot_fit_is_refused_before_any_request(make_shadow, candidate, message, allow_unverified):
    with pytest.raises(TypeError, match=message):
        make_shadow(candidate, allow_unverified=allow_unverified).wrap(echo)


def test_a_shadow_wraps_one_function(make_shadow):
    shadow = make_shadow()
    shadow.wrap(echo)
    with pytest.raises(ValueError, match="one function"):
        shadow.wrap(echo)


def test_a_candidates_own_default_wins_and_a_missing_one_is_borrowed(make_shadow, store):
    def answer(question, k=3, **extra):
        return k

    own, borrowed = functools.partial(answer, k=5), lambda question, k, **extra: [k, extra]
    with make_shadow([sl.Candidate(own, name="own"), sl.Candidate(borrowed, name="borrowed")]) as shadow:
        shadow.wrap(answer)("q", lang="de")
    assert store.records[0].input == {"question": "q", "lang": "de"}
    assert [run.output for run in store.records[0].runs] == [3, 5, [3, {"lang": "de"}]]


def test_a_primary_that_raises_still_raises_and_is_shadowed(make_shadow, store):
    error = KeyError("gone")

    def answer():
        sl.record_usage(model="m", input_tokens=1, output_tokens=0, cost_usd=0.5)
        raise error

    with make_shadow() as shadow, pytest.raises(KeyError) as raised:
        shadow.wrap(answer)()
    assert raised.value is error
    primary, run = store.records[0].runs
    assert (primary.error.type, primary.output, primary.cost_usd, run.output) == ("KeyError", None, 0.5, "candidate")


def test_a_call_with_wrong_arguments_raises_as_before_and_is_counted(make_shadow):
    with make_shadow() as shadow, pytest.raises(TypeError, match="echo"):
        shadow.wrap(echo)(1, 2)
    assert shadow.counts().losses == {"bad_call": 1}


def test_a_cancelled_primary_is_a_counted_exclusion(make_shadow):
    shadow = make_shadow()

    @shadow.wrap
    async def answer():
        await asyncio.Event().wait()

    assert inspect.iscoroutinefunction(answer)
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(answer(), 0.01))
    assert (shadow.counts().excluded, shadow.counts().enqueued) == ({"cancelled": 1}, 0)


def test_concurrent_requests_keep_their_own_contexts(make_shadow, store):
    shadow = make_shadow()

    @shadow.wrap
    async def answer(question):
        await asyncio.sleep(0)
        await asyncio.to_thread(sl.record_contexts, [question])
        return question

    async def serve():
        async with shadow:
            return await asyncio.gather(*(answer(str(n)) for n in range(50)))

    assert asyncio.run(serve()) == [str(n) for n in range(50)]
    assert len(store.records) == 50
    assert all(record.primary.contexts == [record.input["question"]] for record in store.records)


def test_later_changes_to_arguments_and_results_do_not_reach_the_record(make_shadow, store, stalled):
    def candidate(history):
        stalled()
        history.append("candidate")
        return history

    def answer(history):
        history.append("primary")
        return history

    with make_shadow([sl.Candidate(candidate, trials=2)]) as shadow:
        history = shadow.wrap(answer)(["user"])
        history.append("caller")
        stalled.release.set()
    assert history == ["user", "primary", "caller"]
    assert store.records[0].input == {"history": ["user"]}
    assert [run.output for run in store.records[0].runs] == [["user", "primary"]] + [["user", "candidate"]] * 2


def test_a_methods_receiver_is_never_stored_or_passed_and_other_methods_are_not_shadowed(make_shadow, store):
    decorated, bound = make_shadow(echo, eligible=lambda question: None), make_shadow(echo)

    @dataclass
    class Pipeline:
        secret: str = "key"

        @decorated.wrap
        def answer(self, question):
            return self.secret[0]

        def ask(self, question):
            return self.secret[1]

        def ingest(self, question):
            return "ingested"

    rag = Pipeline()
    rag.ask = bound.wrap(rag.ask)
    assert (rag.answer("q"), rag.ask("q"), rag.ingest("q")) == ("k", "e", "ingested")
    decorated.close()
    bound.close()
    assert [(record.input, record.candidates[0].output) for record in store.records] == [({"question": "q"}, "q")] * 2


def test_class_methods_static_methods_and_callable_objects_work(make_shadow, store):
    shadows = [make_shadow(echo) for _ in range(3)]

    class Pipeline:
        @shadows[0].wrap
        @classmethod
        def by_class(cls, question):
            return cls.__name__

        @staticmethod
        @shadows[1].wrap
        def static(question):
            return "static"

        async def __call__(self, question):
            return "called"

    assert (Pipeline.by_class("q"), Pipeline().static("q")) == ("Pipeline", "static")
    assert asyncio.run(shadows[2].wrap(Pipeline())("q")) == "called"
    assert all(shadow.flush() for shadow in shadows)
    assert [record.input for record in store.records] == [{"question": "q"}] * 3


def test_a_wrapped_function_inside_a_candidate_is_not_sampled(make_shadow, store):
    with make_shadow(sl.Candidate(lambda question: answer(question), control=True)) as shadow:
        answer = shadow.wrap(echo)
        answer("q")
    assert shadow.counts().seen == 1
    assert (store.records[0].candidates[0].output, store.records[0].candidates[0].control) == ("q", True)


def test_an_inner_experiment_does_not_take_the_outer_ones_contexts(make_shadow, store):
    with make_shadow(name="inner") as inner, make_shadow(name="outer") as outer:
        search = inner.wrap(lambda: sl.record_contexts(["found"]))
        outer.wrap(lambda: search())()
    assert [record.primary.contexts for record in store.records] == [["found"], ["found"]]


def test_project_shapes_the_input_and_eligible_excludes_by_reason(make_shadow, store):
    hooks = {"project": lambda request: {"question": request.name}, "eligible": lambda request: request.why}
    with make_shadow(echo, **hooks) as shadow:
        answer = shadow.wrap(lambda request: "ok")
        for why in (None, "privacy_excluded", "privacy_excluded"):
            request = threading.Thread(name="q")
            request.why = why
            assert answer(request) == "ok"
    assert shadow.counts().excluded == {"privacy_excluded": 2}
    assert [record.input for record in store.records] == [{"question": "q"}]


def test_reasons_cannot_grow_without_bound(make_shadow):
    shadow = make_shadow(eligible=echo)
    answer = shadow.wrap(echo)
    for n in range(500):
        answer(f"user {n}")
    assert (len(shadow.counts().excluded), shadow.counts().excluded["other"]) == (51, 450)


@pytest.mark.parametrize("hook", ["project", "eligible", "facts"])
@pytest.mark.parametrize("fault", [lambda question: {}[question], sys.exit, lambda question: True])
def test_a_faulty_hook_is_a_counted_exclusion_with_one_message(make_shadow, caplog, hook, fault):
    shadow = make_shadow(**{hook: fault})
    answer = shadow.wrap(echo)
    assert [answer("secret"), answer("secret")] == ["secret", "secret"]
    assert shadow.counts().excluded == {"hook_error": 2}
    assert [f"{hook}=" in message and "secret" not in message for message in caplog.messages] == [True]


def test_a_hook_that_keeps_holding_up_the_primary_is_no_longer_called(make_shadow, caplog):
    with make_shadow(eligible=lambda question: time.sleep(0.06)) as shadow:
        answer = shadow.wrap(echo)
        for _ in range(10):
            answer("q")
    assert (shadow.counts().processed, shadow.counts().excluded) == (3, {"slow_hook": 7})
    assert "a hook held up the request" in caplog.text


def test_a_faulty_log_handler_does_not_reach_the_caller(make_shadow, monkeypatch):
    monkeypatch.setattr(logging.getLogger("shadowlane"), "filters", [lambda line: 1 / 0])
    assert make_shadow(eligible=lambda question: 1 / 0).wrap(echo)("q") == "q"


def test_the_kill_switch_turns_everything_off(monkeypatch, tmp_path):
    monkeypatch.setenv("SHADOWLANE_DISABLED", "1")
    with sl.Shadow("test", candidate="not.even:imported", sample_rate=1) as shadow:
        assert shadow.wrap(echo) is echo
    assert (shadow.counts().seen, shadow.flush(), list(tmp_path.iterdir())) == (0, True, [])


def test_a_process_that_cannot_start_a_thread_still_serves_and_counts(make_shadow, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    shadow = make_shadow()
    assert shadow.wrap(echo)("q") == "q"
    assert shadow.counts().dropped == 1


def test_a_bug_of_ours_is_counted_and_does_not_reach_the_caller(make_shadow, monkeypatch, caplog):
    monkeypatch.setattr("shadowlane.capture.sampler.snapshot", lambda value: 1 / 0)
    shadow = make_shadow()
    assert shadow.wrap(echo)("q") == "q"
    assert shadow.counts().excluded == {"internal_error": 1}
    assert "bug in shadowlane" in caplog.text
    caplog.clear()
