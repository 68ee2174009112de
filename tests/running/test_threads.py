import threading

import pytest

from shadowlane.threads import CallThreads, StuckError
from tests.promises import eventually


@pytest.fixture
def threads():
    before = set(threading.enumerate())
    yield (threads := CallThreads(1))
    threads.stop()
    eventually(lambda: set(threading.enumerate()) <= before)


def test_a_call_returns_or_raises_as_if_it_were_made_directly(threads):
    assert threads.call(lambda: 7, timeout=1e300) == 7
    with pytest.raises(ZeroDivisionError):
        threads.call(lambda: 1 / 0, timeout=30)


def test_the_result_of_a_late_call_never_reaches_the_next_one(threads):
    release = threading.Event()
    with pytest.raises(StuckError) as stuck:
        threads.call(lambda: release.wait() and "late", timeout=0.01)
    assert stuck.value.thread.is_alive()
    release.set()
    stuck.value.thread.join(30)
    assert not stuck.value.thread.is_alive()
    assert threads.call(lambda: "next", timeout=30) == "next"
