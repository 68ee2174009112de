"""Checks that many tests share."""

import time


def assert_adds_up(ledger):
    assert ledger.seen == ledger.not_sampled + sum(ledger.excluded.values()) + ledger.enqueued
    lost = ledger.dropped + ledger.failed + ledger.abandoned
    assert ledger.enqueued == ledger.processed + ledger.pending + lost
    assert sum(ledger.losses.values()) == lost
    assert min(ledger.processed, ledger.pending, ledger.dropped, ledger.failed, ledger.abandoned) >= 0


def eventually(condition):
    """For state that no event announces, such as another process's. The limit only ends a failing test."""
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def echo(question):
    return question
