import pytest

from shadowlane.record import Record, Run
from shadowlane.store.sql import SqlStore


@pytest.fixture
def record():
    def make(id="1", experiment="support", output="30 days."):
        runs = {"primary": Run(name="primary", output=output), "candidates": [Run(name="shadow", output="A month.")]}
        return Record(experiment=experiment, id=id, input={"question": "How long do refunds take?"}, **runs)

    return make


@pytest.fixture
def store(location, record):
    """The location of a closed store, holding record "1" of experiment "support"."""
    with SqlStore(location, create=True) as sql:
        sql.save([record()])
    return location
