"""Two ways to answer from a few help pages. They stand for your own pipelines, and need no model."""

import difflib

import shadowlane as sl

PAGES = ["Refunds take 30 days.", "Shipping is free over $50.", "Our office is in Paris."]


def current(question: str) -> str:
    """The page that shares the most words with the question."""
    words = set(question.lower().split())
    page = max(PAGES, key=lambda page: len(words & set(page.lower().split())))
    sl.record_contexts([page])
    return page


def fuzzy(question: str) -> str:
    """The page that is most like it, letter for letter. If none is close, it raises: a bug for the gate to find."""
    [page] = difflib.get_close_matches(question, PAGES, n=1, cutoff=0.3)
    sl.record_contexts([page])
    return page
