import pickle
import threading
import traceback
from types import SimpleNamespace

import psutil
import pytest

from shadowlane import ShadowlaneError
from shadowlane.privacy.detector import MOST_STUCK
from tests.privacy.records import as_json, record, redactor, shape, stored
from tests.promises import eventually

MODEL = "dslim/bert-base-NER"
PRIVATE = "Anna Berg"


def name(text):
    return [(at, at + len(PRIVATE), "Full name")] if (at := text.find(PRIVATE)) >= 0 else []


def test_a_detector_gives_tuples_or_results_like_presidios():
    def presidio(text):
        return [SimpleNamespace(start=start, end=end, entity_type="PERSON", score=0.8) for start, end, _ in name(text)]

    assert shape(r"Hi\nAnna\u0020Berg!", detector=name) == r"Hi\n<full_name>!"
    assert shape("Anna Berg, a@example.com", detector=presidio) == "<person>, <email>"
    assert shape("Anna Berg", detector="tests.privacy.test_detector:name") == "<full_name>"
    assert PRIVATE not in stored({PRIVATE: 1}, detector=name)


def failing(text):
    raise ValueError(text)


def failing_late(text):
    yield 0, 1, "first"
    raise SystemExit(text)


@pytest.mark.parametrize(
    "detector",
    [
        failing,
        failing_late,
        lambda _: None,
        lambda text: [text],
        lambda _: [(0, 99, "a")],
        lambda text: [(text, 1, "")],
    ],
)
def test_a_detector_that_fails_raises_without_quoting_the_text(detector):
    with pytest.raises(ShadowlaneError, match="The detector") as raised:
        stored(PRIVATE, detector=detector)
    assert PRIVATE not in "".join(traceback.format_exception(raised.value))
    assert raised.value.__context__ is None


def test_a_hung_detector_costs_captures_and_few_threads_and_then_recovers():
    release, threads = threading.Event(), set()

    def hung(text):
        threads.add(threading.current_thread())
        release.wait()
        return name(text)

    redact = redactor(detector=hung, timeout=0.3)
    try:
        for attempt in range(MOST_STUCK + 20):
            with pytest.raises(ShadowlaneError, match="timeout of 0.3 s" if attempt < MOST_STUCK else "still stuck"):
                redact(record(output=PRIVATE))
    finally:
        release.set()
    assert len(threads) <= MOST_STUCK
    for thread in list(threads):
        thread.join()
    assert PRIVATE not in as_json(redact(record(output=PRIVATE)))


def test_a_pattern_that_backtracks_without_end_times_out():
    with pytest.raises(ShadowlaneError, match="The pattern 'slow' did not finish"):
        stored("a" * 200 + "!", patterns={"slow": "(a|aa)+$"}, timeout=0.1)


def test_a_failed_detector_costs_the_capture_and_not_the_request(make_shadow, store):
    shadow = make_shadow(redact=redactor(detector=failing))
    assert shadow.wrap(lambda question: question)(PRIVATE) == PRIVATE
    shadow.close()
    assert not store.records
    assert shadow.counts().losses["redact_error"] == 1


@pytest.fixture(scope="module")
def with_model(local_extra):
    return redactor(detector=MODEL, timeout=120)


def test_a_model_finds_names_and_places(with_model):
    text = "My name is Wolfgang Schmidtbauer and I live in Berlin. Write to w@example.com about order 48213377."
    expected = "My name is <per> and I live in <loc>. Write to <email> about order 48213377."
    assert shape(text, detector=MODEL, timeout=120) == expected
    once = with_model(record({"question": text}, output=""))
    assert list(once.input) == ["question"]
    assert with_model(once) == once == pickle.loads(pickle.dumps(with_model))(record({"question": text}, output=""))


def test_a_model_reads_a_long_text_whole(with_model):
    filler = "The parcel came late, and the box was damaged on one side. " * 6
    result = with_model(record(output=f"{filler}I spoke to Sarah Johnson about it. " * 8)).primary.output
    assert result.count("[per:") == 8
    assert "Sarah" not in result
    assert "Johnson" not in result


def test_a_model_whose_process_died_is_started_again(with_model):
    [child] = [each for each in psutil.Process().children() if "shadowlane.privacy.ner" in each.cmdline()]
    child.kill()
    eventually(lambda: child.status() == psutil.STATUS_ZOMBIE and child.num_threads() == 1)
    assert "Sarah" not in with_model(record(output="I am Sarah Johnson.")).primary.output


@pytest.mark.usefixtures("with_model")
def test_a_model_works_after_a_fork(script):
    done = script(f"""
        import os
        from shadowlane.privacy.redactor import Redactor
        from shadowlane.record import Record, Run
        redact = Redactor(key="k", detector={MODEL!r}, timeout=50)
        raw = Record(experiment="a", id="1", input={{"q": "I am Sarah Johnson."}}, primary=Run(name="p"), candidates=[])
        expected = redact(raw)
        if os.fork() == 0:
            print(redact(raw) == expected, expected.input, flush=True)
            os._exit(0)
        os.wait()
    """)
    assert done.stdout.startswith("True {'q': 'I am [per:")


@pytest.mark.usefixtures("with_model")
def test_a_model_that_cannot_be_loaded_is_a_clear_error(tmp_path):
    with pytest.raises(ShadowlaneError, match="Cannot load the detector"):
        redactor(detector=tmp_path)
