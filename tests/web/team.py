"""Several reviewers, without a server."""

from contextlib import contextmanager

from shadowlane.store.annotations import Label, Offer, put, scan
from shadowlane.web.review import HELD_FOR
from shadowlane.web.reviewers import BROWSER, Browser
from tests.analysis.seeding import primary, record, run

ANN, BOB, CAT = (Browser(name, name) for name in ("Ann", "Bob", "Cat"))


@contextmanager
def by(browser):
    token = BROWSER.set(browser)
    try:
        yield
    finally:
        BROWSER.reset(token)


def differing(count, **more):
    return [record(primary(output="old"), run(output="new"), **more) for _ in range(count)]


def labels(sql):
    return dict(scan(sql, "support", Label))


def let_time_pass(sql):
    """Until nobody holds a pair."""
    older = [(place, each.replace(held=each.held - 2 * HELD_FOR)) for place, each in scan(sql, "support", Offer)]
    sql.database.write(lambda connection: put(connection, "support", older))
